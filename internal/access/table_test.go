package access_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
)

// agree fails the test if the table's Yes or No is not the engines' answer.
func agree(t *testing.T, table *access.Table, a *attributes.Attributes, policy world.Policy) access.Verdict {
	t.Helper()
	verdict := table.Ask(a)
	allowed := testkit.Must(table.Authorizer.Authorize(t.Context(), a)).Verdict == engines.Allow
	if verdict != access.If && allowed != (verdict == access.Yes) {
		t.Fatalf("%+v: the table says %d, and the engines allow it: %t\n%s", a, verdict, allowed, policy)
	}
	return verdict
}

func TestTheTableAnswersAsTheEnginesDo(t *testing.T) {
	t.Parallel()
	users, questions, seen := world.Users(), world.Questions(), map[access.Verdict]int{}
	for seed := range uint64(60) {
		d := world.NewDice(seed)
		policy := d.WithGrants(d.Policy(), seed%2 == 0)
		if seed%4 > 1 {
			policy = d.WithTeam(policy)
		}
		table := tables.OfWorld(t, policy)
		for range 4000 {
			a := questions[d.IntN(len(questions))]
			a.User, a.Time = users[d.IntN(len(users))], time.Date([]int{2019, 2100, 2200}[d.IntN(3)], 1, 1, 0, 0, 0, 0, time.UTC)
			a.ClientAddress, _ = netip.ParseAddr(world.Addresses()[d.IntN(4)])
			verdict := agree(t, table, &a, policy)
			if seen[verdict]++; verdict == access.If && seed%2 == 1 {
				t.Fatalf("%+v is open in a policy without terms\n%s", a, policy)
			}
		}
	}
	if min(seen[access.No], seen[access.If], seen[access.Yes]) < 500 {
		t.Errorf("too one-sided: %v", seen)
	}
}

func TestANodesRowsAreAllThatItsEngineAllows(t *testing.T) {
	t.Parallel()
	for _, version := range []engines.KubernetesVersion{engines.Kubernetes134, engines.Kubernetes137} {
		allowed := 0
		for seed := range uint64(4) {
			policy, dir := world.NewDice(seed).WithNodes(world.Policy{}), t.TempDir()
			testkit.Must(policy.Write(dir))
			table := tables.Load(t, snapshot.PolicyOptions{Paths: []string{dir + "/policy.yaml"}, Modes: []string{"Node", "RBAC"}, EmulatedVersion: version})
			for _, a := range world.NodeQuestions() {
				for _, a.User = range append(world.Nodes(), attributes.User{Name: "system:node:a"}) {
					switch agree(t, table, &a, policy) {
					case access.Yes:
						allowed++
					case access.If:
						t.Fatalf("%+v is open", a)
					}
				}
			}
		}
		if allowed < 1000 {
			t.Errorf("%s: only %d were allowed", version, allowed)
		}
	}
}
