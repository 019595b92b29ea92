package acceptance_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc/codes"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const routeMapHead = "apiVersion: kube-extauthz.github.io/v1\nkind: RouteMap\nroutes:\n"

// tenantPolicy lets "a" get pods in the namespace a, and "ab" in a and b.
var tenantPolicy = testkit.ClusterRole("tenant", `{apiGroups: [""], resources: [pods], verbs: [get]}`) +
	testkit.Bind("a", "tenant", "a") + testkit.Bind("ab", "tenant", "a") + testkit.Bind("ab", "tenant", "b")

func startRoutes(t *testing.T, routes, policy string, flags ...string) *testkit.Server {
	t.Helper()
	return testkit.Start(t, testkit.TrustHeaders(append(flags,
		"--routes", testkit.File(t, "routes.yaml", routeMapHead+routes), "--policy", testkit.File(t, "rbac.yaml", policy))...)...)
}

// expect sends each of "STATUS USER METHOD TARGET|header|header" with merged and with raw headers. The user "-" is nobody.
func expect(t *testing.T, server *testkit.Server, lines ...string) {
	t.Helper()
	for _, line := range lines {
		request, headers, _ := strings.Cut(line, " | ")
		words, sent := strings.Fields(request), strings.Split(headers, " | ")
		if words[1] != "-" {
			names := strings.Split(words[1], ",")
			sent = append(sent, testkit.As(names[0], names[1:]...)...)
		}
		sent = slices.DeleteFunc(sent, func(header string) bool { return header == "" })
		for _, form := range []func(string, string, ...string) *authv3.CheckRequest{testkit.Request, testkit.RawRequest} {
			if answer := server.Send(form(words[2], words[3], sent...)); fmt.Sprint(answer.Status) != words[0] {
				t.Errorf("%.200s: got %d %s", line, answer.Status, answer.Body)
			}
		}
	}
}

func TestOneProcessChecksSeveralPermissions(t *testing.T) {
	t.Parallel()
	server := startRoutes(t, `
- {name: query, match: {methods: [GET, POST], path: /api/v1/query}, require: [{verb: get, resource: pods, namespace: "{query.namespace}"}]}
- {name: rules, match: {path: /api/v1/rules}, require: [{verb: get, apiGroup: m, resource: prometheusrules}]}
- name: silences
  match: {methods: [POST], path: /api/v2/silences}
  require: [{verb: get, apiGroup: m, resource: prometheusrules}, {apiGroup: m, resource: silences}]
- name: either
  match: {path: /either}
  requireAny: [{verb: get, resource: pods, namespace: "{query.ns}"}, {verb: get, apiGroup: m, resource: prometheusrules, namespace: "{query.ns}"}]
`, tenantPolicy+testkit.ClusterRole("rules", "{apiGroups: [m], resources: [prometheusrules], verbs: [get]}")+
		testkit.ClusterRole("silences", "{apiGroups: [m], resources: [silences], verbs: [create]}")+testkit.Bind("a", "rules", "c")+
		testkit.Bind("half", "rules", "")+testkit.Bind("half", "absent", "")+testkit.Bind("whole", "rules", "")+testkit.Bind("whole", "silences", ""))
	expect(t, server,
		"200 a GET /api/v1/query?namespace=a", "200 a POST /api/v1/query?namespace=a", "403 a GET /api/v1/query?namespace=b",
		"401 - GET /api/v1/query?namespace=a", "400 a GET /api/v1/query", "400 a GET /api/v1/query?namespace=",
		"403 a GET /api/v1/rules", "200 half GET /api/v1/rules", "200 whole POST /api/v2/silences", "403 whole GET /api/v2/silences", "403 - GET /unknown",
		"200 a GET /either?ns=a", "200 a GET /either?ns=c", "200 a GET /either?ns=a&ns=c", "403 a GET /either?ns=a&ns=b")

	answer := server.Send(testkit.Request("POST", "/api/v2/silences", testkit.As("half")...))
	line := server.Logged(answer)
	if answer.Status != 403 || line.Route != "silences" || line.ResourceAttributes.Resource != "silences" || len(line.Checks) != 2 {
		t.Errorf("got %d, and logged %+v", answer.Status, line)
	}
	if !strings.Contains(line.Reason, "absent") || strings.Contains(answer.Body, "absent") || !strings.Contains(answer.Body, "cannot create resource") {
		t.Errorf("the engine's reason belongs in the log only: %s", answer.Body)
	}
	expect(t, server, "401 - GET /api/v1/rules | impersonate-user: whole")
	if body := server.Send(testkit.Request("GET", "/api/v1/rules", "x-remote-user: half", "impersonate-user: whole")).Body; strings.Contains(body, "absent") {
		t.Errorf("a refused impersonation shows the engine's reason: %s", body)
	}
	if body := server.Send(testkit.Request("GET", "/api/v1/query", testkit.As("a")...)).Body; !strings.Contains(body, `query parameter \"namespace\" is missing`) {
		t.Errorf("got %s", body)
	}
}

