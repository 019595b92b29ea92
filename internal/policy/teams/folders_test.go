package teams_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/teams"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const ok, forbidden = http.StatusOK, http.StatusForbidden

func TestATeamGrantsAndDeniesInItsOwnNamespaces(t *testing.T) {
	g := start(t, "policy/auditor.yaml", testkit.Bind("auditor", "reader", ""), "teams/pay/access.yaml",
		testkit.Bind("ann", "reader", "pay")+role("pay-dev", "own", readPods)+bindRole("bob", "own", "pay-dev")+
			grant("name: cy", "cy", `roleRef: {kind: ClusterRole, name: reader}, namespaces: ["pay-*"]`)+
			grant("name: dee, namespace: pay", "dee", `rules: [{apiGroups: [""], resources: [secrets], resourceNames: [shared], verbs: [get]}]`)+
			denyRule("name: out", "auditor", "namespaces: [pay]"),
		"teams/search/access.yaml", grant("name: cy", "cy", `roleRef: {kind: ClusterRole, name: all}, namespaces: [search]`))
	g.expectNoProblems()
	g.expect(ok, pods("ann", "pay"), pods("bob", "pay-dev"), pods("cy", "pay-x"), pods("cy", "search"), "dee GET k8s/api/v1/namespaces/pay/secrets/shared",
		pods("auditor", "pay-dev"), pods("auditor", "search"), "auditor GET k8s/api/v1/pods")
	g.expect(forbidden, pods("ann", "search"), pods("cy", "pay"), pods("auditor", "pay"), pods("auditor", "PAY"))
	if source := g.ask(pods("cy", "pay-x")).Decision.Source; source.Team != "pay" || source.Object != "Grant pay/cy" {
		t.Errorf("the source is %+v", source)
	}
}

