package reload_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const threeUsers = "a,ann,1\nb,bob,2,guests\nc,cy,3\n"

func view(user string) string { return testkit.Bind(user, "view", "dev") }

func (k *kept) expectHeld(names ...string) {
	k.t.Helper()
	for i, name := range names {
		names[i] = k.path(name)
	}
	if got := slices.Sorted(slices.Values(k.heldBack)); !slices.Equal(got, names) {
		k.t.Errorf("the files that count as broken are %q, want %q", got, names)
	}
}

func TestABrokenManifestHoldsBackOnlyItsOwnChanges(t *testing.T) {
	k := keep(t, withTokens, "tokens.csv", threeUsers, "policy/a.yaml", view("ann")+view("bob"), "policy/b.yaml", view("cy"))
	k.fails("policy/b.yaml", broken, "policy/a.yaml", view("bob"), "policy/deny.yaml", denyGroup("guests", ""))
	k.expectHeld("policy/b.yaml")
	check := func() {
		t.Helper()
		k.expect("a", "dev", "403")
		k.expect("b", "dev", "403")
		k.expect("c", "dev", "cy")
	}
	check()
	// Neither change has been part of a whole load, and both hold when their own files break.
	k.fails("policy/a.yaml", broken, "policy/deny.yaml", broken)
	check()
}

func TestADeletedManifestRevokesBesideABrokenOne(t *testing.T) {
	k := keep(t, withTokens, "tokens.csv", threeUsers, "policy/a.yaml", view("ann"), "policy/team/b.yaml", view("bob"))
	testkit.Check(t, os.Remove(k.path("policy/a.yaml")))
	testkit.Check(t, os.RemoveAll(k.path("policy/team")))
	testkit.Check(t, os.Symlink("nowhere", k.path("policy/team")))
	k.fails()
	k.expectHeld("policy/team")
	k.expect("a", "dev", "403")
	k.expect("b", "dev", "bob guests")
}

func TestOfTwoFilesThatConflictTheOneChangedLastIsBroken(t *testing.T) {
	for _, order := range [][2]string{{"policy/a.yaml", "policy/b.yaml"}, {"policy/b.yaml", "policy/a.yaml"}} {
		first, last := order[0], order[1]
		k := keep(t, withTokens, "tokens.csv", threeUsers, first, view("ann")+view("bob"), last, view("cy"))
		testkit.Write(t, k.path(first), view("bob")+view("twice"))
		time.Sleep(20 * time.Millisecond) // More than a tick of the file system's clock.
		k.fails(last, view("twice"))
		k.expectHeld(last)
		k.expect("a", "dev", "403")
		k.expect("c", "dev", "cy")

		// The owner of the file that loads can go on revoking, though that makes it the one changed last.
		k.fails(first, view("twice"))
		k.expectHeld(last)
		k.expect("b", "dev", "403")
	}
}

func TestAnErrorInAFileThatDidNotChangeIsTracedToOneThatDid(t *testing.T) {
	ca := testkit.NewCA()
	ours, other := ca.Client("ours"), ca.Client("other")
	k := keep(t, func(path func(string) string) snapshot.Options {
		o := withTokens(path)
		o.Policy.Modes, o.Policy.Webhook = []string{"RBAC", "Webhook"}, snapshot.WebhookOptions{ConfigFile: path("kubeconfig"), Version: "v1"}
		return o
	}, "tokens.csv", threeUsers, "policy/a.yaml", view("ann"), "cert.pem", ours.PEM, "key.pem", ours.KeyPEM,
		"kubeconfig", "clusters: [{cluster: {server: 'https://127.0.0.1:1'}}]\nusers: [{user: {client-certificate: cert.pem, client-key: key.pem}}]")
	k.fails("key.pem", other.KeyPEM, "tokens.csv", "b,bob,2\n")
	k.expectHeld("key.pem")
	k.expect("a", "dev", "401")
}

