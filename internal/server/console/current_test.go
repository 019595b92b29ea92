package console_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/explain"
)

// setup is all that a server reads. Without routes it has no route map.
type setup struct {
	policy world.Policy
	routes string
	// tokens stand for users, each as a line of the token file has it after the token.
	tokens    [4]string
	anonymous bool
}

func randomSetup(d world.Dice, withRoutes bool) (s setup) {
	s.anonymous = d.IntN(3) > 0
	s.policy = d.WithGrants(d.Policy(), true)
	s.policy.Manifests = append(s.policy.Manifests, testkit.Bind("u", "edit", d.One("n1 n2")), testkit.Bind("stranger", "view", d.One("n1 teams")),
		testkit.ClusterRole("narrow", "{apiGroups: [''], resources: [pods], verbs: [watch]}, {apiGroups: [''], resources: [pods], resourceNames: [x], verbs: [list]}"),
		testkit.Bind("stranger", "narrow", ""))
	for i := range s.tokens {
		s.tokens[i] = d.One("u u stranger") + ",1" + d.One(`- ,g ,h ,"g,h"`)
	}
	for withRoutes && s.routes == "" {
		more := []string{
			`- {name: query, match: {path: /search}, require: [{resource: pods, namespace: "{query.` + d.One("ns team") + `}"}]}`,
			`- {name: header, match: {path: /search, headers: {x-kind: ` + d.One("a b") + `}}, public: true}`,
			`- {name: preflight, match: {path: "/{all...}", preflight: true}, public: true}`,
			`- {name: core, match: {path: "/api/{rest...}"}, kubernetes: {selectors: ` + d.One("true false") + `}}`,
			`- {name: core, match: {path: "/api/{rest...}"}, require: [{verb: list, resource: pods, namespace: n1}]}`,
		}
		d.Shuffle(len(more), func(i, j int) { more[i], more[j] = more[j], more[i] })
		text := world.RouteMap(append(more[:3], d.Route("r0"), d.Route("r1"), d.Route("r2")))
		if loads(text) {
			s.routes = text
		}
	}
	return s
}

func loads(routeMap string) bool {
	var problems problem.List
	routes.Parse("routes.yaml", []byte(routeMap), &problems)
	return len(problems.Errors()) == 0
}

// write saves the setup, and returns the flags that serve it.
func (s setup) write(t *testing.T, dir string) []string {
	var tokens strings.Builder
	for i, user := range s.tokens {
		if user != "" {
			fmt.Fprintf(&tokens, "t%d,%s\n", i, user)
		}
	}
	flags := testkit.TrustHeaders("--authorization-mode=RBAC", "--token-auth-file="+testkit.Write(t, filepath.Join(dir, "tokens.csv"), tokens.String()),
		"--policy="+testkit.Write(t, filepath.Join(dir, "policy.yaml"), strings.Join(s.policy.Manifests, "\n---\n")))
	flags = append(flags, fmt.Sprint("--anonymous-auth=", s.anonymous))
	if s.routes != "" {
		flags = append(flags, "--routes="+testkit.Write(t, filepath.Join(dir, "routes.yaml"), s.routes))
	}
	return flags
}

type call struct {
	method, host, target, token string
	headers                     []string
}

func randomCall(d world.Dice) (c call) {
	switch d.IntN(5) {
	case 0, 1:
		c.method, c.host, c.target = d.RoutedRequest()
	case 2:
		c.method, c.target = d.Request()
	case 3:
		c.method, c.target = "GET", "/api/v1/namespaces/"+d.One("n1 n2")+"/pods"+d.One("- ?watch=1 ?fieldSelector=metadata.name%3Dx")
	default:
		c.method, c.target = "GET", "/search?ns="+d.One("n1 n2")+d.One("- &team=n1")
		c.headers = []string{d.One("x-kind x-other") + ": " + d.One("a b")}
	}
	if d.IntN(10) == 0 {
		c.method, c.headers = "OPTIONS", []string{"origin: https://a.example", "access-control-request-method: GET"}[:d.IntN(3)]
	}
	c.token = d.One("- t0 t1 t2 t3 t0 t1 t2 t3")
	return c
}

