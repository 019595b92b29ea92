//go:build e2e

package e2e_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

const rbacAPI = "/apis/rbac.authorization.k8s.io/v1"

func TestE2EBuiltinRolesAreTheClusters(t *testing.T) {
	cluster := kube.Start(t)
	cluster.StartAggregation()
	waitForAggregation(t, cluster)
	builtin := manifest.BuiltinRoles(engines.Kubernetes134)
	engine := testkit.Must(rbac.New(rbac.Policy{Roles: builtin}))
	if len(builtin) == 0 {
		t.Fatal("there are no built-in roles")
	}
	for _, ours := range builtin {
		theirs := testkit.Must(kube.Get[rbacv1.ClusterRole](cluster.Client, rbacAPI+"/clusterroles/"+ours.Name))
		var rules []rbacv1.PolicyRule
		members, _ := engine.Resolve("", rbacv1.RoleRef{Kind: "ClusterRole", Name: ours.Name})
		for _, member := range members {
			for _, rule := range member.Rules {
				rules = append(rules, rule.PolicyRule)
			}
		}
		_, missing := validation.Covers(rules, theirs.Rules)
		_, extra := validation.Covers(theirs.Rules, rules)
		if len(missing)+len(extra) > 0 {
			t.Errorf("%s lacks %v, and has the extra %v", ours.Name, missing, extra)
		}
		if diff := cmp.Diff(theirs.Labels, ours.Labels) + cmp.Diff(selectorsOf(theirs), ours.Aggregates); diff != "" {
			t.Errorf("%s (-theirs +ours):\n%s", ours.Name, diff)
		}
	}
}

func selectorsOf(role *rbacv1.ClusterRole) []metav1.LabelSelector {
	if role.AggregationRule == nil {
		return nil
	}
	return role.AggregationRule.ClusterRoleSelectors
}

// waitForAggregation waits until the controller has nothing left to do: each
// aggregated role has just the rules of those that it selects.
func waitForAggregation(t *testing.T, cluster *kube.Cluster) {
	t.Helper()
	testkit.Eventually(t, "aggregation has settled", func() bool {
		roles := testkit.Must(kube.Get[rbacv1.ClusterRoleList](cluster.Client, rbacAPI+"/clusterroles")).Items
		return !slices.ContainsFunc(roles, func(role rbacv1.ClusterRole) bool {
			var selected []rbacv1.PolicyRule
			for _, written := range selectorsOf(&role) {
				selector := testkit.Must(metav1.LabelSelectorAsSelector(&written))
				for _, other := range roles {
					if other.Name != role.Name && selector.Matches(labels.Set(other.Labels)) {
						selected = append(selected, other.Rules...)
					}
				}
			}
			return role.AggregationRule != nil && !slices.Equal(ruleSet(selected), ruleSet(role.Rules))
		})
	})
}

func ruleSet(rules []rbacv1.PolicyRule) []string {
	texts := make([]string, len(rules))
	for i := range rules {
		texts[i] = rules[i].String()
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}
