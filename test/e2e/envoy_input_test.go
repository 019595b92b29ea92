//go:build e2e

package e2e_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const inputRoutes = proxyRoutes + `- name: report
  match: {path: /report}
  require: [{verb: list, resource: orders, namespace: "{header.x-scope-orgid}"}]
  setHeaders: {x-scope-orgid: "{header.x-scope-orgid}"}
- {name: files, match: {path: "/public/{rest...}"}, public: true}
`

// inputTest is Envoy and us between a test and a backend that keeps the last request.
type inputTest struct {
	*gateway
	arrived func() arrival
}

func startInputTest(t *testing.T, s shipped, flags ...string) inputTest {
	backend, last := startEcho(t)
	g := s.start(t, backend, append(flags, "--policy="+testkit.File(t, "rbac.yaml", orderRoles()),
		"--routes="+testkit.File(t, "routes.yaml", inputRoutes), "--token-auth-file="+testkit.File(t, "tokens.csv", tokens))...)
	return inputTest{g, func() arrival { return *cmp.Or(last.Swap(nil), &arrival{}) }}
}

func (s shipped) takingUnderscores() shipped {
	return s.with("underscores_action: REJECT_REQUEST", "underscores_action: ALLOW")
}

func (s shipped) joiningHeaders() shipped { return s.with("encode_raw_headers: true", "") }

func (s shipped) notNormalizing() shipped {
	return s.with("normalize_path: true", "", "merge_slashes: true", "", "path_with_escaped_slashes_action: REJECT_REQUEST", "")
}

func TestEnvoyWithOddHeaders(t *testing.T) {
	t.Parallel()
	const annInA, inA = "X-Remote-Group: dev,oncall,system:authenticated; X-Remote-User: ann; X-Scope-Orgid: a", "X-Scope-OrgID: a"
	eachBootstrap(t, func(t *testing.T, s shipped) {
		g := startInputTest(t, s.takingUnderscores())
		for _, c := range []struct {
			status  int
			headers []string
		}{
			{200, []string{asAnn, inA}},
			{200, []string{asAnn, inA, "X-Remote-User: root", "X-Remote-User: admin", "X-Remote-Group: system:masters", "X-Remote-Extra-Scopes: all"}},
			{200, []string{asAnn, inA, "X.Remote.User: root", "x-remote.group: system:masters", "X_Remote_User: root", "X~Remote+User: root", "Impersonate.User: root", "Impersonate_User: root"}},
			{200, []string{asAnn, inA, "X-Remote-User: \xff", "X-Remote-Extra-Note: caf\xe9", "X-Request-Id: \xff\xfe"}},
			{200, []string{asAnn, inA, inA}},
			{200, []string{asAnn, inA, "X-Envoy-Auth-Headers-To-Remove: x-remote-user", "X-Envoy-Original-Path: /healthz"}},
			{401, []string{asAnn, asBob, inA}},
			{401, []string{asAnn, asAnn, inA}},
			{401, []string{asAnn + "\xff", inA}},
			{403, []string{asAnn, inA, "X-Scope-OrgID: b"}},
			{403, []string{asAnn, "X-Scope-OrgID: b", inA}},
			{400, []string{asAnn, inA, "X.Scope.OrgID: b"}},
			{400, []string{asAnn, inA, "X_Scope_OrgID: b"}},
		} {
			want := ""
			if c.status == http.StatusOK {
				want = annInA
			}
			if reply, got := g.send("GET /report", "", c.headers...), g.arrived(); reply.status != c.status || got.trusted != want {
				t.Errorf("%q: got %d, and the backend got %q; want %d", c.headers, reply.status, got.trusted, c.status)
			}
		}
		// Where Envoy joins headers it shows us "a!", which is no more ann's than the bytes that it stands for.
		if reply, got := g.send("GET /report", "", asAnn, inA+"\xff"), g.arrived(); reply.decisionID() == "" || got != (arrival{}) {
			t.Errorf("a tenant that is not UTF-8 got %+v, and the backend got %+v", reply, got)
		}
	}, sidecar(), sidecar().joiningHeaders(), httpService(), module())
}