func (c call) send(s *server, identity ...string) testkit.Answer {
	request := testkit.Request(c.method, c.target, slices.Concat(c.headers, identity)...)
	request.Attributes.Request.Http.Host = cmp.Or(c.host, "a.example")
	return s.Send(request)
}

func (c call) sendWithToken(s *server) testkit.Answer {
	if c.token == "" {
		return c.send(s)
	}
	return c.send(s, testkit.Bearer(c.token))
}

// record makes random calls, and returns each with its line in the console.
func record(s *server, d world.Dice) (calls []call, lines []json.RawMessage) {
	for range 150 {
		calls = append(calls, randomCall(d))
		calls[len(calls)-1].sendWithToken(s)
	}
	testkit.Eventually(s.t, "the console has every decision", func() bool { return ask[decisions](s, "/api/decisions", "").Count == len(calls) })
	for _, entry := range ask[decisions](s, "/api/decisions", "").Entries {
		lines = append(lines, entry.Line)
	}
	return calls, lines
}

// failReload changes the policy and the routes beside a broken token file, and waits until the server has read them all.
func failReload(s *server, dir string, next setup) {
	next.tokens[0] = `"`
	next.policy.Manifests = append(next.policy.Manifests, "{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: last}, "+
		"spec: {subjects: [{kind: User, name: sentinel}], rules: [{nonResourceURLs: ['*'], verbs: ['*']}]}}")
	testkit.Write(s.t, filepath.Join(dir, "tokens.csv"), next.tokens[0])
	if next.routes != "" {
		testkit.Write(s.t, filepath.Join(dir, "routes.yaml"), next.routes)
	}
	next.write(s.t, dir)
	testkit.Eventually(s.t, "the newer files apply", func() bool {
		return strings.Contains(s.send("POST", "/api/holdings", `{"user": "sentinel"}`).body, "DenyRule last")
	})
}

func TestTheCurrentAnswerIsThatOfALiveCheck(t *testing.T) {
	t.Parallel()
	seen := map[string]int{}
	for seed := range uint64(16) {
		d, dir := world.NewDice(seed), t.TempDir()
		failing := seed%3 == 0
		old := randomSetup(d, seed%8 != 3)
		next := randomSetup(d, failing && old.routes != "" || !failing && seed%4 != 1)
		next.tokens[1], next.tokens[2] = old.tokens[1], ""
		s := serve(t, old.write(t, dir)...)
		calls, lines := record(s, d)
		if failing {
			failReload(s, dir, next)
		} else {
			s.Stop()
			s = serve(t, next.write(t, dir)...)
		}
		for i, c := range calls {
			e := ask[explain.Explanation](s, "/api/explain", string(lines[i]))
			if e.Recorded.Only || e.Recorded.Partly {
				seen["not decided again"]++
				continue
			}
			// The answer is said to be for the recorded user and groups, whoever the token now stands for.
			var asRecorded []string
			if c.token != "" {
				asRecorded = testkit.As(e.User, e.Groups...)
			}
			said, live := cmp.Or(e.Recorded.StatusNow, e.Status), c.send(s, asRecorded...).Status
			if said != live || c.token == "t1" && c.sendWithToken(s).Status != said {
				t.Fatalf("seed %d: the console says %d for %+v, and the server %d\n%s\nbefore:\n%s\nafter:\n%s", seed, said, c, live, lines[i], old.routes, next.routes)
			}
			seen["decided again"]++
			if was := e.Recorded.Status == http.StatusOK; was != e.Allowed {
				seen[fmt.Sprintf("now allowed: %t, reload failing: %t", e.Allowed, failing)]++
			}
		}
		s.Stop()
	}
	for _, what := range []string{"not decided again", "now allowed: true, reload failing: false", "now allowed: false, reload failing: false", "now allowed: false, reload failing: true"} {
		if seen[what] < 30 {
			t.Errorf("too few were %s: %v", what, seen)
		}
	}
	if seen["decided again"] < 2*seen["not decided again"] {
		t.Errorf("the console gives up too often: %v", seen)
	}
}
