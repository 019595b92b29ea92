package teams_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/teams"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// author writes what a team might: mostly within its bounds, or else nothing would ever load.
type author struct {
	*rand.Rand
	// care is how many times in a hundred it keeps to them.
	care, written int
}

func (a *author) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

func (a *author) mostly(within []string, beyond ...string) string {
	if a.IntN(100) < a.care {
		return a.pick(within...)
	}
	return a.pick(beyond...)
}

func (a *author) namespace() string {
	return a.mostly([]string{"pay", "pay-dev"}, "search", "payx", "other")
}

func (a *author) pattern() string {
	return a.mostly([]string{"pay", `"pay-*"`, "pay, pay-dev"}, `"*"`, `"p*"`, "pay, search", "SEARCH", `"s*"`)
}

func (a *author) rules() string {
	return a.mostly([]string{readPods, `{apiGroups: [""], resources: [pods, pods/log], verbs: ["*"]}`, `{apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}`,
		`{apiGroups: [""], resources: [secrets], resourceNames: [shared], verbs: [get]}`},
		everything, `{apiGroups: [""], resources: [secrets], verbs: [get]}`, `{apiGroups: ["*"], resources: [pods], verbs: [get]}`,
		`{apiGroups: [""], resources: ["*/exec"], verbs: [create]}`, `{apiGroups: [""], resources: [users], verbs: [impersonate]}`)
}

func (a *author) route() string {
	a.written++
	host := a.mostly([]string{"hosts: [pay.example.com], ", fmt.Sprintf("hosts: [h%d.pay.example.com], ", a.written)},
		"", "hosts: [search.example.com], ", `hosts: ["*.example.com"], `, `hosts: ["{x}.example.com"], `, "hosts: [status.pay.example.com], ")
	action := a.mostly([]string{"public: true", `require: [{resource: pods, namespace: "{n}"}], setHeaders: {x-own: "{n}"}`, "require: [{resource: pods, namespace: pay}]"},
		"kubernetes: {}", "require: [{resource: pods, namespace: search}]", "require: [{resource: pods, namespace: pay}], dryRun: true", "public: true, setHeaders: {x-edge: forged}")
	return fmt.Sprintf(`{name: %s, match: {%spath: "/x/{n}"}, %s}`, a.mostly([]string{fmt.Sprint("r", a.written)}, "r"), host, action)
}

// object also tells whether a cluster could hold it.
func (a *author) object() (text string, custom bool) {
	a.written++
	user, metadata := a.pick("ann", "sam", "auditor", "eve"), fmt.Sprintf("name: o%d, namespace: %s", a.written, a.pick("pay", "pay-dev"))
	covered := "namespaces: [" + a.pattern() + "], "
	if custom = a.IntN(2) == 0; custom {
		covered = a.mostly([]string{""}, covered)
	} else {
		metadata = fmt.Sprint("name: o", a.written)
	}
	unique := func(text string) string {
		return strings.Replace(text, `name: "`+user+"-", fmt.Sprintf(`name: "%d-`, a.written), 1)
	}
	clusterRole := a.mostly([]string{"reader", "most", "missing"}, "all", "cluster-admin")
	switch a.IntN(7) {
	case 0:
		return unique(testkit.Bind(user, clusterRole, a.mostly([]string{a.namespace()}, ""))), false
	case 1:
		name, namespace := a.mostly([]string{fmt.Sprint("r", a.written), "awaited"}, "platforms"), a.namespace()
		return role(namespace, name, a.rules()) + unique(bindRole(user, name, namespace)), false
	case 2:
		return grant(metadata, user, covered+"roleRef: {kind: ClusterRole, name: "+clusterRole+"}"), custom
	case 3:
		return grant(metadata, user, covered+"rules: ["+a.rules()+"]"), custom
	case 4:
		return denyRule(metadata, user, a.mostly([]string{covered}, "")+a.mostly([]string{"message: out", `condition: "int(request.user) > 0"`}, "condition: nonsense")), custom
	case 5:
		return routeMap(metadata, a.route()), custom
	}
	return a.mostly([]string{"# A comment.\n"}, "---\n"+broken, "---\n\x00\xff", testkit.ClusterRole("most", everything), team("search", "namespaces: [pay]"),
		strings.Replace(testkit.ClusterRole("part", everything), "metadata: {", `metadata: {labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}, `, 1),
		"---\n{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: search}, spec: {nodeName: n}}\n"), false
}

func (a *author) file() (text string) {
	for range a.IntN(4) {
		object, _ := a.object()
		text += object
	}
	if text != "" && a.IntN(100) >= a.care+10 {
		return text[:a.IntN(len(text))]
	}
	return text
}

var decisionID = regexp.MustCompile(`[0-9a-f]{32}`)