func TestWhatReachesFurtherIsAnErrorThatSaysSo(t *testing.T) {
	route := func(match, rest string) string {
		return routeMap("name: m", "{name: r, match: {"+match+"}, "+rest+"}")
	}
	const host, check = "hosts: [a.pay.example.com]", "require: [{resource: pods, namespace: pay}]"
	for want, text := range map[string]string{
		`RoleBinding search/eve-reader: it reaches for the namespace "search"`: testkit.Bind("eve", "reader", "search"),
		`Role payx/r: it reaches for the namespace "payx"`:                     role("payx", "r", readPods),
		`through ClusterRole "all", it grants "*" on "*"`:                      testkit.Bind("eve", "all", "pay"),
		`Role pay/r: it grants "get" on "secrets"`:                             role("pay", "r", `{apiGroups: [""], resources: [secrets], verbs: [get]}`),
		`it grants "get" on "*/log"`:                                           role("pay", "r", `{apiGroups: [""], resources: ["*/log"], verbs: [get]}`),
		`through Role "platforms"`:                                             bindRole("eve", "platforms", "pay"),
		`Role pay/platforms: the platform has one of that name`:                role("pay", "platforms", readPods),
		`RoleBinding pay/old-reader: the platform has one of that name`:        testkit.Bind("old", "reader", "pay"),
		"ClusterRoleBinding eve-all reaches beyond":                            testkit.Bind("eve", "all", ""),
		"ClusterRole reader reaches beyond":                                    testkit.ClusterRole("reader", everything),
		"Team pay reaches beyond":                                              team("pay", "namespaces: [search]"),
		"APIKey k reaches beyond":                                              own("APIKey", "name: k", "spec: {user: root}"),
		`Grant pay/g: it reaches for the namespace "*"`:                        grant("name: g", "eve", `roleRef: {kind: ClusterRole, name: reader}, namespaces: ["*"]`),
		`Grant pay/g: it reaches for the namespace "pay*"`:                     grant("name: g", "eve", `roleRef: {kind: ClusterRole, name: reader}, namespaces: ["pay*"]`),
		"it reaches for search, but covers only its own":                       grant("name: g, namespace: pay", "eve", `roleRef: {kind: ClusterRole, name: reader}, namespaces: [search]`),
		`Grant pay/g: it grants "*" on "*"`:                                    grant("name: g", "eve", "rules: ["+everything+"], namespaces: [pay]"),
		"DenyRule pay/d: it reaches for every namespace":                       denyRule("name: d", "sam", "message: all"),
		`DenyRule pay/d: it reaches for the namespace "search"`:                denyRule("name: d", "sam", "namespaces: [pay, search]"),
		"the host search.example.com is not the team's":                        route("hosts: [search.example.com]", check),
		"the host *.example.com is not the team's":                             route(`hosts: ["*.example.com"]`, check),
		"overlaps status.pay.example.com of the platform's":                    route(`hosts: ["{x}.pay.example.com"]`, check),
		"route pay/r: it has no hosts":                                         route("path: /", check),
		"may have 8 maps, and macros":                                          grant("name: g, namespace: pay", "eve", asReader+`, condition: "size([1]`+strings.Repeat(".map(x, {x: x})", 25)+`) > 0"`),
		"may nest 32 levels":                                                   grant("name: g, namespace: pay", "eve", asReader+`, condition: "size(`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+`) > 0"`),
		"may have 4 KiB":                                                       grant("name: g, namespace: pay", "eve", asReader+`, condition: "`+strings.Repeat("true || ", 600)+`true"`),
		"Grant pay/g: condition: at 1:":                                        grant("name: g, namespace: pay", "eve", asReader+`, condition: "true ||"`),
		"add metadata.namespace, with one of the team's":                       role("''", "r", readPods),
		"list some of the team's, or give metadata":                            grant("name: g", "eve", asReader),
		`it needs "public"`:                                                    route(host, "public: true"),
		`it needs "dryRun"`:                                                    route(host, check+", dryRun: true"),
		`it needs "kubernetes"`:                                                route(host, "kubernetes: {}"),
		`it needs "credential"`:                                                route(host, check+", credential: keep"),
		`it needs "streams"`:                                                   route(host, check+", streams: outlive"),
		`route pay/kubernetes/`:                                                routeMap("name: m", "{preset: kubernetes, "+host+"}"),
		"the audience search.example.com is not one of the team's":             route(host, check+", audience: search.example.com"),
		"the audience https://pay.example.com is not":                          route(host, check+`, audience: "https://pay.example.com"`),
		`it checks in the namespace "elsewhere"`:                               route(host+", methods: [GET]", check+`, filter: {items: a, keep: [{verb: get, resource: pods, namespace: elsewhere, name: "{item}"}]}`),
		`it checks in the namespace "search"`:                                  route(host, "require: [{resource: pods, namespace: search}]"),
		`it checks in the namespace "search-{query.a}"`:                        route(host, `require: [{resource: pods, namespace: "search-{query.a}"}]`),
		"it checks outside any namespace":                                      route(host, "require: [{nonResourceURL: /version}]"),
		"the header x_tenant is the platform's":                                route(host, check+", setHeaders: {x_tenant: a}"),
	} {
		t.Run(want, func(t *testing.T) {
			g := startWith(t, func(g *gateway) { g.options.Routes = []string{g.path("routes")} },
				"policy/more.yaml", role("pay", "platforms", everything)+testkit.Bind("old", "reader", "pay"),
				"routes/status.yaml", routeMap("name: s", "{name: status, match: {hosts: [status.pay.example.com]}, public: true, setHeaders: {x-tenant: none}}"),
				"routes/rest.yaml", routeMap("name: s", "{preset: kubernetes}"),
				"teams/search/access.yaml", testkit.Bind("sam", "reader", "search"))
			g.edit("teams/pay/new.yaml", "\n"+text)
			g.expectError("team pay: ", "pay/new.yaml:", want)
			g.expectState("pay", teams.Held)
			g.expect(ok, pods("sam", "search"), pods("old", "pay"))
			g.expect(forbidden, pods("eve", "pay"), pods("eve", "search"), "eve GET a.pay.example.com/ team=pay")
		})
	}
}

