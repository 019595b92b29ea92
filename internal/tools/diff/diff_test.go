package diff_test

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/diff"
)

func decide(t *testing.T, table *access.Table, a *attributes.Attributes) engines.Decision {
	return testkit.Must(table.Authorizer.Authorize(t.Context(), a))
}

func listed(d *diff.Difference, a *attributes.Attributes, gained bool) bool {
	return slices.ContainsFunc(d.Access, func(c diff.AccessChange) bool { return c.Gained == gained && tables.Covers(&c, a) })
}

func TestDiffCoversEachChangedAnswerAndIsElseEmpty(t *testing.T) {
	t.Parallel()
	users, questions := world.Users(), world.Questions()
	const seeds = 28
	unchanged := 0
	for seed := range uint64(seeds) {
		d := world.NewDice(seed)
		old := d.Policy()
		if seed%2 == 1 {
			old = d.WithGrants(old, false)
		}
		next := world.Policy{Manifests: slices.Clone(old.Manifests), ABAC: old.ABAC}
		if i := d.IntN(world.Objects + 3); seed%4 == 1 {
			next.Manifests[world.Objects] = d.Grant(d.One("g0 renamed"), false)
		} else if i < world.Objects {
			next.Manifests[i] = d.Manifest(i)
		} else if i == world.Objects {
			next.ABAC = []string{d.ABACLine()}
		} else {
			// A small edit, which other grants often make harmless.
			i = d.IntN(world.Objects)
			next.Manifests[i] = strings.Replace(old.Manifests[i], d.One(`"get" "list" "delete"`), d.One(`"get" "list"`), 1)
		}
		slices.Reverse(next.Manifests)
		before, after := tables.OfWorld(t, old), tables.OfWorld(t, next)

		got := diff.Between(before, after)
		var gained, lost bool
		for _, user := range users {
			for _, a := range questions {
				a.User = user
				was, is := decide(t, before, &a).Verdict == engines.Allow, decide(t, after, &a).Verdict == engines.Allow
				if gained, lost = gained || is && !was, lost || was && !is; was != is && !listed(got, &a, is) {
					t.Fatalf("seed %d: %s as %v is now allowed: %t, but the diff is %+v\nbefore:\n%s\n\nafter:\n%s", seed, access.Describe(&a), user, is, got, old, next)
				}
			}
		}
		has := func(gain bool) bool {
			return slices.ContainsFunc(got.Access, func(c diff.AccessChange) bool { return c.Gained == gain })
		}
		if has(true) != gained || has(false) != lost || len(got.Other) > 0 || len(got.Terms) == 0 && got.Empty() == (gained || lost) {
			t.Fatalf("seed %d: gained %t and lost %t, but the diff is %+v\nbefore:\n%s\n\nafter:\n%s", seed, gained, lost, got, old, next)
		}
		if got.Empty() {
			unchanged++
		}
	}
	if unchanged < seeds/10 || unchanged > seeds*9/10 {
		t.Errorf("%d of %d edits changed nothing: too one-sided to show much", unchanged, seeds)
	}
}

func TestDiffHidesNoChangeOfTerms(t *testing.T) {
	t.Parallel()
	users, questions, changes := world.Users(), world.Questions(), 0
	for seed := range uint64(40) {
		d := world.NewDice(seed)
		base := d.Policy()
		old := d.WithGrants(base, true)
		next, i := world.Policy{Manifests: slices.Clone(old.Manifests), ABAC: old.ABAC}, world.Objects-2+d.IntN(2+world.Grants)
		next.Manifests[i] = d.WithGrants(base, true).Manifests[i]
		before, after := tables.OfWorld(t, old), tables.OfWorld(t, next)
		if same := diff.Between(before, tables.OfWorld(t, old)); !same.Empty() {
			t.Fatalf("seed %d: a policy differs from itself: %+v", seed, same)
		}
		got := diff.Between(before, after)
		for range 10_000 {
			a := questions[d.IntN(len(questions))]
			a.User, a.Time = users[d.IntN(len(users))], time.Date([]int{2019, 2100, 2200}[d.IntN(3)], 1, 1, 0, 0, 0, 0, time.UTC)
			a.ClientAddress, _ = netip.ParseAddr(world.Addresses()[d.IntN(4)])
			was, is := decide(t, before, &a), decide(t, after, &a)
			if (was.Verdict == engines.Allow) == (is.Verdict == engines.Allow) {
				continue
			}
			names := func(c diff.TermsChange) bool { return c.Object == was.Source.Object || c.Object == is.Source.Object }
			if changes++; !listed(got, &a, is.Verdict == engines.Allow) && !slices.ContainsFunc(got.Terms, names) {
				t.Fatalf("seed %d: %+v got %+v and now gets %+v, but the diff is %+v\nbefore:\n%s\n\nafter:\n%s", seed, a, was, is, got, old, next)
			}
		}
	}
	if changes < 1000 {
		t.Errorf("only %d answers changed", changes)
	}
}