func TestEnvoyWithAmbiguousPaths(t *testing.T) {
	t.Parallel()
	// Each outcome is what the backend gets, or else the status and who refused.
	rows := []struct{ path, normalizing, notNormalizing string }{
		{"/public/a.css?x=/../;", "/public/a.css?x=/../;", "/public/a.css?x=/../;"},
		{"/public/caf%C3%A9", "/public/caf%C3%A9", "/public/caf%C3%A9"},
		{"/public/a/./b/../c", "/public/a/c", "400 by us"},
		{"//public//a", "/public/a", "400 by us"},
		{`/public\a`, "/public/a", "400 by us"},
		{"/public/../tenants/a/orders", "401 by us", "400 by us"},
		{"/public/%2e%2E/tenants/a/orders", "401 by us", "400 by us"},
		{`/public/..\tenants/a/orders`, "401 by us", "400 by us"},
		{"/public/a;x=1", "400 by us", "400 by us"},
		{"/public/..%2ftenants/a/orders", "400 by Envoy", "400 by us"},
		{"/public/..%5ctenants/a/orders", "400 by Envoy", "400 by us"},
		{"/public/a%00", "400 by Envoy", "400 by us"},
		{"/public/a#/../../tenants/a/orders", "400 by Envoy", "400 by Envoy"},
		{"/public/a\xff", "400 by Envoy", "400 by Envoy"},
		{"http://status.example.com/../tenants/a/orders", "/tenants/a/orders", "400 by us"},
	}
	eachBootstrap(t, func(t *testing.T, s shipped) {
		on, off := startInputTest(t, s), startInputTest(t, s.notNormalizing())
		for _, row := range rows {
			if on, off := on.outcome("GET "+row.path), off.outcome("GET "+row.path); on != row.normalizing || off != row.notNormalizing {
				t.Errorf("%q: got %q and %q, want %q and %q", row.path, on, off, row.normalizing, row.notNormalizing)
			}
		}
		// Who refuses these depends on Envoy's release and on the transport.
		for _, path := range []string{"/public/..;/tenants/a/orders", "/public/a%zz"} {
			if on, off := on.outcome("GET "+path), off.outcome("GET "+path); on[0] != '4' || off[0] != '4' {
				t.Errorf("%q: got %q and %q", path, on, off)
			}
		}
	}, sidecar(), httpService(), module())
}

func (g inputTest) outcome(request string) string {
	return g.describe(g.send(request, ""), func(a arrival) string { return strings.TrimPrefix(a.request, "GET ") })
}

func (g inputTest) describe(reply proxyReply, passed func(arrival) string) string {
	switch got := g.arrived(); {
	case got != arrival{}:
		return passed(got)
	case reply.decisionID() != "":
		return fmt.Sprint(reply.status, " by us")
	}
	return fmt.Sprint(reply.status, " by Envoy")
}

const (
	asForm  = "Content-Type: application/x-www-form-urlencoded"
	chunked = "Transfer-Encoding: chunked"
	// formLimit is as long as fullForm.
	formLimit = "with_request_body: {max_request_bytes: 16, pack_as_bytes: true}"
	fullForm  = "note=0123456789a"
)

func chunk(text string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(text), text) }

// post sends ann's search in tenant a, with a body as it is on the wire.
func (g inputTest) post(body string, headers ...string) string {
	g.t.Helper()
	reply, err := g.connect().exchangeText(head("POST /search?tenant=a", append(headers, asAnn)...) + body)
	testkit.Check(g.t, err)
	return g.describe(reply, func(a arrival) string { return "passes: " + a.body })
}

