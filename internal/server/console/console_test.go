package console_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/server/console"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/explain"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/matrix"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const devPods, prodPods = "/api/v1/namespaces/dev/pods", "/api/v1/namespaces/prod/pods"

// server is the program with its console, where reader may view the namespace dev.
type server struct {
	*testkit.Server
	t           *testing.T
	url, policy string
}

func start(t *testing.T, args ...string) *server {
	policy := testkit.File(t, "rbac.yaml", testkit.Bind("reader", "view", "dev"))
	s := serve(t, append([]string{"--policy=" + policy}, args...)...)
	s.policy = policy
	return s
}

// serve is start without a policy.
func serve(t *testing.T, args ...string) *server {
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--console-addr=") }) {
		args = append(args, "--console-addr=127.0.0.1:0")
	}
	s := testkit.Start(t, append([]string{"--decision-log=off", "--client-address-peer"}, args...)...)
	return &server{Server: s, t: t, url: "http://" + s.Address("--console-addr")}
}

type response struct {
	status int
	header http.Header
	body   string
}

func (s *server) send(method, path, body string, headers ...string) response {
	s.t.Helper()
	request := testkit.Must(http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	answer, err := http.DefaultClient.Do(request)
	testkit.Check(s.t, err)
	defer func() { _ = answer.Body.Close() }()
	return response{answer.StatusCode, answer.Header, string(testkit.Must(io.ReadAll(answer.Body)))}
}

// ask is a POST if it has a question.
func ask[T any](s *server, path, question string) (answer T) {
	s.t.Helper()
	method := http.MethodGet
	if question != "" {
		method = http.MethodPost
	}
	r := s.send(method, path, question)
	if err := json.Unmarshal([]byte(r.body), &answer); err != nil {
		s.t.Fatalf("%s: %d %s", path, r.status, r.body)
	}
	return answer
}

type decisions struct {
	Count   int
	Entries []struct{ Line json.RawMessage }
}

func TestOtherSitesAndHostNamesAreRefusedEverywhere(t *testing.T) {
	s := start(t)
	for _, endpoint := range []string{"GET /", "GET /main.js", "GET /api/status", "GET /api/decisions", "POST /api/matrix", "GET /debug/pprof/", "GET /debug/pprof/heap"} {
		method, path, _ := strings.Cut(endpoint, " ")
		for header, want := range map[string]int{
			"Host: localhost:1":           200,
			"Host: [::1]:9193":            200,
			"Origin: " + s.url:            200,
			"Sec-Fetch-Site: none":        200,
			"Sec-Fetch-Site: same-origin": 200,
			"Host: rebound.example":       403,
			"Host: localhost.example":     403,
			"Host: 127.0.0.1.example:80":  403,
			"Host: 0.0.0.0:9193":          403,
			"Origin: http://127.0.0.1:1":  403,
			"Origin: null":                403,
			"Sec-Fetch-Site: same-site":   403,
			"Sec-Fetch-Site: cross-site":  403,
		} {
			r := s.send(method, path, "{}", header)
			if policy := r.header.Get("Content-Security-Policy"); r.status != want || !strings.Contains(policy, "default-src 'none'") ||
				!strings.Contains(policy, "frame-ancestors 'none'") || r.header.Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s with %s: got %d, want %d; headers %v", endpoint, header, r.status, want, r.header)
			}
		}
	}
}

func TestALinkFromAnotherSiteOpensOnlyThePage(t *testing.T) {
	s := start(t)
	for request, want := range map[string]int{
		"GET / navigate document": 200, "GET / navigate iframe": 403, "GET / no-cors script": 403, "POST / navigate document": 403,
		"GET /api/status navigate document": 403, "GET /api/decisions navigate document": 403, "GET /debug/pprof/heap navigate document": 403,
	} {
		parts := strings.Fields(request)
		if r := s.send(parts[0], parts[1], "", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: "+parts[2], "Sec-Fetch-Dest: "+parts[3]); r.status != want {
			t.Errorf("%s: got %d, want %d", request, r.status, want)
		}
	}
}