func TestAnErrorHoldsBackOnlyThatTeamsAdditions(t *testing.T) {
	g := start(t, "policy/auditor.yaml", testkit.Bind("auditor", "reader", ""),
		"teams/pay/a.yaml", testkit.Bind("ann", "reader", "pay"), "teams/pay/routes.yaml", routeMap("name: m", ordersAt),
		"teams/pay/b.yaml", testkit.Bind("bob", "reader", "pay")+testkit.Bind("bea", "reader", "pay"),
		"teams/pay/deny.yaml", denyRule("name: d", "auditor", "namespaces: [pay-secret]"))
	g.edit("teams/pay/a.yaml", broken, "teams/pay/b.yaml", testkit.Bind("bea", "reader", "pay")+testkit.Bind("new", "reader", "pay"),
		"teams/pay/deny.yaml", denyRule("name: d", "auditor", "namespaces: [pay-later]"), "teams/search/a.yaml", testkit.Bind("sam", "reader", "search"))
	g.expectState("pay", teams.Held)
	g.expect(ok, pods("ann", "pay"), pods("bea", "pay"), pods("sam", "search"), "bea GET pay.example.com/orders team=pay")
	g.expect(forbidden, pods("bob", "pay"), pods("new", "pay"), pods("auditor", "pay-secret"), pods("auditor", "pay-later"), "bob GET pay.example.com/orders team=pay")
	g.expect(forbidden, pods("auditor", "PAY-later"))
	if detail := g.ask(pods("new", "search")).Decision.Detail; detail != "" {
		t.Errorf("another team's refusal says %q", detail)
	}

	// A file that breaks later stands as it last loaded, and not as it was in the last whole folder.
	g.edit("teams/pay/b.yaml", broken)
	g.expect(forbidden, pods("bob", "pay"))
	g.expect(ok, pods("bea", "pay"))

	g.restart()
	g.expectState("pay", teams.Closed)
	inNoGroup := attributes.Attributes{User: attributes.User{Name: "auditor"}, Verb: "list", ResourceRequest: true, Namespace: "pay", Resource: "pods", Review: true}
	if decision := testkit.Must(g.served.Authorizer.Authorize(t.Context(), &inNoGroup)); decision.Verdict != engines.Deny {
		t.Errorf("a review gets %+v", decision)
	}
	g.expect(forbidden, pods("bea", "pay"), pods("auditor", "pay-any"), "auditor GET pay.example.com/orders team=pay")
	g.expect(ok, pods("root", "pay"), "root GET pay.example.com/orders team=pay", pods("sam", "search"), "auditor GET k8s/api/v1/pods")

	g.edit("teams/pay/a.yaml", "", "teams/pay/b.yaml", testkit.Bind("new", "reader", "pay"))
	g.expectNoProblems()
	g.expect(ok, pods("new", "pay"), pods("auditor", "pay-secret"))
}

func TestTheLastGoodFolderIsHeldToThePresentTeam(t *testing.T) {
	health := "{name: health, match: {hosts: [pay.example.com], path: /health}, public: true}"
	g := start(t, "policy/teams.yaml", team("pay", paySpec+", allowRoutes: [public]"), "policy/auditor.yaml", testkit.Bind("auditor", "reader", ""),
		"teams/pay/a.yaml", testkit.Bind("ann", "reader", "pay")+testkit.Bind("bob", "most", "pay")+routeMap("name: m", health, ordersAt)+
			grant("name: g", "cy", "roleRef: {kind: ClusterRole, name: reader}, namespaces: [pay, pay-old]")+denyRule("name: d", "auditor", "namespaces: [pay, pay-old]"))
	g.expect(ok, pods("bob", "pay"), pods("cy", "pay-old"), "eve GET pay.example.com/health team=pay")

	g.edit("teams/pay/a.yaml", broken, "policy/teams.yaml", team("pay", "namespaces: [pay], hosts: [pay.example.com], maxRole: reader"))
	g.expect(ok, pods("ann", "pay"), pods("cy", "pay"), "ann GET pay.example.com/orders team=pay", pods("auditor", "pay-old"))
	g.expect(forbidden, pods("bob", "pay"), pods("cy", "pay-old"), "eve GET pay.example.com/health team=pay", pods("auditor", "pay"))

	g.edit("policy/roles.yaml", testkit.ClusterRole("reader", readPods), "policy/teams.yaml", team("pay", "namespaces: [pay], maxRole: gone"))
	g.expect(forbidden, pods("ann", "pay"))
}

func TestARoleThatGrowsPastTheMaxRoleStopsGranting(t *testing.T) {
	g := start(t, "teams/pay/a.yaml", testkit.Bind("ann", "later", "pay"))
	g.expectState("pay", teams.Whole)
	g.edit("policy/later.yaml", testkit.ClusterRole("later", readPods))
	g.expect(ok, pods("ann", "pay"))
	g.edit("policy/later.yaml", testkit.ClusterRole("later", everything))
	g.expect(forbidden, pods("ann", "pay"))
	g.expectError(`through ClusterRole "later"`)
}

