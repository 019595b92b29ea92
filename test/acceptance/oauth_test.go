package acceptance_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const scopedRoutes = `apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- {name: pull, match: {methods: [GET], path: /image}, require: [{resource: images}], scopes: [pull]}
- {name: push, match: {methods: [POST, PUT], path: /image}, require: [{resource: images}], scopes: [pull, push]}
- {name: any, match: {path: /any}, require: [{resource: images}]}
- {name: trial, match: {path: /trial}, require: [{resource: images}], scopes: [push], dryRun: true}
- {preset: mcp, scopes: [tools]}
`

func scopedFlags(t *testing.T) []string {
	policy := testkit.ClusterRole("all", `{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}`) + testkit.Bind("alice", "all", "")
	return []string{"--policy=" + testkit.File(t, "rbac.yaml", policy), "--routes=" + testkit.File(t, "routes.yaml", scopedRoutes)}
}

func TestARouteNeedsItsScopes(t *testing.T) {
	t.Parallel()
	issuer, flags := testkit.StartIssuer(t), scopedFlags(t)
	s := testkit.Start(t, append(flags, issuersFlag(t, issuer), "--whole-bodies", "--resource-metadata-url=https://a/m",
		"--token-auth-file="+testkit.File(t, "tokens.csv", "root-token,root,1,system:masters\n"))...)
	const bearer, lacks = `Bearer resource_metadata="https://a/m", `, `error="insufficient_scope", `
	with := func(claims testkit.Claims) string { return testkit.Bearer(issuer.Token(claims)) }
	pull := with(testkit.Claims{"scope": "openid  pull"})
	for _, c := range []struct {
		request   string
		headers   []string
		status    int
		challenge string
	}{
		{"GET /image", []string{pull}, 200, ""},
		{"PUT /image", []string{with(testkit.Claims{"scp": []string{"push", "pull"}})}, 200, ""},
		{"GET /any", []string{with(testkit.Claims{"scope": 7})}, 200, ""},
		{"GET /trial", []string{pull}, 200, ""},
		{"PUT /image", []string{pull}, 403, bearer + lacks + `scope="pull push"`},
		{"GET /image", []string{pull, "x-http-method-override: PUT"}, 403, bearer + lacks + `scope="pull push"`},
		{"GET /image", []string{with(testkit.Claims{"scope": "Pull pull:all pull,push", "scp": "pull"})}, 403, bearer + lacks + `scope="pull"`},
		{"GET /image", []string{testkit.Bearer("root-token")}, 403, bearer + lacks + `scope="pull"`},
		{"GET /image", []string{with(testkit.Claims{"sub": "bob"})}, 403, ""},
		{"GET /image", nil, 401, bearer + `scope="pull"`},
		{"GET /image", []string{testkit.Bearer("unknown")}, 401, bearer + `error="invalid_token", scope="pull"`},
		{"POST /mcp", []string{pull, "content-type: application/json"}, 403, bearer + lacks + `scope="tools"`},
		{"POST /mcp", []string{"content-type: application/json"}, 401, bearer + `scope="tools"`},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		request := testkit.Request(method, path, c.headers...)
		if path == "/mcp" {
			request.Attributes.Request.Http.RawBody = []byte(`{"id": 1, "method": "ping"}`)
		}
		if answer := s.Send(request); answer.Status != c.status || answer.Headers["www-authenticate"] != c.challenge {
			t.Errorf("%s with %.30q: got %d %q, want %d %q", c.request, c.headers, answer.Status, answer.Headers["www-authenticate"], c.status, c.challenge)
		}
	}

	refused := s.Logged(s.Send(testkit.Request("PUT", "/image", pull)))
	if refused.Cause != "InsufficientScope" || fmt.Sprint(refused.Scopes) != "[openid pull]" {
		t.Errorf("the log has %+v", refused)
	}
	log := testkit.File(t, "decisions.jsonl", s.Stdout.String())
	tests := testkit.File(t, "tests.yaml", `{apiVersion: kube-extauthz.github.io/v1, kind: PolicyTest, tests: [
  {as: alice, scopes: [pull], request: GET /image, expect: allow}, {as: alice, scopes: [pull], request: PUT /image, expect: deny}]}`)
	for command, want := range map[string]string{
		"replay " + log: "0 now refused", "explain --log " + log + " --id " + refused.ID: "lacks the scope push",
		"explain GET /image --as alice --as-scope pull": "allowed", "test " + tests: "2 passed",
	} {
		if stdout, stderr, _ := testkit.Run(t, append(strings.Fields(command), flags...)...); !strings.Contains(stdout, want) {
			t.Errorf("%s: want %q in %s%s", command, want, stdout, stderr)
		}
	}
}

