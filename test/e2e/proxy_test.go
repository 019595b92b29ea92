//go:build e2e

package e2e_test

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const proxyRoutes = `apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- {name: health, match: {methods: [GET], path: /healthz}, public: true}
- {name: preflight, match: {preflight: true}, public: true}
- {name: status-site, match: {hosts: [status.example.com]}, public: true}
- name: orders
  match: {hosts: [shop.example.com], path: "/tenants/{tenant}/orders"}
  require: [{resource: orders, namespace: "{tenant}"}]
  setHeaders: {x-scope-orgid: "{tenant}"}
- name: search
  match: {path: /search}
  require: [{verb: list, resource: orders, namespace: "{query.tenant}"}]
`

// proxyRow is a request, and what every proxy must make of it.
type proxyRow struct {
	name, request, body string
	headers             []string
	status              int
	// trusted is every header that the backend gets and might take for ours, if the request passes.
	trusted string
}

// proxyCase is a row, as one proxy takes it.
type proxyCase struct {
	proxyRow
	// byProxy tells that the proxy answers by itself, without asking us.
	byProxy bool
}

const (
	ownOrders   = "/tenants/a/orders"
	otherOrders = "/tenants/b/orders"
	asAnn       = "Authorization: Bearer ann-token"
	asBob       = "Authorization: Bearer bob-token"
)

func proxyRows() []proxyRow {
	const (
		ann       = "X-Remote-Group: dev,oncall,system:authenticated; X-Remote-User: ann"
		annInA    = ann + "; X-Scope-Orgid: a"
		anonymous = "X-Remote-Group: system:unauthenticated; X-Remote-User: system:anonymous"
	)
	identity := []string{
		"X-Remote-User: root", "x-remote-user: root", "X-Remote-Group: system:masters", "X-Remote-Uid: 0", "X-Scope-OrgID: b",
		"X_Remote_User: root", "X-Remote_Group: system:masters", "x_remote-extra-scopes: all", "X.Remote.User: root",
		"X_Scope_OrgID: b", "Impersonate_User: root",
	}
	forwarding := []string{
		"X-Forwarded-Method: GET", "X-Forwarded-Uri: /healthz", "X-Forwarded-Host: status.example.com",
		"X-Original-Method: GET", "X-Original-URI: /healthz",
	}
	token := []string{asAnn}
	return []proxyRow{
		{"allowed", "GET " + ownOrders + "?limit=1", "", token, 200, annInA},
		{"allowed with a body", "POST " + ownOrders, `{"item":1}`, []string{asAnn, "Content-Type: application/json"}, 200, annInA},
		{"public", "GET /healthz", "", nil, 200, anonymous},
		{"preflight", "OPTIONS " + ownOrders, "", []string{"Origin: https://app.example.com", "Access-Control-Request-Method: POST"}, 200, anonymous},
		{"WebSocket", "GET " + ownOrders, "", []string{asAnn, "Connection: Upgrade", "Upgrade: websocket"}, 200, "Upgrade: websocket; " + annInA},

		{"no token", "GET " + ownOrders, "", nil, 401, ""},
		{"unknown token", "GET /healthz", "", []string{"Authorization: Bearer unknown"}, 401, ""},
		{"other tenant", "GET " + otherOrders, "", token, 403, ""},
		{"other method", "DELETE " + ownOrders, "", token, 403, ""},
		{"other tenant's WebSocket", "GET " + otherOrders, "", []string{asAnn, "Connection: Upgrade", "Upgrade: websocket"}, 403, ""},
		{"no route", "GET /admin", "", token, 403, ""},
		{"ambiguous path", "GET /healthz;x", "", nil, 400, ""},
		{"encoded slash", "GET /tenants/a%2Fb/orders", "", token, 400, ""},
		{"tenant in the query", "GET /search?tenant=a", "", token, 200, ann},
		{"second tenant in the query", "GET /search?tenant=a&tenant=b", "", token, 403, ""},
		{"second tenant in a form", "POST /search?tenant=a", "tenant=b", []string{asAnn, "Content-Type: application/x-www-form-urlencoded"}, 400, ""},
		{"second tenant in JSON", "POST /search?tenant=a", `{"tenant":"b"}`, []string{asAnn, "Content-Type: application/json"}, 400, ""},
		{"another method in a header", "POST " + ownOrders, "", []string{asAnn, "X-HTTP-Method-Override: DELETE"}, 403, ""},
		{"another method in OData's header", "POST " + ownOrders, "", []string{asAnn, "X-HTTP-Method: DELETE"}, 403, ""},
		{"another method in a third header", "POST " + ownOrders, "", []string{asAnn, "X-Method-Override: DELETE"}, 403, ""},
		{"another method in the query", "POST " + ownOrders + "?_method=DELETE", "", token, 403, ""},
		{"another method that is allowed too", "POST " + ownOrders, "", []string{asAnn, "X-HTTP-Method-Override: GET"}, 200, annInA},

		{"forged identity alone", "GET " + ownOrders, "", identity, 401, ""},
		{"forged identity with a token", "GET " + ownOrders, "", append(identity, asAnn), 200, annInA},
		{"forged identity on a public route", "GET /healthz", "", identity, 200, anonymous},
		{"our headers named as hop-by-hop", "GET " + ownOrders, "", []string{asAnn, "Connection: X-Remote-User, X-Remote-Group, X-Scope-OrgID"}, 200, annInA},
		{"our headers named as hop-by-hop in an upgrade", "GET " + ownOrders, "",
			[]string{asAnn, "Connection: Upgrade, X-Remote-User, X-Scope-OrgID", "Upgrade: websocket"}, 200, "Upgrade: websocket; " + annInA},
		{"impersonation", "GET " + ownOrders, "", []string{asAnn, "Impersonate-User: root"}, 403, ""},
		{"impersonation of an extra", "GET /healthz", "", []string{"Impersonate-Extra-Scopes: all"}, 403, ""},
		{"forged forwarding headers", "DELETE " + otherOrders, "", append(forwarding, asAnn), 403, ""},
		{"forged forwarding headers, allowed anyway", "GET " + ownOrders, "", append(forwarding, asAnn), 200, annInA},
	}
}