func TestATeamsRoutesNeedTheProxysMark(t *testing.T) {
	tenant := `{name: tenant, match: {hosts: [pay.example.com], path: "/t/{t}"}, require: [{resource: pods, namespace: "{t}"}], setHeaders: {x-shop: "{t}"}}`
	g := startWith(t, func(g *gateway) { g.options.Routes = []string{g.path("routes.yaml")} },
		"routes.yaml", routeMap("name: m", `{name: all, match: {path: "/{rest...}"}, public: true, setHeaders: {x-edge: "yes"}}`),
		"policy/auditor.yaml", testkit.Bind("ann", "reader", ""), "teams/pay/routes.yaml", routeMap("name: m", ordersAt, tenant))
	g.expect(ok, "ann GET pay.example.com/orders team=pay", "ann GET PAY.example.com.:8443/orders team=pay", "ann GET pay.example.com/t/pay-1 team=pay", "eve GET www.example.com/")
	g.expect(forbidden, "ann GET pay.example.com/orders", "ann GET pay.example.com:1/orders team=search", "ann GET pay.example.com/t/search team=pay",
		"ann GET pay.example.com/other team=pay", "ann GET b.pay.example.com/ team=pay", "ann GET search.example.com/ team=search")

	for question, want := range map[string]string{"ann GET pay.example.com/orders team=pay": "x-edge x-shop", "ann GET www.example.com/": ""} {
		_, remove := g.ask(question).BackendHeaders()
		var got []string
		for _, name := range remove {
			if name == "x-edge" || name == "x-shop" {
				got = append(got, name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s removes %q, want %q", question, got, want)
		}
	}

	g.edit("policy/teams.yaml", team("pay", paySpec+", proxyRoutesByHost: true"))
	g.expect(ok, "ann GET pay.example.com/orders")
	g.expect(forbidden, "ann GET pay.example.com/orders team=search")
}

func TestImpersonationThatATeamGrantedStaysInItsNamespaces(t *testing.T) {
	robot := strings.Replace(testkit.Bind("robot", "reader", ""), `{kind: User, name: "robot"}`, "{kind: ServiceAccount, name: robot, namespace: pay}", 1)
	g := start(t, "policy/robot.yaml", robot+testkit.Bind("trusted", "most", "pay"),
		"teams/pay/a.yaml", testkit.Bind("ann", "most", "pay")+grant("name: g", "bob", "roleRef: {kind: ClusterRole, name: most}, namespaces: [pay]"))
	const asRobot = " impersonate-user=system:serviceaccount:pay:robot"
	g.expect(ok, pods("ann", "pay-x")+asRobot, pods("bob", "pay")+asRobot, pods("trusted", "search")+asRobot)
	g.expect(forbidden, pods("ann", "search")+asRobot, pods("bob", "search")+asRobot, "ann GET k8s/api/v1/pods"+asRobot)
}

func TestALinkMayNotLeaveTheFolder(t *testing.T) {
	link := func(g *gateway, target, name string) { testkit.Check(t, os.Symlink(target, g.path(name))) }
	for _, c := range [][2]string{{"../search/a.yaml", "teams/pay/b.yaml"}, {"../../policy", "teams/pay/more"}, {"/etc/hostname", "teams/pay/notes"}} {
		g := start(t, "teams/pay/a.yaml", testkit.Bind("ann", "reader", "pay"), "teams/search/a.yaml", testkit.Bind("sam", "reader", "search"))
		link(g, c[0], c[1])
		g.edit()
		g.expectError("team pay: ", c[1], "leads out of the folder")
		g.expect(ok, pods("ann", "pay"), pods("sam", "search"))
	}

	g := start(t, "teams/search/a.yaml", testkit.Bind("sam", "reader", "search"))
	link(g, "search", "teams/pay")
	g.edit()
	g.expectError("team pay: ", "leads out of the folder")
	g.expect(ok, pods("sam", "search"))

	// A ConfigMap's mount is all links.
	g = start(t, "teams/..2027/pay/a.yaml", testkit.Bind("ann", "reader", "pay"))
	link(g, "..2027", "teams/..data")
	link(g, "..data/pay", "teams/pay")
	g.edit()
	g.expectNoProblems()
	g.expect(ok, pods("ann", "pay"))

	link(g, "../teams/pay/a.yaml", "policy/theirs.yaml")
	if err := g.builder.Build(files.NewReader()).Err(); err == nil || !strings.Contains(err.Error(), "leads into a team's folder") {
		t.Errorf("a link from the platform's policy gives %v", err)
	}
}

func TestFoldersThatGo(t *testing.T) {
	g := start(t, "teams/pay/sub/a.yaml", testkit.Bind("ann", "reader", "pay"), "teams/search/a.yaml", testkit.Bind("sam", "reader", "search"), "teams/stray/a.yaml", broken)
	g.expectError("team stray: ", "no Team has this folder's name")
	g.edit("teams/search", "", "teams/stray", "")
	g.expectNoProblems()
	g.expect(forbidden, pods("sam", "search"))

	g.edit("teams", "")
	g.expectError("--teams: no such file")
	g.expectState("pay", teams.Held)
	g.expect(ok, pods("ann", "pay"))
}

func TestWhatThePlatformMustGetRight(t *testing.T) {
	g := start(t)
	for want, text := range map[string]string{
		`the namespace "PAY" overlaps one of Team pay`:        team("b", "namespaces: [PAY]"),
		`the namespace "pay-x" overlaps one of Team pay`:      team("b", "namespaces: [pay-x]"),
		`the namespace "s*" overlaps one of Team search`:      team("b", `namespaces: ["s*"]`),
		"the host *.example.com overlaps one of Team":         team("b", `namespaces: [b], hosts: ["*.example.com"]`),
		"the host a.pay.example.com overlaps one of Team pay": team("b", "namespaces: [b], hosts: [A.pay.example.com.]"),
		"Team pay is already defined":                         team("pay", "namespaces: [b]"),
		`cannot own the namespace "*"`:                        team("b", `namespaces: ["*"]`),
		"spec.namespaces is required":                         team("b", "maxRole: most"),
		"with no port":                                        team("b", `namespaces: [b], hosts: ["b.example.com:80"]`),
		`did you mean "dryRun"`:                               team("b", "namespaces: [b], allowRoutes: [dryrun]"),
		"maxRole is empty":                                    team("b", `namespaces: [b], maxRole: ""`),
	} {
		g.write([]string{"policy/z.yaml", text})
		if err := g.builder.Build(files.NewReader()).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for _, dir := range []string{"policy/teams", "policy", "."} {
		options := g.options
		options.Teams.Dir = g.path(dir)
		if _, err := snapshot.NewBuilder(options); err == nil || !strings.Contains(err.Error(), "side by side") {
			t.Errorf("--teams %s gives %v", dir, err)
		}
	}
}

func TestATeamsConditionsShareABudget(t *testing.T) {
	costly := func(count int) (text string) {
		for i := range count {
			text += grant(fmt.Sprint("name: g", i), "ann", "roleRef: {kind: ClusterRole, name: reader}, namespaces: [pay], "+
				`condition: "request.user.matches('`+strings.Repeat("(a|b)", 400)+`')"`)
		}
		return text + grant("name: last", "ann", `roleRef: {kind: ClusterRole, name: reader}, namespaces: [pay], condition: "true"`)
	}
	// The cost of a match is the product of the two lengths, though this one takes no time.
	long := strings.Repeat("x", 10_000)
	g := start(t, "teams/pay/a.yaml", strings.ReplaceAll(costly(2), "name: ann", "name: "+long))
	g.expect(ok, pods(long, "pay"), pods(long, "pay"))
	g.edit("teams/pay/a.yaml", strings.ReplaceAll(costly(30), "name: ann", "name: "+long))
	g.expectNoProblems()
	if answer := g.ask(pods(long, "pay")); answer.Allowed() {
		t.Errorf("got %+v", answer.Decision)
	}
}

func TestATeamsMapsShareTheLimitOnHeaders(t *testing.T) {
	setting := func(name string) string {
		var headers []string
		for i := range 200 {
			headers = append(headers, fmt.Sprintf("x-%s-%d: a", name, i))
		}
		return routeMap("name: m", fmt.Sprintf("{name: %s, match: {hosts: [%[1]s.pay.example.com]}, require: [{resource: pods, namespace: pay}], setHeaders: {%s}}",
			name, strings.Join(headers, ", ")))
	}
	g := start(t, "teams/pay/a.yaml", setting("a"))
	g.expectNoProblems()
	g.edit("teams/pay/b.yaml", setting("b"))
	g.expectError("pay/b.yaml:", "more than 256 different headers")
}

func TestAFileRevokesBesideAnErrorThatIsNotItsDoing(t *testing.T) {
	ann, bob := testkit.Bind("ann", "reader", "pay")+testkit.Bind("old", "reader", "pay-old")+routeMap("name: m", ordersAt), testkit.Bind("bob", "reader", "pay")
	for name, edit := range map[string][]string{
		"a narrower Team": {"policy/teams.yaml", team("pay", "namespaces: [pay], hosts: [pay.example.com]")},
		"a second object": {"teams/pay/a.yaml", testkit.Bind("ann", "reader", "pay")},
		"a second map":    {"teams/pay/a.yaml", routeMap("name: m", strings.ReplaceAll(ordersAt, "orders", "refunds"))},
	} {
		t.Run(name, func(t *testing.T) {
			g := start(t, "teams/pay/b.yaml", ann+bob)
			g.edit(edit...)
			g.expect(ok, "bob GET pay.example.com/orders team=pay")
			g.edit("teams/pay/b.yaml", ann)
			g.expectState("pay", teams.Held)
			g.expect(ok, "ann GET pay.example.com/orders team=pay")
			g.expect(forbidden, pods("bob", "pay"))
		})
	}
}

func TestPolicyBesideTheFoldersIsAnError(t *testing.T) {
	g := start(t, "teams/owners.yaml", "pay: [ann]", "teams/kustomization.yaml", "configMapGenerator: [{name: teams, files: [pay/a.yaml]}]")
	g.expectNoProblems()
	g.edit("teams/pay.yaml", denyRule("name: d", "ann", "namespaces: [pay]"))
	g.expectError("teams/pay.yaml", "in no team's folder")
}

// presets is a map of about fifty routes for each in the count.
func presets(metadata, name string, count int) string {
	var entries []string
	for i := range count {
		entries = append(entries, fmt.Sprintf("{preset: loki, name: %s%d, hosts: [%[1]s%[2]d.pay.example.com]}", name, i))
	}
	return routeMap(metadata, entries...)
}

func largePattern(metadata, name string) string {
	return routeMap(metadata, fmt.Sprintf(`{name: %s, match: {hosts: [%[1]s.pay.example.com], path: "/{x}"}, admit: {x: "%s"}, require: [{resource: pods, namespace: pay, name: "{x}"}]}`,
		name, strings.Repeat("a{1000}", 300)))
}

func TestALittleTextCannotTakeMuchWorkToRead(t *testing.T) {
	for name, text := range map[string]string{
		"presets":  presets("name: m", "a", 20_000),
		"patterns": strings.Repeat(largePattern("name: m", "a"), 1000),
		"problems": "{apiVersion: v1, kind: List, items: [" + strings.Repeat("a,", 210_000) + "]}",
	} {
		t.Run(name, func(t *testing.T) {
			g := start(t, "teams/pay/a.yaml", testkit.Bind("ann", "reader", "pay"))
			g.edit("teams/pay/b.yaml", text, "teams/search/a.yaml", testkit.Bind("sam", "reader", "search"))
			g.expectError("team pay: ", "too much work to read")
			g.expect(ok, pods("ann", "pay"), pods("sam", "search"))
		})
	}

	// A file that was cut short is read to its end once there is room.
	g := start(t, "teams/pay/a.yaml", largePattern("name: m", "a"))
	g.edit("teams/pay/b.yaml", largePattern("name: m", "b")+testkit.Bind("bob", "reader", "pay"))
	g.expectError("too much work to read")
	g.edit("teams/pay/a.yaml", "")
	g.expectNoProblems()
	g.expect(ok, pods("bob", "pay"))
}

func TestAFaultInADenyRuleIsReportedOnce(t *testing.T) {
	g := start(t, "teams/pay/a.yaml", strings.Replace(denyRule("name: d", "ann", "namespaces: [pay]"), "kind: User", "kind: user", 1))
	if found := g.served.TeamProblems(); len(found) != 1 {
		t.Errorf("got %v", found)
	}
}
