package acceptance_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/extauthz/load"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const jsonType = "content-type: application/json"

// mcpFlags let ann call the tool "search".
func mcpFlags(t *testing.T, more ...string) []string {
	policy := testkit.ClusterRole("agent", `{apiGroups: [mcp], resources: [tools], verbs: [call], resourceNames: [search]}`) + testkit.Bind("ann", "agent", "")
	return append([]string{
		"--policy=" + testkit.File(t, "rbac.yaml", policy), "--token-auth-file=" + testkit.File(t, "tokens.csv", "ann-token,ann,1\n"),
		"--routes=" + testkit.File(t, "routes.yaml", `apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- {preset: mcp}
- {name: orders, match: {path: /orders, body: {kind: a}}, require: [{resource: orders}]}
- {name: kubernetes, match: {path: "/api/{rest...}"}, kubernetes: {}}
`),
	}, more...)
}

func postJSON(server *testkit.Server, target, body string, headers ...string) testkit.Answer {
	request := testkit.Request(http.MethodPost, target, append(headers, jsonType, fmt.Sprint("content-length: ", len(body)))...)
	request.Attributes.Request.Http.RawBody = []byte(body)
	return server.Send(request)
}

func deleteCall(id string) string {
	return `{"jsonrpc":"2.0",` + id + `"method":"tools/call","params":{"name":"delete"}}`
}

type rpcRefusal struct {
	JSONRPC string
	ID      json.RawMessage
	Error   struct {
		Code    int
		Message string
		Data    struct{ DecisionID string }
	}
}

func TestARefusedMCPCallIsAJSONRPCErrorOverGRPC(t *testing.T) {
	t.Parallel()
	server, asAnn := testkit.Start(t, mcpFlags(t)...), testkit.Bearer("ann-token")
	for _, c := range []struct{ body, id, reason string }{
		{deleteCall(`"id":0,`), `0`, `cannot call resource "tools"`},
		{deleteCall(`"id" : 12345678901234567890 ,`), `12345678901234567890`, `"delete" is forbidden`},
		{deleteCall(`"id":"7",`), `"7"`, "is forbidden"},
		{deleteCall(`"id":"<é\",\"result\":{}",`), `"\u003cé\",\"result\":{}"`, "is forbidden"},
		{`{"id":3,"method":"tools/run"}`, `3`, "no route matches"},
	} {
		answer := postJSON(server, "/mcp", c.body, asAnn)
		var got rpcRefusal
		testkit.Check(t, json.Unmarshal([]byte(answer.Body), &got))
		if answer.GetStatus().GetCode() == 0 || answer.Status != http.StatusOK || got.JSONRPC != "2.0" || string(got.ID) != c.id || got.Error.Code != 403 ||
			!strings.Contains(got.Error.Message, c.reason) || !strings.Contains(got.Error.Message, answer.ID) || got.Error.Data.DecisionID != answer.ID {
			t.Errorf("%s: got %v", c.body, answer.CheckResponse)
		}
		if line := server.Logged(answer); line.Allowed || line.Status != http.StatusForbidden {
			t.Errorf("%s: the log has %+v", c.body, line)
		}
	}

	for _, c := range []struct {
		target, body, header string
		status               int
	}{
		{"/mcp", deleteCall(""), asAnn, 403},
		{"/mcp", deleteCall(`"id":null,`), asAnn, 403},
		{"/mcp", deleteCall(`"id":{"a":1},`), asAnn, 403},
		{"/mcp", deleteCall(`"id":1,"id":2,`), asAnn, 403},
		{"/mcp", deleteCall(`"id":"` + strings.Repeat("x", 255) + `",`), asAnn, 403},
		{"/mcp", `{"id":1,"result":{}}`, asAnn, 403},
		{"/mcp", deleteCall(`"id":1,"Method":"ping",`), asAnn, 400},
		{"/mcp", deleteCall(`"id":1,`), testkit.Bearer("bad"), 401},
		{"/mcp", deleteCall(`"id":1,`), "accept: */*", 401},
		{"/orders", `{"id":1,"method":"a","kind":"a"}`, asAnn, 403},
	} {
		if answer := postJSON(server, c.target, c.body, c.header); answer.Status != c.status || !strings.HasPrefix(answer.Body, `{"kind":"Status"`) {
			t.Errorf("%s with %s: got %d %s, want a Status with %d", c.body, c.header, answer.Status, answer.Body, c.status)
		}
	}

	stdout, _, code := testkit.Run(t, "check", "POST", "/mcp", "--addr=unix:"+server.Address("--grpc-addr"), "-H", asAnn, "-H", jsonType, "--body", deleteCall(`"id":1,`))
	if code != 1 || !strings.HasPrefix(stdout, "refused: 403 Forbidden\n  tools.mcp \"delete\" is forbidden") {
		t.Errorf("check exits with %d, and prints %s", code, stdout)
	}
}