func TestUnderStrictARemovedRoleRevokes(t *testing.T) {
	role := testkit.ClusterRole("lister", `{apiGroups: [""], resources: [pods], verbs: [list]}`)
	k := keep(t, func(path func(string) string) snapshot.Options {
		o := withTokens(path)
		o.Strict = true
		return o
	}, "tokens.csv", threeUsers, "policy/role.yaml", role, "policy/binding.yaml", testkit.Bind("ann", "lister", "dev"))
	k.fails("policy/role.yaml", "")
	k.expect("a", "dev", "403")
}

func TestARouteMapAppliesBesideABrokenManifest(t *testing.T) {
	const require = "require: [{verb: list, resource: pods, namespace: dev}]"
	routeMap := func(routes ...string) string {
		return "apiVersion: kube-extauthz.github.io/v1\nkind: RouteMap\nroutes:\n- {" + strings.Join(routes, "}\n- {") + "}\n"
	}
	k := keep(t, func(path func(string) string) snapshot.Options {
		o := withTokens(path)
		o.Routes = []string{path("routes.yaml")}
		return o
	}, "tokens.csv", threeUsers, "policy/a.yaml", view("ann"), "routes.yaml", routeMap(
		"name: closes, match: {path: /closes}, public: true",
		"name: opens, match: {path: /opens}, "+require,
		"name: enforced, match: {path: /enforced}, dryRun: true, "+require,
		"name: tried, match: {path: /tried}, "+require,
		"name: header, match: {path: /header}, setHeaders: {x-tenant: old}, "+require))
	k.fails("policy/b.yaml", broken, "routes.yaml", routeMap(
		"name: closes, match: {path: /closes}, "+require,
		"name: opens, match: {path: /opens}, public: true",
		"name: enforced, match: {path: /enforced}, "+require,
		"name: tried, match: {path: /tried}, dryRun: true, "+require,
		"name: header, match: {path: /header}, setHeaders: {x-tenant: new}, "+require,
		"name: added, match: {path: /added}, public: true"))
	for path, annPasses := range map[string]bool{"/closes": true, "/opens": true, "/enforced": true, "/tried": true, "/header": false, "/added": false} {
		if ann, cy, anonymous := k.decide("a", path), k.decide("c", path), k.decide("", path); ann.Passes() != annPasses || cy.Passes() || anonymous.Passes() {
			t.Errorf("%s: ann got %d, cy %d and nobody %d", path, ann.Status, cy.Status, anonymous.Status)
		}
	}
}

func TestATokenThatIsRevokedBesideABrokenManifestCannotReview(t *testing.T) {
	k := keep(t, withTokens, "tokens.csv", threeUsers, "policy/a.yaml", "")
	k.fails("policy/a.yaml", broken, "tokens.csv", "a,cy,3\nb,bob,2\n")
	for token, want := range map[string]int{"a": 401, "b": 201, "c": 401} {
		if got := k.review(token, "selfsubjectaccessreviews", `{"spec": {"nonResourceAttributes": {"verb": "get", "path": "/"}}}`, new(struct{})); got != want {
			t.Errorf("%s got %d, want %d", token, got, want)
		}
	}
}

func TestAFileThatAKustomizationDropsIsRevoked(t *testing.T) {
	k := keep(t, withTokens, "tokens.csv", threeUsers, "policy/a.yaml", view("ann"), "policy/c.yaml", view("cy"), "policy/kustomization.yaml", "resources: [a.yaml, c.yaml]")
	for range 2 {
		k.fails("policy/kustomization.yaml", "resources: [c.yaml]")
		k.expect("a", "dev", "403")
		k.expect("c", "dev", "cy")
	}
}

func TestADenyRuleInAFileThatIsNotReadHoldsBackNoRevocation(t *testing.T) {
	k := keep(t, withTokens, "tokens.csv", threeUsers, "policy/a.yaml", view("ann")+view("cy"))
	k.fails("policy/deny.yaml.txt", denyGroup("guests", ""), "policy/a.yaml", view("cy"))
	k.expectHeld("policy/deny.yaml.txt")
	k.expect("a", "dev", "403")
	k.expect("c", "dev", "cy")
}