// Loki takes several tenants in one header, separated by a bar.
func TestEveryTenantInAHeaderMustBeAllowed(t *testing.T) {
	t.Parallel()
	server := startRoutes(t, `
- name: logs
  match: {path: /logs}
  require: [{verb: get, resource: pods, namespace: "{header.X-Scope-OrgID}"}]
  split: {header.X-Scope-OrgID: "|"}
  setHeaders: {X-Scope-OrgID: "{header.X-Scope-OrgID}"}
`, tenantPolicy)
	const ask = " GET /logs | x-scope-orgid: "
	many := "t0"
	for i := range 100 {
		many += fmt.Sprint("|t", i+1)
	}
	expect(t, server, "200 a"+ask+"a", "403 a"+ask+"a|b", "400 a"+ask+"a|", "403 a"+ask+"a | x-scope-orgid: b",
		"400 a"+ask+"a | x_scope_orgid: b", "400 root,system:masters"+ask+many, "400 a GET /logs")
	if answer := server.Send(testkit.Request("GET", "/logs", "x-remote-user: ab", "x-scope-orgid: b|a", "x-scope-orgid: b")); answer.Headers["x-scope-orgid"] != "b|a" {
		t.Errorf("got %v", answer.CheckResponse)
	}
}

// Backends differ on repeated, re-spelt and form parameters, so each such request is refused.
func TestTheBackendCannotReadAnotherTenant(t *testing.T) {
	t.Parallel()
	const require = `require: [{verb: get, resource: pods, namespace: "{query.namespace}"}], setHeaders: {x-tenant: "{query.namespace}"}`
	server := startRoutes(t, "- {name: q, match: {path: /q}, "+require+"}\n- {name: h, match: {path: /h}, form: ignore, "+require+"}\n"+
		"- {name: open, match: {path: /open}, public: true}", tenantPolicy)
	const form = "content-type: application/x-www-form-urlencoded"
	expect(t, server,
		"403 a GET /q?namespace=a&namespace=b", "403 a GET /q?namespace=a&n%61mespace=b", "400 a GET /q?namespace=a;namespace=b",
		"400 a GET /q?x=#&namespace=a", "400 a GET /q?namespace=a&Namespace=b", "400 a GET /q?namespace=a&namespace[]=b", "400 a GET /q?namespace=a&[namespace]=b",
		"400 root,system:masters GET /q?namespace=a%0d%0ax:+y", "400 root,system:masters GET /q?namespace=a+",
		"400 a POST /q?namespace=a | "+form, "400 a POST /q?namespace=a | content-type: multipart/form-data; boundary=x",
		"400 a POST /q?namespace=a | content-length: 11", "200 a POST /q?namespace=a | content-length: 0 | "+form,
		"400 a POST /q?namespace=a | content-type: application/json", "200 a POST /h?namespace=a | content-type: application/json",
		"200 a POST /h?namespace=a | "+form)

	for _, c := range []struct {
		target, body, header string
		want                 int
	}{
		{"/q?namespace=a", "query=up", "content-length: 8", 200},
		{"/q?namespace=a", "namespace=a", "content-length: 11", 200},
		{"/q?namespace=a", "namespace=b", "content-length: 11", 403},
		{"/q", "namespace=a", "content-length: 11", 400},
		{"/q?namespace=a", "namespace=a", "x-envoy-auth-partial-body: false", 400},
		{"/q?namespace=a", "query=up", "x-envoy-auth-partial-body: true", 400},
		{"/q?namespace=a", "query=up", "content-length: 20", 400},
		{"/q?namespace=a", "query=up", "content-length: 8 | content-encoding: gzip", 400},
	} {
		request := testkit.Request("POST", c.target, append(strings.Split(c.header, " | "), "x-remote-user: a", "x-tenant: b", form)...)
		request.Attributes.Request.Http.Body = c.body
		if answer := server.Send(request); answer.Status != c.want || c.want == 200 && (answer.Headers["x-tenant"] != "a" || slices.Contains(answer.Removed, "x-tenant")) {
			t.Errorf("%+v: got %v", c, answer.CheckResponse)
		}
	}
	if removed := server.Send(testkit.Request("GET", "/open", "x-tenant: b")).Removed; !slices.Contains(removed, "x-tenant") {
		t.Errorf("another route passes on a client's x-tenant; removed only %v", removed)
	}
}