func TestDiffTellsWiderFromNarrower(t *testing.T) {
	load := func(terms string) *access.Table {
		if !strings.Contains(terms, "namespaces") {
			terms = "namespaces: [a], " + terms
		}
		return tables.Of(t, "{apiVersion: kube-extauthz.github.io/v1, kind: Grant, metadata: {name: g}, spec: {subjects: [{kind: User, name: u}], "+
			"roleRef: {kind: ClusterRole, name: view}, "+terms+"}}")
	}
	const noon, one, two = "'2027-01-04T12:00:00Z'", "'2027-01-04T13:00:00Z'", "'2027-01-04T14:00:00Z'"
	for _, c := range []struct{ before, after, want string }{
		{"expires: " + one, "expires: " + two, "window wider"},
		{"expires: " + one, "", "window wider"},
		{"notBefore: " + one, "notBefore: " + noon, "window wider"},
		{"notBefore: " + noon + ", expires: " + one, "notBefore: " + one + ", expires: " + two, "window changed"},
		{"expires: " + one, "expires: '2027-01-04T14:00:00+01:00'", ""},
		{"sourceRanges: [10.1.0.0/16]", "sourceRanges: [10.0.0.0/8]", "sourceRanges wider"},
		{"sourceRanges: [0.0.0.0/0, '::/0']", "", "sourceRanges wider"},
		{"sourceRanges: [10.0.0.0/9, 10.128.0.0/9]", "sourceRanges: [10.0.0.0/8]", ""},
		{"sourceRanges: [10.0.0.0/9, 10.128.0.0/10]", "sourceRanges: [10.0.0.0/8]", "sourceRanges wider"},
		{"sourceRanges: [0.0.0.0/0]", "sourceRanges: ['::/0']", "sourceRanges changed"},
		{"names: [docs/a/*, docs/b]", "names: [docs/*]", "names wider"},
		{"names: ['*']", "", "names wider"},
		{"namespaces: [team-a]", "namespaces: [team-*]", "namespaces wider"},
		{"namespaces: [team-*]", "namespaces: [team-a*, b]", "namespaces changed"},
		{"namespaces: ['*', a]", "namespaces: ['*']", "namespaces wider"},
		{"condition: request.user == 'a'", "condition: request.user == 'b'", "condition changed"},
		{"condition: request.user == 'a'", "", "condition wider"},
	} {
		describe := func(before, after string) (text string) {
			for _, change := range diff.Between(load(before), load(after)).Terms {
				text += change.Part + " " + change.Change
			}
			return text
		}
		if got, back := describe(c.before, c.after), describe(c.after, c.before); got != c.want || back != strings.Replace(c.want, "wider", "narrower", 1) {
			t.Errorf("from %q to %q: got %q, and back %q; want %q", c.before, c.after, got, back, c.want)
		}
	}
}

