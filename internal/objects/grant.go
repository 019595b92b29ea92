package objects

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/engines/grant"
)

// Grant is a grant without its Condition.
type Grant struct {
	*grant.Grant
	Expression Expression
}

// GrantSpec has what a Grant says, and the engine's type has no place for. A field is nil if it is left out.
type GrantSpec struct {
	RoleRef   *rbacv1.RoleRef
	Condition *string
}

// CheckGrant refuses whatever could grant more than its author meant, such as an empty list that would
// narrow nothing. It sets the grant's ClusterRole.
func CheckGrant(g *grant.Grant, written GrantSpec, at At) {
	spec := at.Key("spec")
	if g.Subjects == nil {
		spec.Key("subjects").errorf("spec.subjects is required")
	}
	if g.Namespaces == nil && g.Team != "" {
		spec.Key("namespaces").errorf("spec.namespaces is required: list some of the team's, or give metadata.namespace")
	} else if g.Namespaces == nil {
		spec.Key("namespaces").errorf(`spec.namespaces is required: ["*"] is cluster-wide`)
	}
	refuseEmpty(g.Subjects, "subjects", spec)
	refuseEmpty(g.Rules, "rules", spec)
	refuseEmpty(g.Namespaces, "namespaces", spec)
	refuseEmpty(g.Names, "names", spec)
	checkFavouredSubjects(g.Subjects, spec.Key("subjects"))
	checkPatterns(g.Namespaces, "namespaces", spec)
	checkPatterns(g.Names, "names", spec)
	checkBounds(&g.Bounds, spec)
	if len(g.Namespaces) > 1 && slices.Contains(g.Namespaces, "*") {
		spec.Key("namespaces").warnf(`"*" is cluster-wide only when it stands alone: remove the other namespaces`)
	}

	switch ref, role := written.RoleRef, spec.Key("roleRef"); {
	case (ref == nil) == (g.Rules == nil):
		role.errorf("a Grant needs exactly one of spec.roleRef and spec.rules")
	case ref != nil:
		checkRoleRef(ref, role)
		if g.ClusterRole = ref.Name; ref.Kind == "Role" {
			role.errorf("a Grant can refer only to a ClusterRole: copy the Role's rules to spec.rules")
		}
	}
	for i := range g.Rules {
		rule, item := &g.Rules[i].PolicyRule, spec.Key("rules").Item(i)
		if isEmptyList(rule.ResourceNames) {
			item.errorf("an empty resourceNames would grant every name: give it an item, or remove the key")
		}
		checkGrantedRule(rule, true, item)
		if len(rule.NonResourceURLs) > 0 && (!g.ClusterWide() || len(g.Names) > 0) {
			item.errorf(`nonResourceURLs have no namespace or name: move them to a Grant with namespaces: ["*"] and without names`)
		}
	}
	if written.Condition != nil && strings.TrimSpace(*written.Condition) == "" {
		spec.Key("condition").errorf("condition is empty: write one, or remove the key")
	}
}