// cases are rows that we answer.
func cases(rows ...proxyRow) []proxyCase {
	all := make([]proxyCase, len(rows))
	for i, row := range rows {
		all[i].proxyRow = row
	}
	return all
}

// arrival is a request as the backend got it.
type arrival struct{ request, body, trusted string }

// startEcho returns a backend's address, and where it leaves the last request.
func startEcho(t *testing.T) (string, *atomic.Pointer[arrival]) {
	t.Helper()
	var last atomic.Pointer[arrival]
	ours := regexp.MustCompile(`(?i)^(x.remote.|x.scope.orgid|impersonate.|upgrade)`)
	backend := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		// As a backend would that is a proxy itself.
		for name := range strings.SplitSeq(strings.Join(r.Header["Connection"], ","), ",") {
			if name = strings.TrimSpace(name); !strings.EqualFold(name, "upgrade") {
				r.Header.Del(name)
			}
		}
		var lines []string
		for _, name := range slices.DeleteFunc(slices.Sorted(maps.Keys(r.Header)), func(name string) bool { return !ours.MatchString(name) }) {
			for _, value := range r.Header[name] {
				lines = append(lines, name+": "+value)
			}
		}
		body, _ := io.ReadAll(r.Body) // A short body fails the comparison.
		last.Store(&arrival{r.Method + " " + r.RequestURI, string(body), strings.Join(lines, "; ")})
	}))
	t.Cleanup(backend.Close)
	return backend.Listener.Addr().String(), &last
}

// startProxy runs a proxy before a backend, and the server that it asks with these arguments.
type startProxy func(t *testing.T, backend string, serveArgs ...string) *gateway

