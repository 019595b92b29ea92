package acceptance_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestSampleRequests(t *testing.T) {
	t.Parallel()
	const alice, frontend = "alice", "system:serviceaccount:shop:frontend"
	policy := testkit.Bind(alice, "view", "default") + testkit.Bind(alice, "extras", "") + testkit.Bind(frontend, "edit", "shop") +
		testkit.Bind("jane", "edit", "default") + testkit.ClusterRole("extras", `
  {apiGroups: [""], resources: [pods/exec], verbs: [get]},
  {apiGroups: [""], resources: [configmaps], verbs: [create]},
  {nonResourceURLs: ["/shop.v1.OrderService/*"], verbs: [post]}`)
	samples := map[string]*authv3.CheckRequest{}
	for _, path := range testkit.Must(filepath.Glob("testdata/envoy-requests/*.json")) {
		request := new(authv3.CheckRequest)
		testkit.Check(t, protojson.Unmarshal(testkit.Must(os.ReadFile(path)), request))
		samples[filepath.Base(path)[:2]] = request
	}
	// The sample's authority is not included, so its certificate is trusted directly.
	jane := testkit.Must(url.PathUnescape(samples["06"].GetAttributes().GetSource().GetCertificate()))
	server := testkit.Start(t, "--policy", testkit.File(t, "rbac.yaml", policy), "--spiffe-trust-domains=cluster.local", "--spiffe-proxies=none",
		"--client-ca-file", testkit.File(t, "ca.crt", jane),
		"--token-auth-file", testkit.File(t, "tokens.csv", "example-token-alice,alice,1\nexample-token-bob,bob,2\n"))

	got := map[string]string{}
	for number, request := range samples {
		answer := server.Send(request)
		line := server.Logged(answer)
		got[number] = fmt.Sprint(answer.Status, " ", line.User)
		if a := line.ResourceAttributes; a != nil {
			got[number] += fmt.Sprintf(" %s %s/%s", a.Verb, a.Resource, a.Name)
		}
	}
	if diff := cmp.Diff(map[string]string{
		"01": "200 alice get pods/web-0",
		"02": "200 alice watch pods/web-0",
		"03": "401 ",
		"04": "200 alice list pods/",
		"05": "200 " + frontend + " delete deployments/cart",
		"06": "200 jane get secrets/db",
		"07": "403 system:anonymous list jobs/",
		"08": "200 alice",
		"09": "403 alice create pods/web-0",
		"10": "400 system:anonymous",
		"11": "400 ",
		"12": "403 alice",
		"13": "200 alice create configmaps/",
	}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnAllowInFull(t *testing.T) {
	t.Parallel()
	policy := testkit.File(t, "rbac.yaml", "# Readers\n"+testkit.Bind("reader", "view", "dev"))
	server := testkit.Start(t, testkit.TrustHeaders("--policy", policy)...)
	answer := server.Send(testkit.Request("GET", "/apis/apps/v1/namespaces/dev/deployments?labelSelector=app", "x-remote-user: reader", "x-request-id: r1"))

	for _, option := range answer.GetOkResponse().GetHeaders() {
		if option.GetAppend() != nil || option.GetAppendAction() != corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD { //nolint:staticcheck // Envoy reads it.
			t.Errorf("%v does not overwrite", option)
		}
	}
	if diff := cmp.Diff(map[string]any{
		"id": answer.ID, "engine": "RBAC", "user": "reader", "groups": []any{"system:authenticated"},
		"resourceAttributes": map[string]any{"verb": "list", "namespace": "dev", "group": "apps", "version": "v1", "resource": "deployments"},
	}, answer.GetDynamicMetadata().AsMap()); diff != "" {
		t.Errorf("dynamic metadata (-want +got):\n%s", diff)
	}

	line := server.Logged(answer)
	var got, want map[string]any
	testkit.Check(t, json.Unmarshal([]byte(server.Stdout.String()), &got))
	testkit.Check(t, json.Unmarshal(fmt.Appendf(nil, `{"time": %q, "id": %q, "requestID": "r1", "method": "GET", "host": "api.example.com",
		"path": "/apis/apps/v1/namespaces/dev/deployments", "user": "reader", "groups": ["system:authenticated"],
		"resourceAttributes": {"namespace": "dev", "verb": "list", "group": "apps", "version": "v1", "resource": "deployments",
			"labelSelector": {"requirements": [{"key": "app", "operator": "Exists"}]}},
		"allowed": true, "status": 200, "engine": "RBAC",
		"reason": "RBAC: allowed by RoleBinding \"reader-view/dev\" of ClusterRole \"view\" to User \"reader\"",
		"source": {"object": "RoleBinding dev/reader-view", "file": %q, "line": 3}, "revision": %q}`,
		testkit.Must(time.Parse(time.RFC3339, line.Time)).Format("2006-01-02T15:04:05.000000Z"), answer.ID, policy, line.Revision), &want))
	if diff := cmp.Diff(want, got); diff != "" || line.Revision == "" {
		t.Errorf("decision log (-want +got):\n%s", diff)
	}
}

func TestMetadataComesOnlyOnRequest(t *testing.T) {
	t.Parallel()
	flags := testkit.TrustHeaders("--policy", testkit.File(t, "rbac.yaml", testkit.Bind("reader", "view", "")))
	plain, always := testkit.Start(t, flags...), testkit.Start(t, append(flags, "--dynamic-metadata")...)
	for _, c := range []struct {
		server *testkit.Server
		option string
		wanted bool
	}{{plain, "", false}, {plain, "false", false}, {plain, "true", true}, {always, "", true}} {
		ctx := t.Context()
		if c.option != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, "x-authz-metadata", c.option)
		}
		for user, status := range map[string]int{"reader": 200, "stranger": 403} {
			answer := testkit.Unpack(testkit.Must(c.server.Client.Check(ctx, testkit.Request("GET", "/api/v1/pods", testkit.As(user)...))))
			if answer.Status != status || len(answer.Headers) == 0 || (answer.GetDynamicMetadata() != nil) != c.wanted {
				t.Errorf("%s, with %s: got %v", user, c.option, answer.CheckResponse)
			}
		}
	}
}

