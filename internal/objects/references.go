package objects

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// Underlay returns the roles, and those of defaults that they do not redefine.
func Underlay(roles, defaults []*rbac.Role) []*rbac.Role {
	defined := make(map[[2]string]bool, len(roles))
	for _, role := range roles {
		defined[[2]string{role.Namespace, role.Name}] = true
	}
	all := slices.Clip(roles)
	for _, role := range defaults {
		if !defined[[2]string{role.Namespace, role.Name}] {
			all = append(all, role)
		}
	}
	return all
}

// CheckReferences warns of what a file seems to grant, and does not.
func CheckReferences(policy rbac.Policy, built *rbac.Authorizer, problems *problem.List) {
	for _, binding := range policy.Bindings {
		if _, exists := built.Resolve(binding.Namespace, binding.RoleRef); !exists && binding.File != "" {
			source := binding.Source()
			problems.Warnf(positionOf(source), "%s: %s %q does not exist, so the binding grants nothing",
				source.Object, binding.RoleRef.Kind, binding.RoleRef.Name)
		}
	}
	for _, role := range policy.Roles {
		if len(role.Aggregates) == 0 || len(role.Rules) == 0 || role.File == "" {
			continue
		}
		members, _ := built.Resolve("", rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name})
		if covered, _ := validation.Covers(rulesOf(members...), rulesOf(role)); !covered {
			source := role.Source()
			problems.Warnf(positionOf(source), "%s: aggregation replaces its own rules: move them to a ClusterRole that it selects", source.Object)
		}
	}
}

func rulesOf(roles ...*rbac.Role) []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	for _, role := range roles {
		for _, rule := range role.Rules {
			rules = append(rules, rule.PolicyRule)
		}
	}
	return rules
}