func TestOneObjectHidesNoChangeInAnother(t *testing.T) {
	const rules, past, future = "rules: [{apiGroups: [''], resources: [files], verbs: [get]}]", ", expires: '2020-01-01T00:00:00Z'", ", expires: '2199-01-01T00:00:00Z'"
	object := func(kind, name, more string) string {
		return "---\n{apiVersion: kube-extauthz.github.io/v1, kind: " + kind + ", metadata: {name: " + name + "}, spec: {subjects: [{kind: User, name: u}], namespaces: [p], " + rules + more + "}}\n"
	}
	stale := object("Grant", "g", "") + object("DenyRule", "old", past)
	for name, c := range map[string][2]string{
		"a leftover freeze":      {stale + object("DenyRule", "d", future), stale + strings.Replace(object("DenyRule", "d", future), "name: u", "name: v", 1)},
		"a name that is reused":  {object("Grant", "g", past), object("Grant", "g-old", past) + object("Grant", "g", "")},
		"a comment that goes on": {object("Grant", "g", `, condition: "true // c\n&& false"`), object("Grant", "g", `, condition: "true // c && false"`)},
	} {
		if got := diff.Between(tables.Of(t, c[0]), tables.Of(t, c[1])); len(got.Terms) == 0 && (len(got.Access) != 1 || !got.Access[0].Gained) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestANewExpiryAsksNoQuestions(t *testing.T) {
	var subjects, namespaces []string
	for i := range 80 {
		subjects, namespaces = append(subjects, fmt.Sprintf("{kind: User, name: u%d}", i)), append(namespaces, fmt.Sprint("ns", i))
	}
	load := func(year string) *access.Table {
		return tables.Of(t, "{apiVersion: kube-extauthz.github.io/v1, kind: Grant, metadata: {name: g}, spec: {subjects: ["+strings.Join(subjects, ", ")+
			"], namespaces: ["+strings.Join(namespaces, ", ")+"], roleRef: {kind: ClusterRole, name: view}, expires: '"+year+"-01-01T00:00:00Z'}}")
	}
	before, after := load("2030"), load("2031")
	if allocations := testing.AllocsPerRun(1, func() { diff.Between(before, after) }); allocations > 200_000 {
		t.Errorf("%v allocations", allocations)
	}
}

// Spelling out each grant would take dozens of allocations for each rule of each binding.
func TestDiffDoesNotSpellOutUnchangedGrants(t *testing.T) {
	const bindings = 1000
	shared := testkit.ClusterRole("r", `{apiGroups: [""], resources: [pods], verbs: [get]}`)
	for i := range bindings {
		shared += testkit.Bind(fmt.Sprint("u", i), "edit", fmt.Sprint("n", i))
	}
	load := func(more string) *access.Table {
		return tables.Of(t, shared+more)
	}
	before, after := load(""), load(testkit.Bind("new", "r", "n1")+`---
{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: d}, spec: {subjects: [{kind: User, name: u2}], namespaces: [n2],
  rules: [{apiGroups: [""], resources: [configmaps], verbs: [delete]}]}}`)
	var got *diff.Difference
	if allocations := testing.AllocsPerRun(1, func() { got = diff.Between(before, after) }); allocations > 20*bindings || len(got.Access) != 2 {
		t.Errorf("%v allocations gave %+v", allocations, got.Access)
	}
}

func TestDiffAsksOnlyAboutTheUsersWhomADenyRuleConcerns(t *testing.T) {
	const bindings = 1000
	shared := strings.Replace(testkit.Bind("dev", "view", "team"), "kind: User", "kind: Group", 1)
	for i := range bindings {
		shared += testkit.Bind(fmt.Sprint("u", i), "view", fmt.Sprint("n", i))
	}
	load := func(whom string) *access.Table {
		text := shared
		if whom != "" {
			text += "---\n{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: d}, spec: {" + whom +
				", rules: [{apiGroups: [''], resources: [configmaps], verbs: [list]}]}}"
		}
		return tables.Of(t, text)
	}
	const all, u5 = "{kind: Group, name: 'system:authenticated'}", "{kind: User, name: u5}"
	for _, c := range []struct {
		before, after string
		gained        bool
	}{
		{"", "subjects: [" + u5 + "]", false},
		{"subjects: [" + u5 + "]", "", true},
		{"subjects: [{kind: Group, name: out}]", "subjects: [{kind: Group, name: out}, " + u5 + "]", false},
		{"subjects: [" + all + "]", "subjects: [" + all + "], exceptSubjects: [" + u5 + "]", true},
	} {
		before, after := load(c.before), load(c.after)
		var got *diff.Difference
		allocations := testing.AllocsPerRun(1, func() { got = diff.Between(before, after) })
		want := []diff.AccessChange{
			{Subject: "User u5", Gained: c.gained, Verbs: []string{"list", "watch"}, Resource: "configmaps", Namespace: "n5"},
			{Subject: "User u5 when in Group dev", Gained: c.gained, Verbs: []string{"list", "watch"}, Resource: "configmaps", Namespace: "team"},
		}
		if allocations > 20*bindings || !reflect.DeepEqual(got.Access, want) {
			t.Errorf("from %q to %q: %v allocations gave %+v", c.before, c.after, allocations, got.Access)
		}
	}
}

func TestDiffCoversWhatANodeGainsAndLoses(t *testing.T) {
	t.Parallel()
	changes := 0
	for seed := range uint64(8) {
		d := world.NewDice(seed)
		old, next := d.WithNodes(world.Policy{}), d.WithNodes(world.Policy{})
		before, after := tables.OfWorld(t, old), tables.OfWorld(t, next)
		got := diff.Between(before, after)
		for _, a := range world.NodeQuestions() {
			for _, a.User = range world.Nodes() {
				if was, is := decide(t, before, &a).Verdict == engines.Allow, decide(t, after, &a).Verdict == engines.Allow; was == is {
					continue
				} else if changes++; !listed(got, &a, is) {
					t.Fatalf("seed %d: %+v is now allowed: %t, but the diff is %+v\nbefore:\n%s\n\nafter:\n%s", seed, a, is, got, old, next)
				}
			}
		}
	}
	if changes < 50 {
		t.Errorf("only %d answers changed", changes)
	}
}

func TestALongDenyRuleCostsItsLengthAndNotTheProductOfItsValues(t *testing.T) {
	var rules []string
	for i := range 100 {
		rules = append(rules, fmt.Sprintf("{apiGroups: [g%d.example.com], resources: [things%[1]d], verbs: [verb%[1]d], resourceNames: [name%[1]d]}", i))
	}
	admin := testkit.Bind("ann", "cluster-admin", "")
	before, after := tables.Of(t, admin), tables.Of(t, admin+"---\n{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: d}, "+
		"spec: {subjects: [{kind: Group, name: 'system:authenticated'}], rules: ["+strings.Join(rules, ", ")+"]}}")
	var got *diff.Difference
	allocations := testing.AllocsPerRun(1, func() { got = diff.Between(before, after) })
	want := diff.AccessChange{Subject: "User ann", Verbs: []string{"verb0"}, Resource: "things0.g0.example.com", Name: "name0", WithoutName: true, Namespace: "*"}
	if allocations > 200_000 || len(got.Access) != 200 || !reflect.DeepEqual(got.Access[0], want) {
		t.Errorf("%v allocations gave %d lines: %+v", allocations, len(got.Access), got.Access[:min(len(got.Access), 4)])
	}
}

func TestADenyRuleMayNameManyGroups(t *testing.T) {
	groups := func(prefix string) (list string) {
		for i := range 15 {
			list += fmt.Sprintf("{kind: Group, name: %s%d}, ", prefix, i)
		}
		return list
	}
	bound := testkit.Bind("ann", "view", "dev")
	got := diff.Between(tables.Of(t, bound), tables.Of(t, bound+"---\n{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: d}, spec: {subjects: ["+
		groups("in")+"], exceptSubjects: ["+groups("out")+"], rules: [{apiGroups: [''], resources: [configmaps], verbs: [watch]}]}}"))
	if len(got.Access) != 15 || len(got.Other) > 0 {
		t.Errorf("got %+v", got)
	}
}

func denyRule(name, spec string) string {
	return "---\n{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: " + name + "}, spec: {" + spec + "}}\n"
}

func linesOf(d *diff.Difference) (lines []string) {
	for _, c := range d.Access {
		lines = append(lines, fmt.Sprintf("%s %t %s %s", c.Subject, c.Gained, c.Verbs, c.Object()))
	}
	return lines
}

func TestDiffFindsWhatADenyRuleTakesUnderOtherWords(t *testing.T) {
	fromNodes := func(name, names string) string {
		return denyRule(name, "subjects: [{kind: Group, name: 'system:nodes'}], rules: [{verbs: [watch], apiGroups: [''], resources: [nodes], resourceNames: ["+names+"]}]")
	}
	reader := testkit.ClusterRole("r", `{apiGroups: [""], resources: ["*"], verbs: [get]}`) + testkit.Bind("ann", "r", "dev")
	for _, c := range []struct{ before, added, want string }{
		{reader, fromNodes("d", "n1"), "User system:node:n1 when in Group system:nodes false [watch] nodes in all namespaces, for its own name"},
		{reader + fromNodes("d", "n1"), fromNodes("all", ""), "every node false [watch] nodes in all namespaces, for its own name"},
		{
			reader, denyRule("d", "subjects: [{kind: User, name: ann}], rules: [{verbs: [create], apiGroups: [''], resources: ['*']}]"),
			"User ann false [get] pods/exec in namespace dev",
		},
	} {
		load := func(text string) *access.Table { return tables.OfWorld(t, world.Policy{Manifests: []string{text}}) }
		if got := linesOf(diff.Between(load(c.before), load(c.before+c.added))); !slices.Contains(got, c.want) {
			t.Errorf("got %q, want %q among them, for\n%s", got, c.want, c.added)
		}
	}
}

func TestAFileThatHidesAStockBindingOpensMorePaths(t *testing.T) {
	policy := testkit.ClusterRole("r", `{nonResourceURLs: ["/api/*"], verbs: [get]}`) + testkit.Bind("ann", "r", "")
	before, after := tables.Of(t, policy), tables.Of(t, policy)
	before.RBAC.Policy().Bindings[0].Stock = true // As if it were a cluster's.
	if got := linesOf(diff.Between(before, after)); !slices.Equal(got, []string{"User ann true [get] /api/*"}) {
		t.Errorf("got %q", got)
	}
}

func TestAStockBindingCanLoseDiscovery(t *testing.T) {
	load := func(paths string) *access.Table {
		table := tables.Of(t, testkit.ClusterRole("r", "{nonResourceURLs: ["+paths+"], verbs: [get]}")+testkit.Bind("ann", "r", ""))
		table.RBAC.Policy().Bindings[0].Stock = true
		return table
	}
	if got := linesOf(diff.Between(load(`/version, "/api/*"`), load("/version"))); !slices.Equal(got, []string{"User ann false [get] /api/v1"}) {
		t.Errorf("got %q", got)
	}
}

func TestOneMoreBannedUserCostsNoQuestionsAboutTheOthers(t *testing.T) {
	load := func(users int) *access.Table {
		var banned []string
		for i := range users {
			banned = append(banned, fmt.Sprintf("{kind: User, name: u%d}", i))
		}
		return tables.Of(t, strings.Replace(testkit.Bind("dev", "view", "team"), "kind: User", "kind: Group", 1)+
			denyRule("d", "subjects: ["+strings.Join(banned, ", ")+"], rules: [{verbs: ['*'], apiGroups: ['*'], resources: ['*']}]"))
	}
	before, after := load(200), load(201)
	var got *diff.Difference
	if allocations := testing.AllocsPerRun(1, func() { got = diff.Between(before, after) }); allocations > 100_000 || got.Empty() {
		t.Errorf("%v allocations gave %d lines", allocations, len(got.Access))
	}
}

func TestNamespacesThatTheSameDenyRulesNameShareTheirQuestions(t *testing.T) {
	load := func(frozen int) *access.Table {
		var bindings, namespaces []string
		for i := range 201 {
			bindings, namespaces = append(bindings, testkit.Bind(fmt.Sprint("u", i), "view", fmt.Sprint("n", i))), append(namespaces, fmt.Sprint("n", i))
		}
		return tables.Of(t, strings.Join(bindings, "")+denyRule("d", "subjects: [{kind: Group, name: 'system:authenticated'}], namespaces: ["+
			strings.Join(namespaces[:frozen], ", ")+"], rules: [{verbs: ['*'], apiGroups: ['*'], resources: ['*']}]"))
	}
	before, after := load(200), load(201)
	var got *diff.Difference
	allocations := testing.AllocsPerRun(1, func() { got = diff.Between(before, after) })
	isAnother := func(c diff.AccessChange) bool { return c.Gained || c.Subject != "User u200" || c.Namespace != "n200" }
	if allocations > 100_000 || got.Empty() || slices.ContainsFunc(got.Access, isAnother) {
		t.Errorf("%v allocations gave %q", allocations, linesOf(got))
	}
}

func TestDiffTellsOfRoutesThatCheckTheSameAndYetDiffer(t *testing.T) {
	route := func(name, match string) string {
		return "- {name: " + name + ", match: {" + match + "}, require: [{verb: get, resource: pods}]}"
	}
	load := func(routes ...string) *access.Table { return tables.OfRoutes(t, world.RouteMap(routes)) }
	plain := route("plain", "path: '/a/{x}'")
	// Where the plain route comes first, it refuses the requests that the other claims.
	for _, match := range []string{"path: '/a/{x}', headers: {k: v}", "path: '/a/{x}', query: {k: v}", "path: '/a/{x}:do'"} {
		claiming := route("claiming", match)
		if got := diff.Between(load(claiming, plain), load(plain, claiming)).Routes; len(got) != 1 || got[0].Change != "moved before claiming" {
			t.Errorf("%s: got %+v", match, got)
		}
	}
	// Only a gRPC route's calls end with their access.
	if got := diff.Between(load(route("r", "grpc: a.B/C")), load(route("r", "path: /a.B/C"))).Routes; len(got) != 1 {
		t.Errorf("from grpc to path: got %+v", got)
	}
}