func TestEnvoyWithBodies(t *testing.T) {
	t.Parallel()
	servers := []inputTest{
		startInputTest(t, sidecar()),
		startInputTest(t, sidecar().inFilter(formLimit)),
		startInputTest(t, sidecar().inFilter(formLimit), "--whole-bodies"),
		startInputTest(t, httpService().inFilter(formLimit), "--whole-bodies"),
	}
	const us, tooLarge = "400 by us", "413 by Envoy"
	end := chunk("")
	for _, c := range []struct {
		name, body string
		headers    []string
		// want is without bodies, with them, with --whole-bodies too, and the same over HTTP.
		want [4]string
	}{
		{"whole", "tenant=a", []string{asForm, "Content-Length: 8"}, [4]string{us, "passes: tenant=a", "passes: tenant=a", "passes: tenant=a"}},
		{"another tenant", "tenant=b", []string{asForm, "Content-Length: 8"}, [4]string{us, "403 by us", "403 by us", "403 by us"}},
		{"at the limit", fullForm, []string{asForm, "Content-Length: 16"}, [4]string{us, "passes: " + fullForm, "passes: " + fullForm, "passes: " + fullForm}},
		{"chunked", chunk("tenant") + chunk("=a") + end, []string{asForm, chunked}, [4]string{us, us, "passes: tenant=a", "passes: tenant=a"}},
		{"chunked, another tenant", chunk("tenant") + chunk("=b") + end, []string{asForm, chunked}, [4]string{us, us, "403 by us", "403 by us"}},
		{"too large", fullForm + "&tenant=b", []string{asForm, "Content-Length: 25"}, [4]string{us, tooLarge, tooLarge, tooLarge}},
		{"too large and chunked", chunk(fullForm) + chunk("&tenant=b") + end, []string{asForm, chunked}, [4]string{us, tooLarge, tooLarge, tooLarge}},
		{"a forged note", chunk("tenant=b") + end, []string{asForm, chunked, "X-Envoy-Auth-Partial-Body: false"}, [4]string{us, us, "403 by us", "403 by us"}},
		{"an upgrade, whose body Envoy keeps back", "tenant=b", []string{asForm, "Content-Length: 8", "Connection: upgrade", "Upgrade: websocket"}, [4]string{us, us, us, us}},
		{"not UTF-8", "tenant=a\xff", []string{asForm, "Content-Length: 9"}, [4]string{us, us, us, us}},
		{"no body", "", nil, [4]string{"passes: ", "passes: ", "passes: ", "passes: "}},
		{"no type", "tenant=b", []string{"Content-Length: 8"}, [4]string{us, "403 by us", "403 by us", "403 by us"}},
		// Without bodies, this check is the same as that of no body at all. The backend is told that it is no form.
		{"no type and no length", chunk("tenant=b") + end, []string{chunked}, [4]string{"passes: tenant=b", us, "403 by us", "403 by us"}},
	} {
		var got [4]string
		for i, g := range servers {
			got[i] = g.post(c.body, c.headers...)
		}
		if got != c.want {
			t.Errorf("%s:\n got %q\nwant %q", c.name, got, c.want)
		}
	}
}

func TestEnvoyWithBodiesCutShort(t *testing.T) {
	t.Parallel()
	partial := strings.Replace(formLimit, "}", ", allow_partial_message: true}", 1)
	g := startInputTest(t, sidecar().inFilter(partial))
	if got := g.post("tenant=a", asForm, "Content-Length: 8"); got != "passes: tenant=a" {
		t.Errorf("a whole body: %s", got)
	}
	// Envoy asks as soon as it has the limit, and calls the body whole if no more has come yet.
	for name, got := range map[string]string{
		"the rest is yet to come":                       g.post(fullForm, asForm, "Content-Length: 25"),
		"over HTTP, the rest is yet to come":            startInputTest(t, httpService().inFilter(partial)).post(fullForm, asForm, "Content-Length: 25"),
		"over HTTP, no body is sent and it has no type": startInputTest(t, httpService()).post("tenant=b", "Content-Length: 8"),
		"over HTTP, more chunks are to come":            startInputTest(t, httpService().inFilter(partial)).post(chunk(fullForm), asForm, chunked),
		"more chunks are to come":                       g.post(chunk(fullForm), asForm, chunked),
		"the rest has come too":                         g.post(chunk(fullForm+"&tenant=b")+chunk(""), asForm, chunked),
		"more is to come, untyped":                      g.post(chunk(fullForm), chunked),
	} {
		if got != "400 by us" {
			t.Errorf("%s: %s", name, got)
		}
	}
}