func TestBadQuestionsAreRefused(t *testing.T) {
	s := start(t)
	for _, c := range []struct {
		method, path, body, contentType string
		want                            int
	}{
		{"POST", "/api/matrix", "{}", "text/plain", 415},
		{"POST", "/api/matrix", "{", "application/json", 400},
		{"POST", "/api/matrix", `{"subject": "` + strings.Repeat("x", 300<<10) + `"}`, "application/json", 400},
		{"POST", "/api/try", `{"method": "GET", "target": "/"}`, "application/json", 400},
		{"POST", "/api/try", `{"user": "reader"}`, "application/json", 400},
		{"POST", "/api/who-can", `{"resource": "pods"}`, "application/json", 400},
		{"POST", "/api/who-can", `{"verb": "get"}`, "application/json", 400},
		{"POST", "/api/where-can", `{"verb": "get", "resource": "/healthz", "user": "reader"}`, "application/json", 400},
		{"POST", "/api/holdings", "{}", "application/json", 400},
		{"POST", "/api/explain", "{}", "application/json", 400},
		{"GET", "/api/decisions?after=x", "", "application/json", 400},
		{"PUT", "/api/status", "{}", "application/json", 405},
	} {
		if r := s.send(c.method, c.path, c.body, "Content-Type: "+c.contentType); r.status != c.want {
			t.Errorf("%s %s %.40s: got %d %s, want %d", c.method, c.path, c.body, r.status, r.body, c.want)
		}
	}
}

func TestTheConsoleStaysLocal(t *testing.T) {
	policy := "--policy=" + testkit.File(t, "rbac.yaml", testkit.Bind("reader", "view", "dev"))
	_, stderr, code := testkit.Run(t, "serve", policy, "--grpc-addr=", "--admin-addr=", "--console-addr=0.0.0.0:0")
	if code != 2 || !strings.Contains(stderr, "use a loopback address") {
		t.Errorf("exited with %d: %s", code, stderr)
	}
	s := start(t, "--admin-addr=127.0.0.1:0")
	s.url = "http://" + s.Address("--admin-addr")
	if r := s.send("GET", "/debug/pprof/", ""); r.status != http.StatusNotFound {
		t.Errorf("the admin listener answers pprof with %d", r.status)
	}
}

func TestRecentDecisionsAreExplainedAndHoldNoCredential(t *testing.T) {
	s := start(t, "--token-auth-file="+testkit.File(t, "tokens.csv", "good-secret,reader,1\n"))
	s.Status("GET", devPods+"?access_token=query-secret", "authorization: Bearer good-secret", "cookie: cookie-secret")
	s.Status("GET", prodPods, "authorization: Bearer good-secret")
	s.Status("GET", devPods, "authorization: Bearer bad-secret")
	var recent decisions
	testkit.Eventually(t, "three decisions are shown", func() bool {
		recent = ask[decisions](s, "/api/decisions", "")
		return len(recent.Entries) == 3
	})
	var explained []explain.Explanation
	for i, want := range []int{200, 403, 401} {
		line := string(recent.Entries[i].Line)
		explained = append(explained, ask[explain.Explanation](s, "/api/explain", line))
		if strings.Contains(line, "secret") || explained[i].Status != want {
			t.Errorf("%s is explained as %d, want %d and no credential", line, explained[i].Status, want)
		}
	}
	if refusal := explained[1]; len(refusal.Checks[0].NearMisses) == 0 || !strings.Contains(refusal.Grant, "kind: RoleBinding") {
		t.Errorf("want a near miss and a grant, got %+v", refusal)
	}

	for target, want := range map[string]int{devPods: 200, prodPods: 403, "/a/../b": 400} {
		if e := ask[explain.Explanation](s, "/api/try", fmt.Sprintf(`{"user": "reader", "method": "GET", "target": %q}`, target)); e.Status != want {
			t.Errorf("trying %s: got %d, want %d", target, e.Status, want)
		}
	}
	s.Status("GET", "/last")
	testkit.Eventually(t, "a fourth decision is shown", func() bool {
		recent = ask[decisions](s, "/api/decisions?after=3", "")
		return len(recent.Entries) > 0
	})
	if recent.Count != 4 || !strings.Contains(string(recent.Entries[0].Line), "/last") {
		t.Errorf("the console's own questions count as decisions: %s", recent.Entries[0].Line)
	}
}

func TestStatusFollowsReloads(t *testing.T) {
	type problems struct{ Lines []string }
	type status struct {
		Revision      string
		Warnings      problems
		ReloadFailure struct {
			Errors problems
			Mended bool
		}
	}
	s := start(t)
	first := ask[status](s, "/api/status", "")
	var now status
	testkit.Write(t, s.policy, testkit.ClusterRole("broken", "{verb: [get]}"))
	testkit.Eventually(t, "the failure is shown", func() bool {
		now = ask[status](s, "/api/status", "")
		return len(now.ReloadFailure.Errors.Lines) > 0
	})
	if now.Revision != first.Revision || now.ReloadFailure.Mended || !strings.Contains(now.ReloadFailure.Errors.Lines[0], filepath.Base(s.policy)+":5:") {
		t.Errorf("after a bad edit: %+v", now)
	}
	testkit.Write(t, s.policy, testkit.Bind("reader", "missing", "dev"))
	testkit.Eventually(t, "the failure is mended", func() bool {
		now = ask[status](s, "/api/status", "")
		return now.ReloadFailure.Mended
	})
	if now.Revision == first.Revision || len(now.Warnings.Lines) != 1 {
		t.Errorf("after a good edit with one warning: %+v", now)
	}
}

