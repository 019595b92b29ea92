package rbac

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// grant is one subject of one binding, by position.
type grant struct {
	// scope numbers the binding's namespace, and is clusterScope for all.
	scope, binding, subject int32
	mask                    mask
}

const clusterScope = 0

func (g grant) compare(other grant) int {
	if g.scope != other.scope {
		return cmp.Compare(g.scope, other.scope)
	}
	return cmp.Compare(g.binding, other.binding)
}

// resolvedBinding is a binding with the rules that it grants.
type resolvedBinding struct {
	*Binding
	// role is nil if it does not exist. rules are its own, a step closer.
	role  *maskedRole
	rules []maskedRule
}

// New indexes a policy. A binding to a missing role grants nothing, as in
// Kubernetes. A namespaced object without a namespace, a role defined twice,
// an invalid selector and an aggregation of over ten million steps are errors.
func New(policy Policy) (*Authorizer, error) {
	roles, err := resolveRoles(policy.Roles)
	if err != nil {
		return nil, err
	}
	z := &Authorizer{
		policy:   policy,
		roles:    roles,
		bindings: make([]resolvedBinding, len(policy.Bindings)),
		scopes:   map[string]int32{"": clusterScope},
	}
	bySubject := map[policyrule.Subject][]grant{}
	for i, binding := range policy.Bindings {
		if !binding.Cluster && binding.Namespace == "" {
			return nil, fmt.Errorf("RoleBinding %s has no namespace", binding.Name)
		}
		if kind := binding.RoleRef.Kind; kind != "ClusterRole" && (binding.Cluster || kind != "Role") {
			return nil, fmt.Errorf("%s cannot refer to a role of kind %q", binding.Source().Object, kind)
		}
		z.bindings[i].Binding = binding
		m := ^mask(0) // A refusal names each missing role.
		if role := roles[keyOf(binding.Namespace, binding.RoleRef)]; role != nil {
			z.bindings[i], m = resolvedBinding{binding, role, role.rules}, role.sum
		}
		z.index(bySubject, int32(i), m)
	}
	z.subjects = newSubjectIndex(bySubject)
	return z, nil
}

func (z *Authorizer) index(bySubject map[policyrule.Subject][]grant, position int32, m mask) {
	binding := z.bindings[position]
	scope, known := z.scopes[binding.scope()]
	if !known {
		scope = int32(len(z.scopes))
		z.scopes[binding.scope()] = scope
	}
	for i := range binding.Subjects {
		subject, ok := policyrule.SubjectOf(&binding.Subjects[i], binding.scope())
		if grants := bySubject[subject]; ok && (len(grants) == 0 || grants[len(grants)-1].binding != position) {
			bySubject[subject] = append(grants, grant{scope, position, int32(i), m})
		}
	}
}

// Resolve returns the roles whose rules a binding in this namespace would grant
// by ref: the role itself, or all that it aggregates. They must not be changed.
func (z *Authorizer) Resolve(namespace string, ref rbacv1.RoleRef) (roles []*Role, exists bool) {
	role, exists := z.roles[keyOf(namespace, ref)]
	if !exists {
		return nil, false
	}
	return slices.Clip(role.roles), true
}

func keyOf(namespace string, ref rbacv1.RoleRef) roleKey {
	if ref.Kind == "ClusterRole" {
		return roleKey{name: ref.Name}
	}
	return roleKey{namespace, ref.Name}
}

// Policy returns what the Authorizer was built from. It must not be changed.
func (z *Authorizer) Policy() Policy { return z.policy }

func resolveRoles(roles []*Role) (map[roleKey]*maskedRole, error) {
	resolved := make(map[roleKey]*maskedRole, len(roles))
	for _, role := range roles {
		if !role.Cluster && role.Namespace == "" {
			return nil, fmt.Errorf("Role %s has no namespace", role.Name) //nolint:staticcheck // Role is a kind.
		}
		if _, twice := resolved[role.key()]; twice {
			return nil, fmt.Errorf("%s is defined twice", role.Source().Object)
		}
		resolved[role.key()] = maskRole(role)
	}
	return resolved, aggregate(roles, resolved)
}

// grantsIn yields the grants that may allow what is wanted: the cluster-wide
// ones, then those in the namespace.
func (z *Authorizer) grantsIn(lists held, namespace string, wanted mask) iter.Seq[grant] {
	return func(yield func(grant) bool) {
		for scope, last := int32(clusterScope), z.scopes[namespace]; ; scope = last {
			for l := range lists {
				grants := lists[l].grants
				for i := firstIn(grants, scope); i < len(grants) && grants[i].scope == scope; i++ {
					if grants[i].mask.MayAllow(wanted) && lists[l].genuine() && !yield(grants[i]) {
						return
					}
				}
			}
			if scope == last {
				return
			}
		}
	}
}

// firstIn finds where a scope's grants start. It halves a long list, and walks
// a short one, which memory delivers faster in order.
func firstIn(grants []grant, scope int32) (start int) {
	if len(grants) > 64 {
		start, _ = slices.BinarySearchFunc(grants, grant{scope: scope}, grant.compare)
	}
	for start < len(grants) && grants[start].scope < scope {
		start++
	}
	return start
}

// firstSubject is the subject that Kubernetes names in its reason: the first
// of the binding that applies to the user. A binding may have thousands, so
// this searches the user's grants and not the subjects.
func (lists held) firstSubject(found grant) int32 {
	for _, list := range lists {
		if found.subject == 0 {
			break
		}
		if i, ok := slices.BinarySearchFunc(list.grants, found, grant.compare); ok && list.genuine() {
			found.subject = min(found.subject, list.grants[i].subject)
		}
	}
	return found.subject
}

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
