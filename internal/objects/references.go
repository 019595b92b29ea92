package objects

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// CheckReferences warns of what a file seems to grant and does not, and of what a cluster grants to everyone.
func CheckReferences(built *rbac.Authorizer, problems *problem.List) {
	policy := built.Policy()
	for _, binding := range policy.Bindings {
		if binding.File == "" {
			warnOfBroadPaths(binding, built, problems)
		} else if _, exists := built.Resolve(binding.Namespace, binding.RoleRef); !exists {
			source := binding.Source()
			problems.Warnf(PositionOf(source), "%s: %s %q does not exist, so the binding grants nothing",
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
			problems.Warnf(PositionOf(source), "%s: aggregation replaces its own rules: move them to a ClusterRole that it selects", source.Object)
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

// CheckGrantedRoles warns of each of the grants whose role the engine lacks.
func CheckGrantedRoles(grants []*grant.Grant, built *grant.Authorizer) (warnings problem.List) {
	for _, g := range grants {
		if _, exists := built.RolesOf(g); !exists {
			warnings.Warnf(PositionOf(g.Source()), "%s: ClusterRole %q does not exist, so it grants nothing", g.Source().Object, g.ClusterRole)
		}
	}
	return warnings
}

// warnOfBroadPaths is about a cluster's own additions: a path that is harmless on kube-apiserver may be anything on another backend.
func warnOfBroadPaths(binding *rbac.Binding, built *rbac.Authorizer, warnings *problem.List) {
	i := slices.IndexFunc(binding.Subjects, isEveryone)
	if i < 0 || !binding.Cluster {
		return
	}
	var broad []string
	roles, _ := built.Resolve("", binding.RoleRef)
	for _, role := range roles {
		for _, rule := range role.Rules {
			for _, path := range rule.NonResourceURLs {
				if strings.HasSuffix(path, "*") && (!binding.Stock || !policyrule.IsDiscoveryPattern(path)) && !slices.Contains(broad, path) {
					broad = append(broad, path)
				}
			}
		}
	}
	if len(broad) > 0 {
		warnings.Warnf(problem.Position{}, "the cluster's %s opens %s to %s: if that is too wide for this backend, leave it out with --policy-binding-selector",
			binding.Source().Object, strings.Join(broad, ", "), binding.Subjects[i].Name)
	}
}

func isEveryone(s rbacv1.Subject) bool {
	return s.Kind == rbacv1.GroupKind && (s.Name == attributes.AllAuthenticated || s.Name == attributes.AllUnauthenticated) ||
		s.Kind == rbacv1.UserKind && s.Name == attributes.Anonymous
}
