package acceptance_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/explain"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/replay"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/unused"
)

// zenEntity is an AuthZEN subject, action or resource.
type zenEntity struct {
	Type       string `json:"type,omitempty"`
	ID         string `json:"id,omitempty"`
	Name       string `json:"name,omitempty"`
	Properties struct {
		Namespace string   `json:"namespace,omitempty"`
		Host      string   `json:"host,omitempty"`
		Groups    []string `json:"groups,omitempty"`
	} `json:"properties,omitzero"`
}

type zenRequest struct {
	Subject     zenEntity    `json:"subject,omitzero"`
	Action      zenEntity    `json:"action,omitzero"`
	Resource    zenEntity    `json:"resource,omitzero"`
	Evaluations []zenRequest `json:"evaluations,omitempty"`
}

type zenResponse struct {
	Evaluations []struct{ Decision bool }
	Results     []zenEntity
	Context     struct {
		Incomplete bool
		Reasons    []string
	}
}

func zenUser(user attributes.User) (e zenEntity) {
	e.Type, e.ID, e.Properties.Groups = "user", user.Name, user.Groups
	return e
}

func zenCheck(verb, kind, namespace, name string) zenRequest {
	r := zenRequest{Action: zenEntity{Name: verb}, Resource: zenEntity{Type: kind, ID: name}}
	if r.Resource.Properties.Namespace = namespace; name == "" {
		r.Resource.ID = "*"
	}
	return r
}

func zenRoute(method, host, target string) zenRequest {
	r := zenRequest{Action: zenEntity{Name: method}, Resource: zenEntity{Type: "route", ID: target}}
	r.Resource.Properties.Host = host
	return r
}

// zenClient calls as a privileged user, except about a token.
type zenClient struct {
	t *testing.T
	*testkit.Server
	base   string
	caller []string
}

func startAuthZEN(t *testing.T, flags ...string) *zenClient {
	key := testkit.File(t, "identity.key", testkit.NewCA().KeyPEM)
	server := testkit.Start(t, testkit.TrustHeaders(append(flags, reviewFlag, "--client-address-peer",
		"--identity-token-key", key, "--identity-token-issuer=https://authz.example")...)...)
	return &zenClient{t, server, "http://" + server.Address("--review-addr") + "/access/v1/", asMaster}
}

func (z *zenClient) post(path string, asked zenRequest) (status int, body string) {
	z.t.Helper()
	headers := []string{"Content-Type: application/json"}
	if asked.Subject.Type != "identity" {
		headers = append(headers, z.caller...)
	}
	response, body := call(z.t, http.DefaultClient, http.MethodPost, z.base+path, string(testkit.Must(json.Marshal(asked))), headers...)
	return response.StatusCode, body
}

func (z *zenClient) ask(path string, asked zenRequest) (response zenResponse) {
	z.t.Helper()
	if status, body := z.post(path, asked); status != http.StatusOK || json.Unmarshal([]byte(body), &response) != nil {
		z.t.Fatalf("%s: %d %s", path, status, body)
	}
	return response
}

func (z *zenClient) evaluate(subject zenEntity, list []zenRequest) (allowed []bool) {
	z.t.Helper()
	for _, e := range z.ask("evaluations", zenRequest{Subject: subject, Evaluations: list}).Evaluations {
		allowed = append(allowed, e.Decision)
	}
	return allowed
}

// check asks as the gateway does. The address may be empty.
func (z *zenClient) check(address, method, host, target string, headers ...string) testkit.Answer {
	request := testkit.Request(method, target, headers...)
	request.Attributes.Request.Http.Host = host
	request.Attributes.Source.Address = &corev3.Address{Address: &corev3.Address_SocketAddress{SocketAddress: &corev3.SocketAddress{Address: address}}}
	return z.Send(request)
}

func tokenIn(answer testkit.Answer) zenEntity {
	return zenEntity{Type: "identity", ID: answer.Headers["x-remote-identity"]}
}

