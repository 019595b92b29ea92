package reload_test

import (
	"strings"
	"testing"

	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func payTeam(namespaces string) string {
	return "{apiVersion: kube-extauthz.github.io/v1, kind: Team, metadata: {name: pay}, spec: {namespaces: [" + namespaces + "]}}"
}

func TestTheTeamsAndThePlatformDoNotHoldEachOtherUp(t *testing.T) {
	k := keep(t, func(path func(string) string) snapshot.Options {
		return snapshot.Options{Teams: snapshot.TeamOptions{Dir: path("teams")}, Identity: identityOf("--token-auth-file", path("tokens.csv"))}
	}, "tokens.csv", "ann-token,ann,1\nbob-token,bob,2\n", "policy/teams.yaml", payTeam("pay, old"),
		"teams/pay/a.yaml", testkit.Bind("ann", "view", "pay")+testkit.Bind("ann", "view", "old"))

	_ = k.reload([]string{"policy/broken.yaml", broken, "teams/pay/b.yaml", testkit.Bind("bob", "view", "pay")})
	k.expect("bob-token", "pay", "bob")

	// The platform can take a namespace away while another of its files is broken.
	_ = k.reload([]string{"policy/teams.yaml", payTeam("pay")})
	k.expect("ann-token", "old", "403")
	k.expect("bob-token", "pay", "bob")

	k.loads("policy/broken.yaml", testkit.Bind("bob", "view", "dev"), "teams/pay/b.yaml", broken)
	k.expect("bob-token", "dev", "bob")
	k.expect("bob-token", "pay", "bob")
	k.expect("ann-token", "old", "403")
	k.loads("teams/pay/b.yaml", denyGroup("out", ", namespaces: [pay]"), "teams/pay/a.yaml", testkit.Bind("ann", "view", "pay"))
	k.loads("teams/pay/b.yaml", "# Nothing.")
	for _, want := range []string{"removed the deny rule pay/out", `"team":"pay"`, "pay/b.yaml", "keeping the team's last good policy"} {
		if !strings.Contains(k.log.String(), want) {
			t.Errorf("the log lacks %s:\n%s", want, k.log.String())
		}
	}
}

func TestSeveralRouteMaps(t *testing.T) {
	mapOf := func(route string) string {
		return "{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [" + route + "]}"
	}
	k := keep(t, func(path func(string) string) snapshot.Options {
		return snapshot.Options{Routes: []string{path("routes"), path("rest.yaml"), path("routes/a.yaml")}, Identity: identityOf()}
	}, "policy/a.yaml", testkit.Bind("ann", "view", "dev"), "rest.yaml", mapOf(`{name: rest, match: {path: "/{rest...}"}, public: true}`),
		"routes/a.yaml", mapOf(`{name: a, match: {hosts: ["*.a.example.com"], path: /open}, public: true, setHeaders: {x-a: b}}`))

	for want, route := range map[string]string{
		"the host {x}.{y}.example.com overlaps *.a.example.com": `{name: b, match: {hosts: ["{x}.{y}.example.com"]}, public: true}`,
		"only one map may have such routes":                     "{name: b, match: {path: /b}, public: true}",
		"the name is taken":                                     "{name: a, match: {hosts: [b.example.com]}, public: true}",
		"it reads the header x-a":                               "{name: b, match: {hosts: [b.example.com], headers: {x-a: b}}, public: true}",
	} {
		if err := k.reload([]string{"routes/b.yaml", mapOf(route)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	k.loads("routes/b.yaml", mapOf("{name: b, match: {hosts: [b.example.com]}, require: [{resource: pods}]}"))
	for hostAndPath, want := range map[[2]string]string{
		{"x.a.example.com", "/open"}: "a", {"x.a.example.com", "/other"}: "", {"B.example.com:80", "/open"}: "b", {"a.example.com", "/open"}: "rest",
	} {
		plan := testkit.Must(k.served.Router.Route(&attributes.Request{Method: "GET", Host: hostAndPath[0], Target: hostAndPath[1]}))
		if plan.Route != want || !slices.Equal(plan.RemoveHeaders, []string{"x-a"}) {
			t.Errorf("%s gets %+v, want the route %q", hostAndPath, plan, want)
		}
	}
}