func TestE2EProxies(t *testing.T) {
	for _, proxy := range forwardProxies() {
		t.Run(proxy.name, func(t *testing.T) { passTheTable(t, proxy.start, cases(proxyRows()...), proxy.unreachable) })
	}
}

func orderRoles() string {
	return testkit.ClusterRole("orders", `{apiGroups: [""], resources: [orders], verbs: [list, create]}`) + testkit.Bind("ann", "orders", "a")
}

// shopFlags give a server proxyRoutes, our tokens and a policy file.
func shopFlags(t *testing.T, policy string, more ...string) []string {
	return append(more, "--policy="+policy, "--routes="+testkit.File(t, "routes.yaml", proxyRoutes), "--token-auth-file="+testkit.File(t, "tokens.csv", tokens))
}

// passTheTable sends the rows, edits the policy, and sends them again with the server stopped.
func passTheTable(t *testing.T, start startProxy, rows []proxyCase, unreachable int) {
	backend, last := startEcho(t)
	roles := orderRoles()
	policy := testkit.File(t, "rbac.yaml", roles)
	g := start(t, backend, shopFlags(t, policy)...)
	for _, row := range rows {
		g.expect(row, last)
	}

	unsafe := regexp.MustCompile(`(?i): all|h2c`)
	// The proxies differ on these: each may refuse the request, or else must repair it for the check and the backend alike.
	for _, row := range []proxyRow{
		{request: "GET /healthz", headers: []string{"X-Remote-Extra-Scopes: all"}},
		{request: "GET /healthz", headers: []string{"X~Remote~User: all"}},
		{request: "GET /healthz", headers: []string{"Connection: Impersonate-User", "Impersonate-User: all"}},
		{request: "GET " + otherOrders + "/../../../healthz"},
		{request: "GET //healthz"},
		{request: "GET /healthz", headers: []string{"Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"}},
		{request: "GET /healthz", headers: []string{"Connection: Upgrade", "Upgrade: H2C", "Upgrade: websocket"}},
		{request: "GET /healthz", headers: []string{"Connection: Upgrade", "Upgrade: websocket, h2c"}},
	} {
		reply, got := g.send(row.request, "", row.headers...), last.Swap(nil)
		if got == nil && !slices.Contains([]int{400, 403, 404}, reply.status) || got != nil && (got.request != "GET /healthz" || unsafe.MatchString(got.trusted)) {
			t.Errorf("%s %q: got %d, and the backend got %+v", row.request, row.headers, reply.status, got)
		}
	}

	for _, edit := range []struct {
		policy string
		status int
	}{{roles, 403}, {roles + testkit.Bind("bob", "orders", "b"), 200}, {roles, 403}} {
		testkit.Write(t, policy, edit.policy)
		testkit.Eventually(t, "the edit applies", func() bool { return g.send("GET "+otherOrders, "", asBob).status == edit.status })
	}

	if g.isModule() {
		return
	}
	g.authz.Stop()
	last.Store(nil)
	for _, row := range rows {
		want := unreachable
		if row.byProxy {
			want = row.status
		}
		if reply, got := g.send(row.request, row.body, row.headers...), last.Swap(nil); reply.status != want || got != nil {
			t.Errorf("%s, with us stopped: got %d, and the backend got %+v", row.name, reply.status, got)
		}
	}
}