// everyoneSignsIn lets every user get a token at /token, or at a route that needs the same.
const everyoneSignsIn = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: token}, rules: [
  {nonResourceURLs: [/token], verbs: [post]}, {apiGroups: [token], resources: [tokens], verbs: [create]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: token}, roleRef: {kind: ClusterRole, name: token},
  subjects: [{kind: Group, name: system:authenticated}]}`

// startWorld has a team for odd seeds. For a third of them, a file of the team or the platform is broken, and another has newer grants and deny rules.
func startWorld(t *testing.T, seed uint64, d world.Dice, more ...string) (*zenClient, string) {
	random := func() world.Policy {
		policy := randomPolicy(d, seed%4 != 0)
		if policy.Manifests = append(policy.Manifests, everyoneSignsIn); seed%2 == 1 {
			policy = d.WithTeam(policy)
		}
		return policy
	}
	policy := random()
	dir, flags := tree(t, policy)
	spare := testkit.File(t, "spare.yaml", testkit.ClusterRole("spare", ""))
	z := startAuthZEN(t, slices.Concat(flags, more, []string{"--policy", spare})...)
	if seed%3 != 2 {
		return z, policy.String()
	}
	newer, other := policy, random()
	newer.Manifests = slices.Clone(policy.Manifests)
	for i := 4; i < world.Objects+world.Grants; i += 2 {
		newer.Manifests[i] = other.Manifests[i]
	}
	// The marker's deny rule shows when the newer file applies.
	newer.Manifests = append(newer.Manifests, "{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: marker}, spec: {namespaces: [n1], "+
		"subjects: [{kind: User, name: marker}], rules: [{apiGroups: [token], resources: [tokens], verbs: [create]}]}}")
	newerDir, _ := tree(t, newer)
	file, failing := world.File, policyFailing
	if policy.TeamOwns != "" {
		file, spare, failing = filepath.Join(world.TeamsDir, "t", file), filepath.Join(dir, world.TeamsDir, "t", "spare.yaml"), `team_held team="t"`
	}
	testkit.Write(t, spare, "kind: Role")
	z.WaitForMetric(failing, 1)
	testkit.Write(t, filepath.Join(dir, file), read(t, filepath.Join(newerDir, file)))
	testkit.Eventually(t, "the newer file applies", func() bool {
		return !z.evaluate(zenEntity{Type: "user", ID: "marker"}, []zenRequest{zenCheck("create", "tokens.token", "n1", "")})[0]
	})
	return z, fmt.Sprintf("%s\n\nand in newer files:\n%s", policy, newer)
}

// someSubject returns a user as a token from some address, or else by name and from none.
func (z *zenClient) someSubject(d world.Dice) (user attributes.User, address string, subject zenEntity) {
	users := append(world.Users(), world.Nodes()...)
	user, address = users[d.IntN(len(users))], world.Addresses()[d.IntN(len(world.Addresses()))]
	if subject = tokenIn(z.check(address, "POST", "a.example", "/token", testkit.As(user.Name, user.Groups...)...)); subject.ID == "" || d.IntN(4) == 0 {
		return user, "", zenUser(user)
	}
	return user, address, subject
}

func TestAnEvaluationIsWhatTheGatewayEnforces(t *testing.T) {
	t.Parallel()
	counts := map[string]int{}
	for seed := range uint64(12) {
		d, routed := world.NewDice(seed), seed >= 6
		var flags []string
		if routed {
			flags = []string{"--routes", testkit.File(t, "routes.yaml", read(t, checkedRoutes(t, d))+
				"- {name: open, match: {hosts: [a.example], path: '/r4/n1/{id}'}, public: true}\n"+
				"- {name: token, match: {path: /token}, require: [{verb: create, apiGroup: token, resource: tokens}]}\n")}
		}
		z, policy := startWorld(t, seed, d, flags...)
		for range 12 {
			user, address, subject := z.someSubject(d)
			var list []zenRequest
			var want []bool
			for range 20 {
				method, target := d.Request()
				host := "a.example"
				if routed {
					host, target = d.One("a.example b.example"), fmt.Sprintf("/r%d/%s/%s", d.IntN(5), d.One("n1 n2"), d.One("x z"))
				}
				passes := z.check(address, method, host, target, testkit.As(user.Name, user.Groups...)...).Status == http.StatusOK
				list, want = append(list, zenRoute(method, host, target)), append(want, passes)
				if a := testkit.Must(attributes.Parse(method, target)); a.ResourceRequest && !routed {
					list, want = append(list, zenCheck(a.Verb, access.ResourceName(a.APIGroup, a.Resource, a.Subresource), a.Namespace, a.Name)), append(want, passes)
				}
				counts[fmt.Sprint(subject.Type, routed, passes)]++
			}
			got := z.evaluate(subject, list)
			for i := range want {
				if got[i] != want[i] {
					t.Fatalf("seed %d: %v from %q as a %s: %+v is %t, unlike at the gateway\n%s", seed, user, address, subject.Type, list[i], got[i], policy)
				}
			}
		}
		z.Stop()
	}
	for kind, count := range counts {
		if len(counts) != 8 || count < 20 {
			t.Fatalf("too one-sided for %s: %v", kind, counts)
		}
	}
}

func TestASearchListsWhatEvaluationAllows(t *testing.T) {
	t.Parallel()
	counts := map[string]int{}
	for seed := range uint64(12) {
		d := world.NewDice(seed)
		z, policy := startWorld(t, seed, d)
		// hold compares a search with the evaluation of all that it could stand for.
		hold := func(kind string, search zenRequest, all []zenRequest, standsFor func(result zenEntity, one zenRequest) bool) {
			found := z.ask("search/"+kind, search)
			for i, allowed := range z.evaluate(search.Subject, all) {
				listed := slices.ContainsFunc(found.Results, func(result zenEntity) bool { return standsFor(result, all[i]) })
				if listed && !allowed || allowed && !listed && !found.Context.Incomplete {
					t.Fatalf("seed %d: %+v is allowed: %t, but the search %+v gives %+v\n%s", seed, all[i], allowed, search, found, policy)
				}
			}
			if len(found.Results) > 0 {
				counts[fmt.Sprint(kind, found.Context.Incomplete)]++
			}
		}
		for range 30 {
			_, _, subject := z.someSubject(d)
			verb, kind := d.One("get get list delete"), d.One("pods pods jobs jobs.apps pods/log secrets")
			search := zenCheck(verb, kind, d.One("- - n1 n2"), d.One("- x x xz"))
			search.Subject = subject
			within, name := search.Resource.Properties.Namespace, search.Resource.ID

			var objects, verbs, users []zenRequest
			for _, namespace := range []string{"", "n1", "n2", "n3", "m", "z"} {
				for _, name := range []string{"", "x", "xz", "z"} {
					if within == "" || within == namespace {
						objects = append(objects, zenCheck(verb, kind, namespace, name))
					}
				}
			}
			hold("resource", search, objects, func(result zenEntity, one zenRequest) bool {
				return slices.Contains([]string{"*", one.Resource.ID}, result.ID) && slices.Contains([]string{"", one.Resource.Properties.Namespace}, result.Properties.Namespace)
			})

			for _, verb := range append(access.ResourceVerbs(), "z") {
				verbs = append(verbs, zenCheck(verb, kind, within, name))
			}
			hold("action", search, verbs, func(result zenEntity, one zenRequest) bool { return result.Name == one.Action.Name })

			search.Subject = zenEntity{Type: "user"}
			for _, user := range []string{"u", "stranger", "system:serviceaccount:n1:s", attributes.Anonymous} {
				one := search
				one.Subject.ID = user
				users = append(users, one)
			}
			hold("subject", search, users, func(result zenEntity, one zenRequest) bool { return result.ID == one.Subject.ID })
		}
		z.Stop()
	}
	if len(counts) != 6 || counts["resourcefalse"] < 50 {
		t.Errorf("too one-sided: %v", counts)
	}
}

func TestASearchSaysThatAWebhookMayAllowMore(t *testing.T) {
	t.Parallel()
	hook, policy := startWebhook(t, ""), testkit.File(t, "rbac.yaml", testkit.Bind("ann", "view", "dev"))
	// A webhook that is asked first may deny any one object.
	for want, order := range [][]string{{hook.authorizer("hook", "Deny", ""), "{type: RBAC, name: rbac}"}, {"{type: RBAC, name: rbac}", hook.authorizer("hook", "Deny", "")}} {
		z := startAuthZEN(t, "--policy", policy, "--authorization-config", testkit.File(t, "config.yaml", authorizationConfig(order...)))
		search := zenCheck("get", "pods", "", "")
		search.Subject = zenUser(attributes.User{Name: "ann"})
		if found := z.ask("search/resource", search); len(found.Results) != want || !slices.Equal(found.Context.Reasons, []string{"webhook"}) {
			t.Errorf("with %s first: %+v", order[0], found)
		}
	}
}

func TestATokenSpeaksOnlyForItsTeamAndNotForAnImpersonator(t *testing.T) {
	t.Parallel()
	teams := t.TempDir()
	testkit.Write(t, filepath.Join(teams, "pay", "routes.yaml"), world.RouteMap([]string{
		"- {name: pods, match: {hosts: [pay.example], path: /pods}, require: [{verb: list, resource: pods, namespace: pay}]}",
		"- {name: scoped, match: {hosts: [pay.example], path: /scoped}, scopes: [pods], require: [{verb: list, resource: pods, namespace: pay}]}",
	}))
	policy := testkit.Bind("ann", "view", "") + testkit.Team("pay", "namespaces: [pay], hosts: [pay.example], proxyRoutesByHost: true")
	z := startAuthZEN(t, "--policy", testkit.File(t, "policy.yaml", policy), "--teams", teams)
	list := []zenRequest{
		zenCheck("list", "pods", "pay", ""), zenCheck("list", "pods", "dev", ""),
		zenRoute("GET", "pay.example", "/pods"), zenRoute("GET", "pay.example", "/scoped"), zenRoute("GET", "api.example", "/api/v1/pods"),
	}
	teamsToken := tokenIn(z.check("", "GET", "pay.example", "/pods", testkit.As("ann")...))
	if got := z.evaluate(teamsToken, list); !slices.Equal(got, []bool{true, false, true, false, false}) {
		t.Errorf("the team's token gets %v", got)
	}
	platformsToken := tokenIn(z.check("", "GET", "api.example", "/api/v1/pods", testkit.As("ann")...))
	if got := z.evaluate(platformsToken, list); !slices.Equal(got, []bool{true, true, true, false, true}) {
		t.Errorf("the platform's token gets %v", got)
	}
	actedToken := tokenIn(z.check("", "GET", "api.example", "/api/v1/pods", append(testkit.As("root", "system:masters"), "impersonate-user: ann")...))
	if status, body := z.post("evaluations", zenRequest{Subject: actedToken, Evaluations: list}); status != http.StatusForbidden {
		t.Errorf("an impersonator's token gets %d %s", status, body)
	}
	forged := teamsToken
	forged.ID = forged.ID[:strings.LastIndex(forged.ID, ".")] + platformsToken.ID[strings.LastIndex(platformsToken.ID, "."):]
	if status, body := z.post("evaluations", zenRequest{Subject: forged, Evaluations: list}); status != http.StatusUnauthorized {
		t.Errorf("a token with another's signature gets %d %s", status, body)
	}
	z.Stop()
	for _, token := range []zenEntity{teamsToken, platformsToken, actedToken} {
		for part := range strings.SplitSeq(token.ID, ".") {
			if strings.Contains(z.Stdout.String()+z.Stderr.String(), part) {
				t.Error("a part of a token is in a log")
			}
		}
	}
}

func TestTheToolsReadEachEvaluationOfABatch(t *testing.T) {
	t.Parallel()
	const count = 600
	app := testkit.ClusterRole("review", "{apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}") + testkit.Bind("app", "review", "")
	policyWith := func(namespaces ...string) string {
		text := app + testkit.ClusterRole("pods", `{apiGroups: [""], resources: [pods], verbs: [get]}`)
		for _, namespace := range namespaces {
			text += testkit.Bind("ann", "pods", namespace)
		}
		return testkit.File(t, "policy.yaml", text)
	}
	policy, audit := policyWith("n0", "n1", "listed"), filepath.Join(t.TempDir(), "audit.log")
	z := startAuthZEN(t, "--policy", policy, "--audit-log-path", audit, "--routes", testkit.File(t, "routes.yaml", world.RouteMap([]string{"- {name: home, match: {path: /}, public: true}"})))
	z.caller = testkit.As("app")
	search := zenCheck("get", "pods", "", "")
	search.Subject = zenUser(attributes.User{Name: "ann"})
	list := []zenRequest{zenRoute("GET", "", "/nowhere?key=s3cr3t")}
	for i := range count {
		list = append(list, zenCheck("get", "pods", fmt.Sprint("n", i%3), fmt.Sprint("p", i)))
	}
	z.evaluate(search.Subject, list)
	z.ask("search/resource", search)
	if allowed, denied := z.Metric(`decisions_total result="allowed"`), z.Metric(`decisions_total result="denied"`); allowed != 401 || denied != 201 {
		t.Errorf("counted %v allowed and %v denied", allowed, denied)
	}
	z.Stop()

	for _, log := range []string{testkit.File(t, "decisions.log", z.Stdout.String()), audit} {
		text, lines := read(t, log), linesOf(t, log)
		if written := strings.Count(text, "\n"); written > 10 || len(lines) != count+2 || strings.Contains(text, "s3cr3t") {
			t.Fatalf("%s has %d lines with %d decisions", log, written, len(lines))
		}
		if got := decode[replay.Report](t, "replay", log, "--policy", policy); got.Replayed != count || len(got.Changes) > 0 {
			t.Errorf("%s, by the same policy: %+v", log, got)
		}
		if got := decode[replay.Report](t, "replay", log, "--policy", policyWith("n1", "n2")); got.NowAllowed != count/3 || got.NowRefused != count/3 {
			t.Errorf("%s: %d are now allowed, and %d refused", log, got.NowAllowed, got.NowRefused)
		}
		// The application needs its binding, and a search is no use of what it lists.
		if got := decode[unused.Report](t, "unused", log, "--policy", policy); len(got.Unused) != 1 || got.Unused[0].Source.Object != "RoleBinding listed/ann-pods" {
			t.Errorf("%s: unused lists %+v", log, got.Unused)
		}
		if out, errOut, _ := testkit.Run(t, "suggest", log); strings.Contains(out, "ann") || strings.Contains(out+errOut, "/access/v1") {
			t.Errorf("%s: suggest says:\n%s%s", log, out, errOut)
		}
		if got := decode[explain.Explanation](t, "explain", "--id", lines[0].ID, "--log", log, "--policy", policy); got.Method != http.MethodGet || got.Path != "/nowhere" {
			t.Errorf("%s: of the question about a route, explain says %+v", log, got)
		}
		last := lines[count]
		got := decode[explain.Explanation](t, "explain", "--id", last.ID, "--log", log, "--policy", policy)
		if len(got.Checks) != 1 || !strings.Contains(got.Checks[0].Question, `"`+last.ResourceAttributes.Name+`"`) || got.Allowed != last.Allowed {
			t.Errorf("%s: explain says %+v", log, got)
		}
	}
}