func TestWhileAReloadFailsOnlyWhatBothPoliciesAllowIsShown(t *testing.T) {
	tokens := testkit.File(t, "tokens.csv", "r,reader,1\n")
	s := start(t, "--token-auth-file="+tokens)
	try := func(user string) explain.Explanation {
		return ask[explain.Explanation](s, "/api/try", fmt.Sprintf(`{"user": %q, "method": "GET", "target": %q}`, user, devPods))
	}
	stays := testkit.Bind("stays", "view", "dev")
	testkit.Write(t, s.policy, stays+testkit.Bind("reader", "view", "dev"))
	testkit.Eventually(t, "the second user is bound", func() bool { return try("stays").Allowed })
	testkit.Write(t, tokens, "r;reader")
	testkit.Write(t, s.policy, stays)
	testkit.Eventually(t, "the binding is gone", func() bool { return !try("reader").Allowed })

	check := try("reader").Checks[0]
	if last := check.Engines[len(check.Engines)-1]; check.Allowed || check.Rule != nil || last.Engine != "FailedReload" {
		t.Errorf("the refusal is explained as %+v", check)
	}
	if check := try("stays").Checks[0]; !check.Allowed || check.Rule == nil {
		t.Errorf("what both allow is explained as %+v", check)
	}
	for user, want := range map[string]bool{"reader": false, "stays": true} {
		m := ask[matrix.Matrix](s, "/api/matrix", fmt.Sprintf(`{"namespace": "dev", "subject": %q}`, user))
		if got := slices.ContainsFunc(slices.Concat(m.Rows[0].Cells...), func(c matrix.Cell) bool { return c.Access != "" }); got != want || len(m.Incomplete) != 1 {
			t.Errorf("%s has access: %t, with the notes %q", user, got, m.Incomplete)
		}
	}
}

func TestAFailureShowsUntilItsOwnFilesLoad(t *testing.T) {
	c := console.New()
	c.SetSnapshot(new(snapshot.Built), nil, nil)
	c.SetReloaded("tls", problem.List{{Message: "no key"}})
	c.SetReloaded("policy", problem.List{{Message: "held up"}})
	c.SetReloaded("policy", nil)
	answer := httptest.NewRecorder()
	c.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://localhost/api/status", nil))
	if got := answer.Body.String(); !strings.Contains(got, `"files":"tls"`) || !strings.Contains(got, `"mended":false`) {
		t.Errorf("got %s", got)
	}
}

func TestATrialTakesABody(t *testing.T) {
	s := start(t, "--routes="+testkit.File(t, "routes.yaml", `
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes: [{name: rpc, match: {path: /rpc}, require: [{verb: list, resource: pods, namespace: "{body.team}"}]}]
`))
	for body, want := range map[string]int{`{"team": "dev"}`: 200, `{"team": "prod"}`: 403, `{"team": "dev", "TEAM": "prod"}`: 400, "": 400} {
		trial := fmt.Sprintf(`{"user": "reader", "method": "POST", "target": "/rpc", "body": %q,
			"headers": [{"name": "content-type", "value": "application/json"}]}`, body)
		if e := ask[explain.Explanation](s, "/api/try", trial); e.Status != want {
			t.Errorf("trying %s: got %d, want %d", body, e.Status, want)
		}
	}
}

func TestATrialTakesScopes(t *testing.T) {
	s := serveScopedPods(t)
	for scopes, want := range map[string]int{`["pull", "push"]`: 200, `["pull"]`: 403, `["pull push"]`: 403, "null": 403} {
		e := ask[explain.Explanation](s, "/api/try", `{"user": "reader", "method": "GET", "target": "/pods", "scopes": `+scopes+"}")
		if e.Status != want || strings.Join(e.Scopes, " ") != "pull push" || strings.Contains(e.Reason, "lacks the scope") != (want == 403) || e.Grant != "" {
			t.Errorf("with %s: got %+v", scopes, e)
		}
	}
}

func serveScopedPods(t *testing.T) *server {
	return start(t, "--routes="+testkit.File(t, "routes.yaml", `
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes: [{name: pods, match: {path: /pods}, scopes: [pull, push], require: [{verb: list, resource: pods, namespace: dev}]}]
`))
}