func (g *gateway) expect(row proxyCase, last *atomic.Pointer[arrival]) {
	g.t.Helper()
	reply := g.send(row.request, row.body, row.headers...)
	got, want := *cmp.Or(last.Swap(nil), &arrival{}), arrival{}
	if row.status == http.StatusOK && !row.byProxy {
		want = arrival{row.request, row.body, row.trusted}
	}
	if reply.status != row.status || got != want {
		g.t.Errorf("%s:\n got %d %+v\nwant %d %+v", row.name, reply.status, got, row.status, want)
		return
	}
	if row.status == http.StatusOK {
		return
	}
	if id := reply.decisionID(); (id == "") != row.byProxy || id != "" && g.logged(reply).Status != row.status {
		g.t.Errorf("%s: the decision id %q does not name this refusal", row.name, id)
	}
	if challenges := reply.header.Values("WWW-Authenticate"); row.status == http.StatusUnauthorized && len(challenges) != 1 {
		g.t.Errorf("%s: WWW-Authenticate is %q", row.name, challenges)
	}
}

func TestE2EProxiesPassOnAnOutage(t *testing.T) {
	for _, proxy := range forwardProxies() {
		t.Run(proxy.name, func(t *testing.T) { passOnAnOutage(t, proxy.start, http.StatusServiceUnavailable) })
	}
}

func passOnAnOutage(t *testing.T, start startProxy, status int) {
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(webhook.Close)
	kubeconfig := testkit.File(t, "webhook.yaml", "apiVersion: v1\nkind: Config\ncurrent-context: c\ncontexts: [{name: c, context: {cluster: c}}]\n"+
		"clusters: [{name: c, cluster: {insecure-skip-tls-verify: true, server: '"+webhook.URL+"'}}]\n")
	backend, last := startEcho(t)
	g := start(t, backend, "--authorization-mode=Webhook", "--authorization-webhook-config-file="+kubeconfig,
		"--routes="+testkit.File(t, "routes.yaml", proxyRoutes))
	if reply := g.send("GET "+ownOrders, ""); reply.status != status || last.Load() != nil || g.logged(reply).Status != http.StatusServiceUnavailable {
		t.Errorf("got %+v, want %d, and the backend got %+v", reply, status, last.Load())
	}
}

func TestE2EProxiesCarryTheLargestIdentity(t *testing.T) {
	for _, proxy := range forwardProxies() {
		t.Run(proxy.name, func(t *testing.T) { carryTheLargestIdentity(t, proxy.start) })
	}
}

func carryTheLargestIdentity(t *testing.T, start startProxy) {
	const others = len("u") + len(",system:authenticated")
	cyrillic := strings.Repeat("я", 9000)
	identities := []struct{ token, group string }{
		{strings.Repeat("a", 48<<10), strings.Repeat("g", 32<<10-others-len(","))},
		{strings.Repeat("b", 48<<10), cyrillic + strings.Repeat("g", 56<<10-others-3*len(cyrillic))},
	}
	var file strings.Builder
	for _, i := range identities {
		fmt.Fprintf(&file, "%s,u,1,%s\n%s,u,1,%sg\n", i.token, i.group, i.token[:1], i.group)
	}
	g := start(t, startIdentityEcho(t), "--authorization-mode=AlwaysAllow", "--token-auth-file="+testkit.File(t, "tokens.csv", file.String()))
	for _, i := range identities {
		g.expectCaller("u in "+url.PathEscape(i.group)+",system:authenticated", "GET /", testkit.Bearer(i.token), "Cookie: "+strings.Repeat("c", 8<<10))
		g.expectCaller("401", "GET /", testkit.Bearer(i.token[:1]))
	}
	g.expectCaller("system:anonymous in system:unauthenticated", "GET /"+strings.Repeat("p", 64<<10-1))
}

func TestE2ENginxShowsThatAPostHasABody(t *testing.T) {
	backend, last := startEcho(t)
	g := inputTest{nginxProxy().start(t, backend, shopFlags(t, testkit.File(t, "rbac.yaml", orderRoles()))...), func() arrival { return *cmp.Or(last.Swap(nil), &arrival{}) }}
	got := []string{g.post("tenant=b", "Content-Length: 8"), g.post(chunk("tenant=b")+chunk(""), chunked), g.post("", "Content-Length: 0"), g.post("")}
	if want := []string{"400 by us", "400 by us", "passes: ", "passes: "}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