func TestBadInputIsADenialAndNeverAFailedCall(t *testing.T) {
	t.Parallel()
	server := testkit.Start(t, testkit.TrustHeaders("--authorization-mode=AlwaysAllow")...)
	encode := func(request *authv3.CheckRequest) []byte { return testkit.Must(proto.Marshal(request)) }
	spoil := func(request *authv3.CheckRequest) []byte {
		return bytes.ReplaceAll(encode(request), []byte("~~"), []byte("\xff\xfe"))
	}
	for name, message := range map[string][]byte{
		"empty":                        nil,
		"no request":                   encode(&authv3.CheckRequest{Attributes: &authv3.AttributeContext{}}),
		"no path":                      encode(testkit.Request("CONNECT", "")),
		"no method":                    encode(testkit.Request("", "/")),
		"cut short":                    encode(testkit.Request("GET", "/"))[:9],
		"invalid UTF-8 in the path":    spoil(testkit.Request("GET", "/~~")),
		"invalid UTF-8 in a header":    spoil(testkit.Request("GET", "/", "x-remote-user: ~~")),
		"a path that Envoy had to fix": encode(testkit.RawRequest("GET", "/\xff")),
		"a huge path":                  encode(testkit.Request("GET", "/"+strings.Repeat("a", 5<<20))),
		"a flood of headers":           encode(testkit.RawRequest("GET", "/", slices.Repeat([]string{"a: b"}, 5000)...)),
	} {
		request, response := new(emptypb.Empty), new(authv3.CheckResponse)
		request.ProtoReflect().SetUnknown(message)
		if err := server.Conn.Invoke(metadata.AppendToOutgoingContext(t.Context(), "x-authz-metadata", "true"), authv3.Authorization_Check_FullMethodName, request, response); err != nil {
			t.Errorf("%s: the call failed: %v", name, err)
			continue
		}
		answer := testkit.Unpack(response)
		if answer.Status != http.StatusBadRequest || codes.Code(response.GetStatus().GetCode()) != codes.InvalidArgument ||
			!strings.Contains(answer.Body, `"reason":"BadRequest"`) || server.Logged(answer).ID != answer.Headers["x-authz-decision-id"] {
			t.Errorf("%s: got %v", name, response)
		}
	}

	// These bytes are legal here, and must come back as something that Envoy can decode.
	answer := server.Send(testkit.RawRequest("GET", "/api/v1/pods/%ff", "x-remote-user: \xff\r\n"))
	if answer.Headers["x-remote-user"] != "%FF%0D%0A" || server.Logged(answer).ResourceAttributes.Name != "\ufffd" {
		t.Errorf("got %v", answer.CheckResponse)
	}
}