// Probes and browser preflights pass without a credential, and open nothing else.
func TestPublicRoutes(t *testing.T) {
	t.Parallel()
	const public = `
- {name: health, match: {methods: [GET], path: /healthz}, public: true}
- {name: assets, match: {path: "/public/{rest...}"}, public: true}
- {name: preflight, match: {preflight: true}, public: true}
`
	const catchAll = `- {name: rest, match: {path: "/{rest...}"}, require: [{verb: get, resource: pods, namespace: a}]}` + "\n"
	const cors = " | origin: https://app.example.com | access-control-request-method: PUT"
	expect(t, startRoutes(t, public+catchAll, tenantPolicy, "--anonymous-auth=false", "--strict", "--token-auth-file", testkit.File(t, "tokens.csv", "")),
		"200 - GET /healthz", "200 - GET /healthz?x=1", "200 - HEAD /healthz/", "401 - GET /healthzz", "401 - POST /healthz", "200 a POST /healthz",
		"401 - GET /healthz | authorization: Bearer wrong", "403 - GET /healthz | impersonate-user: a",
		"200 - GET /public/a.css", "400 a GET /public/../admin", "400 a GET /public/%2e%2e/admin", "400 a GET /public/..;/admin", "400 a GET //admin",
		"401 - GET /public/../admin", "401 - GET /public/a%2Fb",
		"200 - OPTIONS /orders"+cors, "401 - OPTIONS /orders", "401 - GET /orders"+cors)

	swapped := startRoutes(t, catchAll+public, tenantPolicy)
	swapped.WaitForLog("route health is unreachable: rest at ")
	expect(t, swapped, "401 - GET /healthz")
}

// A variable may stand in the middle of a path, and its value may hold an escaped slash.
func TestVariablesAndSpellings(t *testing.T) {
	t.Parallel()
	server := startRoutes(t, `
- {name: label, match: {path: "/api/v1/label/{name}/values"}, require: [{resource: labels, name: "{name}"}]}
- {name: plain, match: {path: "/api/v3/projects/{name}"}, require: [{resource: projects, name: "{name}"}]}
- {name: slash, match: {path: "/api/v4/projects/{name}"}, allowEncodedSlash: true, require: [{resource: projects, name: "{name}"}]}
- {name: strict, match: {hosts: [API.example.com], methods: [GET, DELETE], path: /lax/admin}, require: [{resource: secrets}]}
- {name: lax, match: {path: "/lax/{rest...}"}, public: true}
- {name: site, match: {path: /site}, require: [{verb: get, resource: pods, namespace: "{context.site}"}]}
`, tenantPolicy+testkit.Bind("u", "named", "")+testkit.ClusterRole("named", `{apiGroups: [""], resources: [labels, projects], resourceNames: [job, team/app], verbs: [get]}`))
	expect(t, server,
		"200 u GET /api/v1/label/job/values?start=1", "403 u GET /api/v1/label/other/values", "403 u GET /api/v1/label/job/b/values", "403 u PUT /api/v1/label/job/values",
		"400 u GET /api/v3/projects/team%2Fapp", "200 u GET /api/v4/projects/team%2Fapp", "400 u GET /api/v4/projects/team%2F..%2Fx", "400 u GET /api%2Fv4/projects/job",
		"403 u GET /lax/admin", "403 u GET /lax/admin/", "403 u GET /lax/%61dmin", "403 u HEAD /lax/admin", "403 u delete /lax/admin", "200 u PUT /lax/admin",
		"400 a GET /site")

	for host, want := range map[string]int{"Api.Example.COM:8443": 403, "api.example.com.": 403, "api.example.com.:": 403, "x@api.example.com": 400, "other.example.com": 200, "[::1]:80": 200} {
		request := testkit.Request("GET", "/lax/admin", testkit.As("u")...)
		request.Attributes.Request.Http.Host = host
		if status := server.Send(request).Status; status != want {
			t.Errorf("host %s: got %d, want %d", host, status, want)
		}
	}
	request := testkit.Request("GET", "/site", testkit.As("a")...)
	request.Attributes.ContextExtensions = map[string]string{"site": "a"}
	if answer := server.Send(request); answer.Status != 200 || answer.GetDynamicMetadata().GetFields()["route"].GetStringValue() != "site" {
		t.Errorf("got %v", answer.CheckResponse)
	}
}

