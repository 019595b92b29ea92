package rbac

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

type mask = policyrule.Mask

// maskedRole has a plain role's rules, or the plain roles that a role aggregates.
// It is shared, as are its lists: a thousand roles may aggregate the same ones.
type maskedRole struct {
	sum     mask
	rules   []maskedRule
	members []*maskedRole
	// roles are the members' own, or the plain role alone.
	roles []*Role
}

type maskedRule struct {
	mask mask
	rule *rbacv1.PolicyRule
}

func maskRole(role *Role) *maskedRole {
	masked := &maskedRole{rules: make([]maskedRule, len(role.Rules)), roles: []*Role{role}}
	for i := range role.Rules {
		rule := &role.Rules[i].PolicyRule
		masked.rules[i] = maskedRule{policyrule.MaskOfRule(rule), rule}
		masked.sum |= masked.rules[i].mask
	}
	return masked
}