// A backend may resolve dot segments and escapes that the proxy left alone.
func TestNoSpellingLeavesAnOpenPrefix(t *testing.T) {
	t.Parallel()
	policy := testkit.ClusterRole("public", `{nonResourceURLs: ["/public/*"], verbs: [get]}`) + testkit.Bind("system:anonymous", "public", "")
	server := testkit.Start(t, "--policy", testkit.File(t, "rbac.yaml", policy))
	if status := server.Status("GET", "/public/a.css?x=/../;"); status != http.StatusOK {
		t.Errorf("an ordinary path got %d", status)
	}
	for _, target := range []string{"/public/../admin", "/public/%2e%2e/admin", "/public/..;/admin", "//admin", "/public/..%2fadmin", `/public/..\admin`} {
		if answer := server.Send(testkit.Request("GET", target)); answer.Status != http.StatusBadRequest || !strings.Contains(answer.Body, "ambiguous path") {
			t.Errorf("%s: got %d %s", target, answer.Status, answer.Body)
		}
	}
}

func TestAClientsIdentityHeadersCountForNothing(t *testing.T) {
	t.Parallel()
	server := testkit.Start(t, "--policy", testkit.File(t, "rbac.yaml", testkit.Bind("system:anonymous", "view", "dev")))
	forged := append(testkit.As("admin", "system:masters"), "x-remote-extra-scopes: all", "x_remote_user: admin", "x.remote.group: ops")
	if status := server.Status("GET", "/api/v1/secrets", forged...); status != http.StatusForbidden {
		t.Errorf("forged headers got %d", status)
	}
	answer := server.Send(testkit.Request("GET", "/api/v1/namespaces/dev/pods", forged...))
	if diff := cmp.Diff(map[string]string{"x-remote-user": "system:anonymous", "x-remote-group": "system:unauthenticated"}, answer.Headers); diff != "" {
		t.Errorf("headers (-want +got):\n%s", diff)
	}
	// Envoy removes after it sets, so a name in both lists would be lost.
	for name, want := range map[string]bool{"x-remote-extra-scopes": true, "x_remote_user": true, "x.remote.group": true, "x-remote-user": false, "x-remote-group": false} {
		if slices.Contains(answer.Removed, name) != want {
			t.Errorf("removed %v; want %s among them: %t", answer.Removed, name, want)
		}
	}
}

func TestCredentialsReachNoLogAndNoAnswer(t *testing.T) {
	t.Parallel()
	const marker = "MARKER"
	tokens := testkit.File(t, "tokens.csv", marker+",tom,1\n")
	server := testkit.Start(t, "--token-auth-file", tokens, "--log-level=debug", "--policy", testkit.File(t, "rbac.yaml", testkit.Bind("tom", "view", "")))
	var seen strings.Builder
	statuses := map[int]bool{}
	for _, credential := range []string{"Bearer " + marker, "Bearer x" + marker, marker, "Bearer a," + marker} {
		for _, path := range []string{"/api/v1/pods", "/api/v1/secrets", "/a/../b", "/api/v1/watch", "no-slash"} {
			answer := server.Send(testkit.Request("GET", path+"?token="+marker, "authorization: "+credential, "cookie: id="+marker))
			statuses[answer.Status] = true
			seen.WriteString(answer.String())
		}
	}
	testkit.Write(t, tokens, marker+";tom;1\ntom,"+marker+"\n\""+marker+",tom,1\n")
	server.WaitForLog("reload failed")
	server.Stop()
	if all := seen.String() + server.Stdout.String() + server.Stderr.String(); strings.Contains(all, marker) || len(statuses) != 4 {
		t.Errorf("with statuses %v:\n%s", statuses, all)
	}
}

// A WebSocket exec starts with GET, so a read-only role would otherwise run commands.
func TestOpeningAStreamByGETNeedsCreateToo(t *testing.T) {
	t.Parallel()
	var policy string
	for user, verbs := range map[string]string{"getter": "get", "creator": "create", "both": "get, create"} {
		policy += testkit.ClusterRole(user, `{apiGroups: ["*"], resources: ["*"], verbs: [`+verbs+`]}`) + testkit.Bind(user, user, "")
	}
	server := testkit.Start(t, testkit.TrustHeaders("--policy", testkit.File(t, "rbac.yaml", policy))...)
	const pod = "/api/v1/namespaces/a/pods/p/"
	for _, subresource := range []string{"exec", "attach", "portforward", "%65xec/"} {
		for user, want := range map[string]string{"getter": "403 create", "creator": "403 get", "both": "200 get"} {
			answer := server.Send(testkit.Request("GET", pod+subresource, testkit.As(user)...))
			if line := server.Logged(answer); fmt.Sprint(answer.Status, " ", line.ResourceAttributes.Verb) != want || len(line.Checks) != 2 {
				t.Errorf("%s by %s: got %+v, want %s", subresource, user, line, want)
			}
		}
	}
	if server.Status("GET", pod+"log", testkit.As("getter")...) != http.StatusOK || server.Status("POST", pod+"exec", testkit.As("creator")...) != http.StatusOK {
		t.Error("other requests need more than their own verb")
	}
}