func TestKubernetesRoutes(t *testing.T) {
	t.Parallel()
	server := startRoutes(t, `
- {name: east, match: {path: "/clusters/{c}/{rest...}"}, kubernetes: {stripPrefix: "/clusters/{c}"}}
- {name: naive, match: {path: "/naive/{rest...}"}, kubernetes: {stripPrefix: /naive, selectors: false}}
- {preset: kubernetes, prefix: /k8s}
`, testkit.Bind("u", "one", "")+testkit.ClusterRole("one",
		`{apiGroups: [""], resources: [pods, pods/exec], resourceNames: [p], verbs: [get, list]}, {nonResourceURLs: [/], verbs: [get]}`))
	server.WaitForLog("every grant for east opens this route too")
	const selected = "/api/v1/pods?fieldSelector=metadata.name=p"
	expect(t, server, "200 u GET /clusters/east"+selected, "200 u GET /%6b8s"+selected, "403 u GET /naive"+selected, "200 u GET /naive/api/v1/pods/p",
		"200 u GET /clusters/east", "200 u GET /clusters/east/", "403 u GET /k8s/api/v1/namespaces/a/pods/p/exec", "403 - GET /k8s/api/v1/pods", "400 u GET /k8s/api/v1/watch")
}

// A gRPC method is a path, and its caller can tell a missing credential from a refusal.
func TestGRPCMethods(t *testing.T) {
	t.Parallel()
	server := startRoutes(t, `
- {name: delete, match: {grpc: shop.v1.Orders/Delete}, require: [{verb: delete, resource: pods, namespace: a}]}
- {name: read, match: {grpc: "shop.v1.Orders/{method}"}, require: [{verb: get, resource: pods, namespace: a}]}
`, tenantPolicy)
	expect(t, server, "200 a POST /shop.v1.Orders/Get", "403 a GET /shop.v1.Orders/Delete")
	// Envoy derives a gRPC caller's code from the HTTP status.
	for user, want := range map[string]string{"": fmt.Sprint(401, codes.Unauthenticated), "a": fmt.Sprint(403, codes.PermissionDenied)} {
		answer := server.Send(testkit.Request("POST", "/shop.v1.Orders/Delete", "content-type: application/grpc", "x-remote-user: "+user))
		if got := fmt.Sprint(answer.Status, codes.Code(answer.GetStatus().GetCode())); got != want {
			t.Errorf("user %q: got %s, want %s", user, got, want)
		}
	}
}

func TestDryRun(t *testing.T) {
	t.Parallel()
	routes := testkit.File(t, "routes.yaml", routeMapHead+`
- {name: trial, match: {path: /trial}, dryRun: true, require: [{resource: secrets}]}
- {name: enforced, match: {path: /enforced}, require: [{resource: secrets}]}
- {name: open, match: {path: /open}, public: true}
`)
	flags := []string{"--routes", routes, "--token-auth-file", testkit.File(t, "tokens.csv", "t,tom,1")}
	const tom = " | authorization: Bearer t"
	perRoute, global := testkit.Start(t, flags...), testkit.Start(t, append(flags, "--dry-run")...)
	expect(t, perRoute, "200 - GET /trial"+tom, "200 - GET /trial", "403 - GET /enforced"+tom, "403 - GET /none"+tom)
	expect(t, global, "200 - GET /enforced"+tom, "200 - GET /none"+tom,
		"401 - GET /trial | authorization: Bearer wrong", "400 - GET /x/../trial"+tom, "403 - GET /trial | impersonate-user: root"+tom)

	for path, want := range map[string]string{"/trial": "false 403 true", "/open": "true 200 false"} {
		answer := perRoute.Send(testkit.Request("GET", path, append(testkit.As("admin", "system:masters"), "x-remote-extra-a: b", "authorization: Bearer t")...))
		line := perRoute.Logged(answer)
		if answer.Headers["x-remote-user"] != "tom" || answer.Headers["x-remote-group"] != "system:authenticated" ||
			!slices.Contains(answer.Removed, "x-remote-extra-a") || fmt.Sprint(line.Allowed, line.Status, line.DryRun) != want {
			t.Errorf("%s: got %v, and logged %+v", path, answer.CheckResponse, line)
		}
	}
}

func TestRoutesReloadWithThePolicy(t *testing.T) {
	t.Parallel()
	first := routeMapHead + "- {name: a, match: {path: /a}, public: true}\n"
	file := testkit.File(t, "routes.yaml", first)
	server := testkit.Start(t, "--routes", file, "--policy", filepath.Dir(file))
	second := first + "- {name: b, match: {path: /api/v1/pods}, public: true}\n"
	testkit.Write(t, file, second)
	waitForStatus(t, server, 200)
	testkit.Write(t, file, second+"- {name: c, match: {path: /c}, pubilc: true}\n")
	server.WaitForLog(file + `:6:32: route c: unknown field \"pubilc\" (did you mean \"public\"?)`)
	expect(t, server, "200 - GET /api/v1/pods", "403 - GET /c")
}
