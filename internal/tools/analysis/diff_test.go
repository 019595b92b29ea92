package analysis_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/analysis"
)

func build(t testing.TB, options snapshot.PolicyOptions) *analysis.Policy {
	s := testkit.Must(snapshot.NewBuilder(snapshot.Options{Policy: options})).Build(files.NewReader())
	testkit.Check(t, s.Err())
	return analysis.New(s)
}

func buildWorld(t *testing.T, policy world.Policy) *analysis.Policy {
	dir := t.TempDir()
	return build(t, snapshot.PolicyOptions{Paths: []string{dir}, Modes: []string{"RBAC", "ABAC"}, ABACFile: testkit.Must(policy.Write(dir))})
}

func TestDiffIsEmptyExactlyWhenNoAnswerChanges(t *testing.T) {
	t.Parallel()
	users, questions := world.Users(), world.Questions()
	const seeds = 80
	unchanged := 0
	for seed := range uint64(seeds) {
		d := world.NewDice(seed)
		old := d.Policy()
		next := world.Policy{Manifests: slices.Clone(old.Manifests), ABAC: old.ABAC}
		if i := d.IntN(world.Objects + 3); i < world.Objects {
			next.Manifests[i] = d.Manifest(i)
		} else if i == world.Objects {
			next.ABAC = []string{d.ABACLine()}
		} else {
			// A small edit, which other grants often make harmless.
			i = d.IntN(world.Objects)
			next.Manifests[i] = strings.Replace(old.Manifests[i], d.One(`"get" "list" "delete"`), d.One(`"get" "list"`), 1)
		}
		slices.Reverse(next.Manifests)
		before, after := buildWorld(t, old), buildWorld(t, next)

		var gained, lost bool
		for _, user := range users {
			for _, a := range questions {
				a.User = user
				was := testkit.Must(before.Authorizer.Authorize(t.Context(), &a)).Verdict == engines.Allow
				is := testkit.Must(after.Authorizer.Authorize(t.Context(), &a)).Verdict == engines.Allow
				gained, lost = gained || is && !was, lost || was && !is
			}
		}
		diff := analysis.Diff(before, after)
		has := func(gain bool) bool {
			return slices.ContainsFunc(diff.Access, func(c analysis.AccessChange) bool { return c.Gained == gain })
		}
		if has(true) != gained || has(false) != lost || diff.Empty() == (gained || lost) {
			t.Fatalf("seed %d: gained %t and lost %t, but the diff is %+v\nbefore:\n%s\n\nafter:\n%s", seed, gained, lost, diff, old, next)
		}
		if diff.Empty() {
			unchanged++
		}
	}
	if unchanged < seeds/10 || unchanged > seeds*9/10 {
		t.Errorf("%d of %d edits changed nothing: too one-sided to show much", unchanged, seeds)
	}
}

// Spelling out each grant would take dozens of allocations for each rule of each binding.
func TestDiffDoesNotSpellOutUnchangedGrants(t *testing.T) {
	const bindings = 1000
	shared := testkit.ClusterRole("r", `{apiGroups: [""], resources: [pods], verbs: [get]}`)
	for i := range bindings {
		shared += testkit.Bind(fmt.Sprint("u", i), "edit", fmt.Sprint("n", i))
	}
	load := func(more string) *analysis.Policy {
		return build(t, snapshot.PolicyOptions{Paths: []string{testkit.File(t, "p.yaml", shared+more)}, Modes: []string{"RBAC"}})
	}
	before, after := load(""), load(testkit.Bind("new", "r", "n1")+`---
{apiVersion: kube-extauthz/v1, kind: DenyRule, metadata: {name: d}, spec: {subjects: [{kind: User, name: u2}], namespaces: [n2],
  rules: [{apiGroups: [""], resources: [configmaps], verbs: [delete]}]}}`)
	var diff *analysis.Difference
	if allocations := testing.AllocsPerRun(1, func() { diff = analysis.Diff(before, after) }); allocations > 20*bindings || len(diff.Access) != 2 {
		t.Errorf("%v allocations gave %+v", allocations, diff.Access)
	}
}

func TestDiffAsksOnlyAboutTheUsersWhomADenyRuleConcerns(t *testing.T) {
	const bindings = 1000
	shared := strings.Replace(testkit.Bind("dev", "view", "team"), "kind: User", "kind: Group", 1)
	for i := range bindings {
		shared += testkit.Bind(fmt.Sprint("u", i), "view", fmt.Sprint("n", i))
	}
	load := func(whom string) *analysis.Policy {
		text := shared
		if whom != "" {
			text += "---\n{apiVersion: kube-extauthz/v1, kind: DenyRule, metadata: {name: d}, spec: {" + whom +
				", rules: [{apiGroups: [''], resources: [configmaps], verbs: [list]}]}}"
		}
		return build(t, snapshot.PolicyOptions{Paths: []string{testkit.File(t, "p.yaml", text)}, Modes: []string{"RBAC"}})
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
		var diff *analysis.Difference
		allocations := testing.AllocsPerRun(1, func() { diff = analysis.Diff(before, after) })
		want := []analysis.AccessChange{
			{Subject: "User u5", Gained: c.gained, Verbs: []string{"list"}, Resource: "configmaps", Namespace: "n5"},
			{Subject: "User u5 when in Group dev", Gained: c.gained, Verbs: []string{"list"}, Resource: "configmaps", Namespace: "team"},
		}
		if allocations > 20*bindings || !reflect.DeepEqual(diff.Access, want) {
			t.Errorf("from %q to %q: %v allocations gave %+v", c.before, c.after, allocations, diff.Access)
		}
	}
}
