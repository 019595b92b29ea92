package diff_test

import (
	"slices"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/diff"
)

func TestDiffCoversEachAnswerThatATeamsDenyRuleChanges(t *testing.T) {
	t.Parallel()
	users, questions, changes := world.Users(), world.Questions(), map[bool]int{}
	for seed := range uint64(24) {
		d := world.NewDice(seed)
		old := d.WithTeam(d.WithGrants(d.Policy(), false))
		next, handedBack := old, seed%2 == 0
		if next.Manifests = slices.Clone(old.Manifests); handedBack {
			next.TeamOwns = "" // The same rules now reach lists across namespaces too.
		} else {
			next.Manifests[len(next.Manifests)-1] = d.TeamsDenyRule("t1", old.TeamOwns)
		}
		before, after := tables.OfWorld(t, old), tables.OfWorld(t, next)
		got := diff.Between(before, after)
		for range 10_000 {
			a := questions[d.IntN(len(questions))]
			a.User = users[d.IntN(len(users))]
			was, is := decide(t, before, &a).Verdict == engines.Allow, decide(t, after, &a).Verdict == engines.Allow
			if was == is {
				continue
			}
			changes[handedBack]++
			if !listed(got, &a, is) {
				t.Fatalf("seed %d: %s as %v is now allowed: %t, but the diff is %+v\nbefore:\n%s\n\nafter:\n%s", seed, access.Describe(&a), a.User, is, got, old, next)
			}
		}
	}
	if changes[true] < 100 || changes[false] < 100 {
		t.Errorf("too few answers changed: %v", changes)
	}
}