func TestAFaultOfAKustomizationHoldsUpNoRevocation(t *testing.T) {
	const list = "policy/kustomization.yaml"
	start := func() *kept {
		return keep(t, withTokens, "tokens.csv", threeUsers, "policy/a.yaml", view("ann"), "policy/base/b.yaml", view("bob"), "policy/c.yaml", view("cy"),
			list, "resources: [a.yaml, base, c.yaml]", "policy/base/Kustomization", "resources: [b.yaml]")
	}
	for _, fault := range [][2]string{{list, "resources: [a.yaml, bse, c.yaml]"}, {list, broken}, {"policy/base/Kustomization", broken}} {
		k := start()
		k.fails(fault[0], fault[1], "policy/c.yaml", "", "tokens.csv", "b,bob,2\nc,cy,3\n")
		k.expectHeld(fault[0])
		k.expect("a", "dev", "401")
		k.expect("b", "dev", "bob")
		k.expect("c", "dev", "403")
	}

	k := start()
	testkit.Check(t, os.Remove(k.path("policy/a.yaml")))
	k.fails()
	k.expect("a", "dev", "403")
	k.fails("policy/new.yaml", broken, list, "resources: [base, new.yaml]", "policy/unlisted.yaml", denyGroup("guests", ""))
	k.expectHeld("policy/new.yaml")
	k.expect("b", "dev", "403")
	k.expect("c", "dev", "403")
}

func TestAnObjectCanMoveOutOfABrokenFile(t *testing.T) {
	k := keep(t, withTokens, "tokens.csv", threeUsers, "policy/a.yaml", view("ann")+view("cy"), "policy/b.yaml", view("bob"))
	k.fails("policy/a.yaml", broken, "policy/b.yaml", view("cy"))
	k.expectHeld("policy/a.yaml")
	for range 2 {
		k.expect("a", "dev", "ann")
		k.expect("b", "dev", "403")
		k.expect("c", "dev", "cy")
		k.fails("policy/b.yaml", broken)
	}
}

func TestUnderStrictOnlyAFilesOwnWarningHoldsItBack(t *testing.T) {
	role := testkit.ClusterRole("lister", `{apiGroups: [""], resources: [pods], verbs: [list]}`)
	k := keep(t, func(path func(string) string) snapshot.Options {
		o := withTokens(path)
		o.Strict, o.Policy.Paths = true, []string{path("more")}
		return o
	}, "tokens.csv", threeUsers, "policy/role.yaml", role, "policy/a.yaml", testkit.Bind("ann", "lister", "dev")+view("bob"), "more/c.yaml", view("cy"))
	k.fails("more/c.yaml", testkit.Bind("cy", "veiw", "dev"))
	k.expect("c", "dev", "cy")
	testkit.Check(t, os.Remove(k.path("more/c.yaml")))
	k.fails("policy/role.yaml", "", "policy/a.yaml", testkit.Bind("ann", "lister", "dev"))
	k.expectHeld()
	for _, token := range []string{"a", "b", "c"} {
		k.expect(token, "dev", "403")
	}
}

func TestARouteCanGoThoughADenyRuleHasItsWord(t *testing.T) {
	const routeMap = "apiVersion: kube-extauthz.github.io/v1\nkind: RouteMap\nroutes:\n- {name: a, match: {path: /a}, public: true}\n"
	k := keep(t, func(path func(string) string) snapshot.Options {
		o := withTokens(path)
		o.Routes = []string{path("routes.yaml")}
		return o
	}, "tokens.csv", threeUsers, "policy/a.yaml", testkit.Bind("ann", "cluster-admin", ""),
		"policy/deny.yaml", "apiVersion: kube-extauthz.github.io/v1\nkind: DenyRule\nmetadata: {name: d}\n"+
			"spec: {subjects: [{kind: User, name: bob}], rules: [{apiGroups: [''], resources: [service], verbs: [get]}]}",
		"routes.yaml", routeMap+"- {name: b, match: {path: /b}, require: [{verb: get, resource: service}]}")
	before := k.decide("a", "/b").Passes()
	k.fails("routes.yaml", routeMap)
	if after := k.decide("a", "/b").Passes(); !before || after {
		t.Errorf("passes before: %t, and after: %t", before, after)
	}
}