func TestOpaqueTokensAreIntrospected(t *testing.T) {
	t.Parallel()
	issuer, client := testkit.StartIssuer(t), testkit.File(t, "client", "\ufeff# ours\r\n\r\n"+testkit.Client+"\r\n")
	s := testkit.Start(t, append(scopedFlags(t), issuersFlag(t, issuer), "--token-introspection="+issuer.URL+"="+client, "--token-headers=x-api-key")...)
	issue := func(token string, changes testkit.Claims) string {
		claims := testkit.NewClaims(issuer.URL, changes)
		if _, said := changes["active"]; !said {
			claims["active"] = true
		}
		issuer.Opaque.Store(token, claims)
		return token
	}
	status := func(token string) int { return s.Status("GET", "/any", testkit.Bearer(token)) }
	for i, c := range []struct {
		changes testkit.Claims
		want    int
	}{
		{testkit.Claims{"token_type": "Bearer"}, 200}, {testkit.Claims{"iss": nil, "exp": nil, "aud": []string{"other", testkit.Audience}}, 200},
		{testkit.Claims{"active": false}, 401}, {testkit.Claims{"aud": "other"}, 401}, {testkit.Claims{"aud": nil}, 401},
		{testkit.Claims{"iss": "https://other"}, 401}, {testkit.Claims{"exp": 1}, 401}, {testkit.Claims{"exp": 0}, 401}, {testkit.Claims{"exp": "soon"}, 401},
		{testkit.Claims{"nbf": time.Now().Unix() + 3600}, 401}, {testkit.Claims{"sub": nil}, 401}, {testkit.Claims{"groups": "system:masters"}, 401},
		{testkit.Claims{"token_use": "refresh_token"}, 401}, {testkit.Claims{"token_type": "DPoP"}, 401},
		{testkit.Claims{"token_type": "Bearer", "cnf": testkit.Claims{"x5t#S256": "a"}}, 401},
		{testkit.Claims{"active": "true"}, 503}, {testkit.Claims{"active": nil}, 503},
	} {
		if got := status(issue(fmt.Sprint("opaque+/.", i), c.changes)); got != c.want {
			t.Errorf("%v: got %d, want %d", c.changes, got, c.want)
		}
	}
	puller := testkit.Bearer(issue("opaque-puller", testkit.Claims{"scope": "pull"}))
	if s.Status("GET", "/image", puller) != http.StatusOK || s.Status("PUT", "/image", puller) != http.StatusForbidden {
		t.Error("an opaque token's scopes do not count")
	}

	foreign := testkit.NewSigningKey("", "ES256").Sign(testkit.NewClaims("https://other", nil))
	for _, token := range []string{issuer.Token(nil), foreign, foreign[:strings.LastIndex(foreign, ".")], foreign + ".a.b", "kxa_unknown",
		`"kxa_quoted"`, "Bearer kxa_prefixed", "Bearer%20" + foreign + ".a.b"} {
		s.Status("GET", "/any", "x-api-key: "+token)
		if _, asked := issuer.Asked.Load(token); asked {
			t.Errorf("the issuer was sent %s", token)
		}
	}

	testkit.Eventually(t, "the keys have been found", func() bool { return status(issuer.Token(nil)) == http.StatusOK })
	for _, c := range []struct{ failure, discoveries int }{{http.StatusBadRequest, 0}, {http.StatusNotFound, 1}} {
		before, strange := issuer.Discoveries.Load(), fmt.Sprint("opaque-strange-", c.failure)
		issuer.Opaque.Store(strange, c.failure)
		failed, next := status(strange), status(issue(strange+"-next", nil))
		if got := int(issuer.Discoveries.Load() - before); failed != http.StatusServiceUnavailable || next != http.StatusOK || got != c.discoveries {
			t.Errorf("the issuer's %d gave %d, and the next token %d after %d discoveries", c.failure, failed, next, got)
		}
	}

	before := issuer.Introspections.Load()
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() { status("opaque-unknown") })
	}
	if all.Wait(); issuer.Introspections.Load() != before+1 {
		t.Errorf("one token took %d calls", issuer.Introspections.Load()-before)
	}
	brief := issue("opaque-brief", testkit.Claims{"exp": time.Now().Unix() + 4})
	if status(brief) != http.StatusOK {
		t.Error("a token with seconds left is refused")
	}
	issuer.Down.Store(true)
	if status("opaque-puller") != http.StatusOK || status("opaque-new") != http.StatusServiceUnavailable {
		t.Error("an outage must refuse new tokens with 503, and no others")
	}
	testkit.Eventually(t, "the cached token expires", func() bool { return status(brief) != http.StatusOK })
	issuer.Down.Store(false)

	testkit.Write(t, client, "the gateway:wrong")
	testkit.Eventually(t, "the new secret is used", func() bool { return status("opaque-puller") == http.StatusServiceUnavailable })
	s.WaitForMetric(`token_cache_entries cache="introspection"`, 0)
	if logs := s.Stdout.String() + s.Stderr.String(); strings.Contains(logs, "opaque-") || strings.Contains(logs, "s3") && strings.Contains(logs, "cr+t") {
		t.Errorf("a secret is in a log: %s", logs)
	}
}

func TestIntrospectionThatCouldLeakOrCannotWorkDoesNotStart(t *testing.T) {
	t.Parallel()
	issuer := testkit.StartIssuer(t)
	reviews, _, _ := startTokenReviews(t)
	config, flag := issuersFlag(t, issuer), func(text string) string {
		return "--token-introspection=" + issuer.URL + "=" + testkit.File(t, "client", text)
	}
	for _, c := range []struct {
		want  string
		flags []string
	}{
		{"can be given once", []string{config, flag("a:b"), flag("a:b")}}, {"can be given once", []string{config, flag("a:b"), reviews}},
		{"needs --authentication-config", []string{flag("a:b")}}, {"expected ISSUER=FILE", []string{config, "--token-introspection=a"}},
		{"client:1:1: expected one line", []string{config, flag("hunter2")}}, {"client:3:1: expected one line", []string{config, flag("a:b\n\na:hunter2")}},
		{"there is no issuer", []string{config, "--strict", "--token-introspection=https://other=" + testkit.File(t, "client", "a:b")}},
	} {
		stdout, stderr, code := testkit.Run(t, append(c.flags, "lint", "--authorization-mode=AlwaysAllow")...)
		if code == 0 || !strings.Contains(stdout+stderr, c.want) || strings.Contains(stdout+stderr, "hunter2") {
			t.Errorf("want %q, got %d: %s%s", c.want, code, stdout, stderr)
		}
	}
}
