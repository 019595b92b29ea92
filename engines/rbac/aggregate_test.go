package rbac_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
)

// labelled is a ClusterRole that selects those with any of the other labels. Its own rule is for its name.
func labelled(name, label string, selected ...string) *rbac.Role {
	role := &rbac.Role{Cluster: true, Name: name, Labels: map[string]string{"to": label}, Rules: []rbac.Rule{
		{PolicyRule: rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{name}}},
	}}
	for _, value := range selected {
		role.Aggregates = append(role.Aggregates, metav1.LabelSelector{MatchLabels: map[string]string{"to": value}})
	}
	return role
}

// shapes give the i-th aggregating role and the i-th plain one, and tell whether the first ends up with all.
var shapes = map[string]struct {
	pair func(i, next, afterNext string) (aggregating, plain *rbac.Role)
	all  bool
}{
	"one member each":  {func(i, _, _ string) (a, p *rbac.Role) { return labelled("a"+i, "", i), labelled("p"+i, i) }, false},
	"the same members": {func(i, _, _ string) (a, p *rbac.Role) { return labelled("a"+i, "", "x"), labelled("p"+i, "x") }, true},
	"a chain":          {func(i, next, _ string) (a, p *rbac.Role) { return labelled("a"+i, i, next), labelled("p"+i, next) }, true},
	"a chain with shortcuts": {func(i, next, afterNext string) (a, p *rbac.Role) {
		return labelled("a"+i, i, "own"+i, next, afterNext), labelled("p"+i, "own"+i)
	}, true},
	"all select each other": {func(i, _, _ string) (a, p *rbac.Role) { return labelled("a"+i, "x", "x", i), labelled("p"+i, i) }, true},
}

func shaped(shape string, count int) (policy rbac.Policy) {
	for i := range count {
		aggregating, plain := shapes[shape].pair(fmt.Sprint(i), fmt.Sprint(i+1), fmt.Sprint(i+2))
		policy.Roles = append(policy.Roles, aggregating, plain)
	}
	return policy
}

// Work that grew with the square of the roles would run into the limit of steps.
func TestLargeAggregationsLoad(t *testing.T) {
	const count = 10_000
	for name, shape := range shapes {
		want := 1
		if shape.all {
			want = count
		}
		if members, _ := mustNew(t, shaped(name, count)).Resolve("", rbacv1.RoleRef{Kind: "ClusterRole", Name: "a0"}); len(members) != want {
			t.Errorf("%s: got %d members, want %d", name, len(members), want)
		}
	}
}

func TestAnAggregationPastTheLimitIsAnError(t *testing.T) {
	var policy rbac.Policy
	for i := range 4000 {
		role := labelled(fmt.Sprint(i), fmt.Sprint(i))
		role.File, role.Line = "roles.yaml", 7
		role.Aggregates = []metav1.LabelSelector{{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "to", Operator: "NotIn", Values: []string{role.Name}}}}}
		policy.Roles = append(policy.Roles, role)
	}
	if _, err := rbac.New(policy); err == nil || !strings.HasPrefix(err.Error(), "roles.yaml:7:1: ClusterRole ") ||
		!strings.Contains(err.Error(), "more than 10000000 steps") {
		t.Errorf("got %v", err)
	}
}

func TestAggregationAgreesWithAPlainWalk(t *testing.T) {
	for seed := range uint64(300) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		label := func() string { return fmt.Sprint(d.IntN(4 + int(seed%20))) }
		var policy rbac.Policy
		for i := range 24 {
			role := labelled(fmt.Sprint("r", i), label(), []string{label(), label()}[:d.IntN(3)]...)
			role.Labels[d.one("a", "b", "c", "d")] = ""
			if len(role.Aggregates) > 0 && d.IntN(3) == 0 {
				role.Aggregates[0] = metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
					{Key: "to", Operator: metav1.LabelSelectorOperator(d.one("In", "NotIn")), Values: []string{label(), label()}},
					{Key: "a", Operator: metav1.LabelSelectorOperator(d.one("Exists", "DoesNotExist"))},
				}}
			}
			policy.Roles = append(policy.Roles, role)
			policy.Bindings = append(policy.Bindings, &rbac.Binding{
				Cluster: true, Name: role.Name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: role.Name}},
			})
		}
		authorizer := mustNew(t, policy)
		for i, role := range policy.Roles {
			reached := map[*rbac.Role]bool{}
			walk(t, policy.Roles, role, reached)
			maps.DeleteFunc(reached, func(r *rbac.Role, _ bool) bool { return len(r.Aggregates) > 0 })
			members, _ := authorizer.Resolve("", policy.Bindings[i].RoleRef)
			for _, other := range policy.Roles {
				a := attributes.Attributes{User: attributes.User{Name: role.Name}, Verb: "get", ResourceRequest: true, Resource: other.Name}
				decision, err := authorizer.Authorize(t.Context(), &a)
				if want := reached[other]; err != nil || len(members) != len(reached) || slices.Contains(members, other) != want || (decision.Verdict == engines.Allow) != want {
					t.Fatalf("seed %d: %s has %s: want %t, got %v and %d members of %d", seed, role.Name, other.Name, want, decision.Verdict, len(members), len(reached))
				}
			}
		}
	}
}

func walk(t *testing.T, roles []*rbac.Role, from *rbac.Role, reached map[*rbac.Role]bool) {
	reached[from] = true
	for i := range from.Aggregates {
		selector, err := metav1.LabelSelectorAsSelector(&from.Aggregates[i])
		if err != nil {
			t.Fatal(err)
		}
		for _, role := range roles {
			if !reached[role] && selector.Matches(labels.Set(role.Labels)) {
				walk(t, roles, role, reached)
			}
		}
	}
}

func BenchmarkAggregation(b *testing.B) {
	for _, shape := range slices.Sorted(maps.Keys(shapes)) {
		for _, count := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(shape, "/", count), func(b *testing.B) {
				policy := shaped(shape, count)
				for b.Loop() {
					mustNew(b, policy)
				}
			})
		}
	}
}