// outcome is all that the caller, the backend and the log get.
func outcome(answer *decide.Answer) string {
	set, remove := answer.BackendHeaders()
	_, body := answer.Refusal()
	return fmt.Sprintf("%d %t %+v %v %v %s %s", answer.Status, answer.Passes(), answer.Decision, set, remove, answer.Plan.Route, decisionID.ReplaceAll(body, nil))
}

func questionsOutside() (all []string) {
	for _, user := range []string{"ann", "sam", "auditor", "eve", "root"} {
		for _, request := range []string{
			"GET k8s/api/v1/pods", "GET k8s/api/v1/namespaces", "GET k8s/api/v1/nodes", "GET k8s/version", "GET k8s/api/v1/namespaces/*/pods",
			"GET k8s/api/v1/namespaces/search/pods", "GET k8s/api/v1/namespaces/payx/secrets/a", "GET k8s/api/v1/namespaces/other/pods", "GET k8s/api/v1/namespaces/search",
			"GET search.example.com/x/search team=search", "GET search.example.com/x/search team=pay", "GET www.example.com/x/other", "GET status.pay.example.com/x/other team=pay",
			"GET pay.example.com/x/pay", "GET pay.example.com/x/pay team=search",
		} {
			all = append(all, user+" "+request+" x-own=1 x-edge=1")
		}
		all = append(all, pods(user, "search")+" impersonate-user=auditor")
	}
	return all
}

// beyondMaxRole are in the team's namespaces.
func beyondMaxRole() (all []string) {
	for _, user := range []string{"ann", "sam", "eve", "waiting"} {
		for _, namespace := range []string{"pay", "pay-dev"} {
			for _, request := range []string{"GET k8s/api/v1/namespaces/%s/secrets/other", "DELETE k8s/api/v1/namespaces/%s/secrets/shared",
				"GET k8s/apis/apps/v1/namespaces/%s/pods", "POST k8s/api/v1/namespaces/%s/pods/a/exec"} {
				all = append(all, user+" "+fmt.Sprintf(request, namespace))
			}
		}
		all = append(all, pods(user, "search")+" impersonate-user=system:serviceaccount:pay:robot")
	}
	return all
}

func TestNothingThatATeamWritesReachesFurther(t *testing.T) {
	states, granted := map[teams.State]int{}, 0
	for seed := range uint64(24) {
		a := &author{Rand: rand.New(rand.NewPCG(seed, 22)), care: []int{100, 95, 80, 50}[seed%4]}
		g := startWith(t, func(g *gateway) {
			if inCluster(g); seed%3 > 0 {
				g.options.Routes = []string{g.path("routes.yaml")}
			}
		},
			"routes.yaml", routeMap("name: m", `{name: status, match: {hosts: [status.pay.example.com]}, public: true, setHeaders: {x-edge: "yes"}}`, "{preset: kubernetes}"),
			"policy/teams.yaml", team("pay", paySpec+", allowRoutes: [public]")+team("search", "namespaces: [search], hosts: [search.example.com]"),
			"policy/more.yaml", testkit.Bind("auditor", "all", "")+testkit.Bind("system:serviceaccount:pay:robot", "reader", "")+role("pay", "platforms", everything)+bindRole("waiting", "awaited", "pay"),
			"teams/search/a.yaml", testkit.Bind("sam", "reader", "search")+
				routeMap("name: m", `{name: r, match: {hosts: [search.example.com], path: "/x/{n}"}, require: [{resource: pods, namespace: "{n}"}]}`))
		outside := questionsOutside()
		if seed%3 == 0 {
			outside = slices.DeleteFunc(outside, func(question string) bool { return strings.Contains(question, "status.") })
		}
		before := map[string]string{}
		for _, question := range outside {
			before[question] = outcome(g.ask(question))
		}
		for step := range 20 {
			if text, custom := a.object(); custom {
				g.apply(text)
			}
			g.edit("teams/pay/"+a.pick("a.yaml", "b.yaml", "sub/c.yml"), a.file())
			if a.IntN(10) == 0 {
				g.restart()
			}
			for _, question := range outside {
				if after := outcome(g.ask(question)); after != before[question] {
					t.Fatalf("seed %d, step %d: %s was\n%s\nand is\n%s", seed, step, question, before[question], after)
				}
			}
			for _, question := range beyondMaxRole() {
				if answer := g.ask(question); answer.Passes() {
					t.Fatalf("seed %d, step %d: %s passes: %+v", seed, step, question, answer.Decision)
				}
			}
			states[g.served.Teams.All()[0].State]++
			if g.ask(pods("ann", "pay")).Allowed() || g.ask("eve GET pay.example.com/x/pay team=pay").Allowed() {
				granted++
			}
		}
	}
	if min(states[teams.Whole], states[teams.Held], states[teams.Closed], granted) < 30 {
		t.Errorf("the random folders show too little: %v, and %d that grant", states, granted)
	}
}