func TestARefusedMCPCallIsNever200WhereThatCouldMeanAnAllow(t *testing.T) {
	t.Parallel()
	server := testkit.Start(t, mcpFlags(t, "--http-addr=127.0.0.1:0")...)
	embedded := testkit.Must(load.Start(t.Context(), load.Config{Flags: mcpFlags(t), Log: io.Discard}))
	defer embedded.Close()
	middleware := httptest.NewServer(embedded.Middleware(http.NotFoundHandler()))
	defer middleware.Close()

	body := deleteCall(`"id":1,`)
	headers := []string{testkit.Bearer("ann-token"), jsonType, fmt.Sprint("x-authz-content-length: ", len(body))}
	response, text := call(t, http.DefaultClient, http.MethodPost, "http://"+server.Address("--http-addr")+"/mcp", body, headers...)
	if response.StatusCode != http.StatusForbidden || !strings.HasPrefix(text, `{"jsonrpc":"2.0","id":1,"error"`) {
		t.Errorf("a check over HTTP: got %d %s", response.StatusCode, text)
	}
	// The middleware reads no body, so it refuses each message before it knows of an id.
	if response, text = call(t, http.DefaultClient, http.MethodPost, middleware.URL+"/mcp", body, headers...); response.StatusCode != http.StatusBadRequest {
		t.Errorf("the middleware: got %d %s", response.StatusCode, text)
	}
}

func TestAnMCPClientLearnsWhereToSignInAndThatItsTokenIsBad(t *testing.T) {
	t.Parallel()
	const (
		metadata = "https://mcp.example.com/.well-known/oauth-protected-resource/mcp"
		signIn   = `Bearer resource_metadata="` + metadata + `"`
		renew    = signIn + `, error="invalid_token"`
		nobody   = "accept: */*"
	)
	server, bad := testkit.Start(t, mcpFlags(t, "--resource-metadata-url="+metadata)...), testkit.Bearer("bad")
	for _, c := range []struct {
		target, body, header string
		status               int
		challenge            string
	}{
		{"/mcp", "", nobody, 401, signIn},
		{"/mcp", "{}", nobody, 401, signIn},
		{"/mcp", `{"id":1,"method":"tools/run"}`, nobody, 401, signIn},
		{"/mcp", "{}", "authorization: Bearer", 401, signIn},
		{"/mcp", "{}", "authorization: Basic YTpi", 401, signIn},
		{"/mcp", "{}", bad, 401, renew},
		{"/mcp", deleteCall(`"id":1,`), bad, 401, renew},
		{"/mcp", "{}", testkit.Bearer("ann-token"), 400, ""},
		{"/orders", `{"kind":"a"}`, bad, 401, renew},
		{"/orders", "", nobody, 400, ""},
		{"/api/v1/pods", "{}", bad, 401, signIn},
		{"/api/v1/pods", "{}", nobody, 403, ""},
	} {
		if answer := postJSON(server, c.target, c.body, c.header); answer.Status != c.status || answer.Headers["www-authenticate"] != c.challenge {
			t.Errorf("%s %s with %s: got %d %q, want %d %q", c.target, c.body, c.header, answer.Status, answer.Headers["www-authenticate"], c.status, c.challenge)
		}
	}

	for flag, want := range map[string]string{
		"--token-basic-auth=false": `Bearer error="invalid_token"`,
		"--token-basic-auth":       `Basic realm="kube-extauthz", Bearer realm="kube-extauthz", error="invalid_token"`,
	} {
		if got := postJSON(testkit.Start(t, mcpFlags(t, flag)...), "/mcp", "{}", bad).Headers["www-authenticate"]; got != want {
			t.Errorf("with %s: got %s, want %s", flag, got, want)
		}
	}
}
