package teams_test

import (
	"fmt"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/policy/teams"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const asReader = "roleRef: {kind: ClusterRole, name: reader}"

func TestAClustersGrantCountsOnlyWithinAMaxRole(t *testing.T) {
	g := startWith(t, inCluster)
	g.apply(grant("name: ann, namespace: pay-dev", "ann", asReader), grant("name: all, namespace: root", "auditor", asReader+`, namespaces: ["*"]`))
	g.expectNoProblems()
	g.expect(ok, pods("ann", "pay-dev"), pods("auditor", "search"))
	g.expect(forbidden, pods("ann", "pay"))
	if source := g.ask(pods("ann", "pay-dev")).Decision.Source; source.Team != "pay" || source.Object != "Grant pay-dev/ann" || source.Line != 0 {
		t.Errorf("the source is %+v", source)
	}

	for want, text := range map[string]string{
		"team pay: the cluster's Grant pay/eve: through ClusterRole":           grant("name: eve, namespace: pay", "eve", "roleRef: {kind: ClusterRole, name: all}"),
		"team pay: the cluster's Grant pay/eve: it reaches for search":         grant("name: eve, namespace: pay", "eve", asReader+", namespaces: [search]"),
		"team pay: the cluster's Grant pay/eve: condition":                     grant("name: eve, namespace: pay", "eve", asReader+", condition: nonsense"),
		"Grant search/eve: a Grant in a cluster counts only under a Team with": grant("name: eve, namespace: search", "eve", asReader),
		"Grant other/eve: no Team owns its namespace":                          grant("name: eve, namespace: other", "eve", asReader),
	} {
		g.apply(text)
		g.expectError(want, "it grants nothing")
		g.expect(forbidden, pods("eve", "pay"), pods("eve", "search"), pods("eve", "other"))
		g.expect(ok, pods("ann", "pay-dev"))
	}

	// An edit that goes wrong may have been meant to take access away.
	g.apply(grant("name: ann, namespace: pay-dev", "bob", asReader+", expires: soon"))
	g.expect(forbidden, pods("ann", "pay-dev"), pods("bob", "pay-dev"))
}

func TestABadDenyRuleKeepsItsLastVersionOrClosesItsNamespace(t *testing.T) {
	g := startWith(t, inCluster, "policy/a.yaml", testkit.Bind("ann", "reader", "")+testkit.Bind("bob", "reader", ""))
	g.apply(denyRule("name: d, namespace: pay", "ann", "message: out"), denyRule("name: d, namespace: unowned", "bob", "message: out"))
	g.expect(forbidden, pods("ann", "pay"), pods("bob", "unowned"))
	g.expect(ok, pods("ann", "pay-dev"), "ann GET k8s/api/v1/pods", "bob GET k8s/api/v1/pods")

	g.apply(denyRule("name: d, namespace: pay", "ann", "condition: nonsense"))
	g.expectError("DenyRule pay/d", "its last good version stays in force")
	g.expect(forbidden, pods("ann", "pay"))
	g.expect(ok, pods("bob", "pay"))

	g.restart()
	g.expectError("DenyRule pay/d", "closed")
	g.expect(forbidden, pods("ann", "pay"), pods("bob", "pay"))
	g.expect(ok, pods("root", "pay"), pods("bob", "pay-dev"))

	g.delete("DenyRule pay/d")
	g.apply(denyRule("name: d, namespace: root", "ann", "namespaces: [search], condition: nonsense"))
	g.expect(ok, pods("bob", "pay"))
	g.expect(forbidden, pods("bob", "search"), "bob GET k8s/api/v1/pods")
	g.apply(denyRule("name: d, namespace: root", "ann", "condition: nonsense"))
	g.expect(forbidden, pods("bob", "pay"))
}

func TestAClustersRouteMaps(t *testing.T) {
	g := startWith(t, inCluster, "policy/a.yaml", testkit.Bind("ann", "reader", ""))
	g.apply(routeMap("name: m, namespace: pay-dev", ordersAt))
	g.expectNoProblems()
	g.expect(ok, "ann GET pay.example.com/orders team=pay")

	public := "{name: r, match: {hosts: [%s]}, public: true}"
	g.apply(routeMap("name: m, namespace: pay-dev", fmt.Sprintf(public, "pay.example.com")), routeMap("name: m, namespace: search", fmt.Sprintf(public, "pay.example.com")),
		routeMap("name: m, namespace: unowned", fmt.Sprintf(public, "www.example.com")))
	g.expectError("team pay: ", `needs "public"`, "last good version")
	g.expectError("team search: ", "is not the team's")
	g.expectError("RouteMap unowned/m: no Team owns")
	g.expect(ok, "ann GET pay.example.com/orders team=pay", "root GET search.example.com/ team=search")
	g.expect(forbidden, "eve GET pay.example.com/orders team=pay", "eve GET pay.example.com/ team=search", "eve GET www.example.com/", "ann GET search.example.com/ team=search")

	g.apply(routeMap("name: rest, namespace: root", `{name: rest, match: {path: "/{rest...}"}, public: true}`))
	g.expect(ok, "eve GET www.example.com/")
	g.apply(routeMap("name: bad, namespace: root", "{name: private, match: {hosts: [www.example.com]}}"))
	g.expect(forbidden, "eve GET www.example.com/")
	g.expect(ok, "root GET www.example.com/", "ann GET pay.example.com/orders team=pay")
}

func TestAClustersTeams(t *testing.T) {
	g := startWith(t, inCluster, "policy/a.yaml", testkit.Bind("auditor", "reader", ""), "teams/shop/a.yaml", testkit.Bind("ann", "reader", "shop"))
	g.apply(team("blog", "namespaces: [blog]"), team("shop", "namespaces: [shop], maxRole: most"), grant("name: g, namespace: shop", "bob", asReader))
	g.expectNoProblems()
	g.expect(ok, pods("ann", "shop"), pods("bob", "shop"))

	// The older Team cannot take from one that is in force, either.
	g.apply(team("blog", "namespaces: [blog, shop]"), team("late", "namespaces: [late, pay-x]"))
	g.expectError("Team blog: ", "overlaps one of Team shop", "last good version")
	g.expectState("late", teams.Closed)
	g.expect(ok, pods("bob", "shop"), pods("auditor", "blog"), pods("auditor", "pay-x"))
	g.expect(forbidden, pods("auditor", "late"))

	g.apply(team("shop", "namespaces: [shop, shop-dev], maxRole: most"))
	g.expectState("shop", teams.Whole)
	g.expect(ok, pods("ann", "shop"), pods("bob", "shop"))

	g.apply(team("wide", `namespaces: ["r*"]`))
	g.expectError(`"r*" takes in --policy-root-namespace`)

	g.delete("Team shop")
	g.expect(forbidden, pods("ann", "shop"), pods("bob", "shop"))
}

func TestTooManyDenyRulesCloseOnlyTheirNamespace(t *testing.T) {
	g := startWith(t, inCluster, "policy/a.yaml", testkit.Bind("ann", "reader", ""))
	var many []string
	for i := range 1001 {
		many = append(many, denyRule(fmt.Sprintf("name: d%d, namespace: pay", i), "eve", "message: out"))
	}
	g.apply(many...)
	g.expectError("DenyRule pay/d1000", "may have 1000")
	g.expect(forbidden, pods("ann", "pay"))
	g.expect(ok, pods("ann", "pay-dev"))
}

func TestATeamsMapsInAClusterShareTheWorkOfReading(t *testing.T) {
	g := startWith(t, inCluster, "policy/a.yaml", testkit.Bind("ann", "reader", ""))
	g.apply(routeMap("name: m, namespace: pay", ordersAt), presets("name: big, namespace: pay-a", "a", 5000), largePattern("name: late, namespace: pay-b", "b"))
	g.expectError("RouteMap pay-a/big", "it takes too much work")
	g.expectError("RouteMap pay-b/late", "the older maps take too much work")
	g.expect(ok, "ann GET pay.example.com/orders team=pay")
}
