package wherecan_test

import (
	"slices"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/wherecan"
)

func TestEachNamespaceThatThePipelineAllowsIsListedAndNoOther(t *testing.T) {
	t.Parallel()
	users, allowedCount := append(world.Users(), world.Nodes()...), 0
	pools := [][]attributes.Attributes{world.Questions(), world.Questions(), world.NodeQuestions()}
	for seed := range uint64(40) {
		d := world.NewDice(seed)
		policy := d.WithNodes(d.WithGrants(d.Policy(), seed%2 == 0))
		if seed%4 > 1 {
			policy = d.WithTeam(policy)
		}
		table := tables.OfWorld(t, policy)
		decider := trial.New(table)
		for range 1000 {
			pool := pools[d.IntN(3)]
			a := pool[d.IntN(len(pool))]
			if a.User = users[d.IntN(len(users))]; !a.ResourceRequest {
				continue
			}
			asked := a
			if asked.FieldSelector = nil; d.IntN(2) == 0 {
				asked.Name = ""
			}
			reach := wherecan.List(table, asked)
			here := func(f wherecan.Foothold) bool { return tables.InNamespace(f.Namespace, &a) }
			allowed := decider.Checks(t.Context(), a.User, []attributes.Attributes{a}, 1).Allowed()
			plain := a.Namespace != "" && slices.ContainsFunc(reach.Allowed, func(f wherecan.Foothold) bool { return here(f) && f.Condition == "" }) &&
				!slices.ContainsFunc(reach.Denied, func(d access.Denial) bool {
					return len(d.Namespaces) == 0 || policyrule.PatternsMatch(d.Namespaces, a.Namespace)
				})
			if allowed && !slices.ContainsFunc(slices.Concat(reach.Allowed, reach.Partial), here) || plain && !allowed {
				t.Fatalf("seed %d: %s as %v is allowed: %t, but where-can %s gives %+v\n%s", seed, access.Describe(&a), a.User, allowed, access.Describe(&asked), reach, policy)
			}
			if allowed {
				allowedCount++
			}
		}
	}
	if allowedCount < 2000 {
		t.Errorf("only %d were allowed", allowedCount)
	}
}

func TestAStarBesideOtherNamespacesIsNotClusterWide(t *testing.T) {
	for namespaces, want := range map[string]string{"'*'": "", "'*', dev": "in one namespace at a time"} {
		table := tables.Of(t, "{apiVersion: kube-extauthz.github.io/v1, kind: Grant, metadata: {name: g}, spec: {subjects: [{kind: User, name: ann}], "+
			"roleRef: {kind: ClusterRole, name: view}, namespaces: ["+namespaces+"]}}")
		reach := wherecan.List(table, attributes.Attributes{User: attributes.User{Name: "ann"}, ResourceRequest: true, Verb: "list", Resource: "pods"})
		if i := slices.IndexFunc(reach.Allowed, func(f wherecan.Foothold) bool { return f.Namespace == "*" }); i < 0 || reach.Allowed[i].Condition != want {
			t.Errorf("%s: got %+v", namespaces, reach.Allowed)
		}
	}
}
