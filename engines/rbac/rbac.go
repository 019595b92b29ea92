// Package rbac is Kubernetes' role-based authorizer.
//
// Bindings are indexed by subject and namespace, so a decision reads only the
// caller's own. It never denies: without a matching rule it has no opinion.
package rbac

import (
	"cmp"
	"context"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Authorizer decides by an immutable Policy.
type Authorizer struct {
	policy   Policy
	roles    map[roleKey]*maskedRole
	bindings []resolvedBinding
	scopes   map[string]int32
	subjects subjectIndex
}

// EngineName is "RBAC".
func (*Authorizer) EngineName() string { return "RBAC" }

// Inspect describes the engine to this module's tools. Other modules cannot use it.
func (z *Authorizer) Inspect(f *inspect.Facts) {
	f.Rules = func(yield func(*rbacv1.PolicyRule) bool) {
		for _, role := range z.policy.Roles {
			for i := range role.Rules {
				if !yield(&role.Rules[i].PolicyRule) {
					return
				}
			}
		}
	}
}

// Authorize allows a request that a rule bound to the user covers. The
// decision's source is the binding.
func (z *Authorizer) Authorize(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
	namespace := ""
	if a.ResourceRequest {
		namespace = a.Namespace
	}
	var missing missingRoles
	lists, wanted := z.subjects.heldBy(&a.User, make(held, 0, 8)), policyrule.MaskOfRequest(a)
	for g := range z.grantsIn(lists, namespace, wanted) {
		binding := &z.bindings[g.binding]
		if binding.role == nil {
			missing.add(&binding.RoleRef)
		} else if binding.allows(a, wanted) && (!a.WithoutTeams || !binding.isATeams()) {
			return engines.Decision{
				Verdict: engines.Allow,
				Engine:  z.EngineName(),
				Reason:  binding.reason(&binding.Subjects[lists.firstSubject(g)]),
				Source:  binding.Source(),
			}, nil
		}
	}
	return engines.Decision{Verdict: engines.NoOpinion, Reason: missing.reason()}, nil
}

// RulesFor lists the rules bound to the user. The error names missing roles.
func (z *Authorizer) RulesFor(_ context.Context, user attributes.User, namespace string) (engines.Rules, error) {
	var rules engines.Rules
	var missing missingRoles
	listed := map[int32]bool{}
	for g := range z.grantsIn(z.subjects.heldBy(&user, nil), namespace, 0) {
		if listed[g.binding] {
			continue
		}
		listed[g.binding] = true
		binding := &z.bindings[g.binding]
		if binding.role == nil {
			missing.add(&binding.RoleRef)
			continue
		}
		for _, role := range append([]*maskedRole{binding.role}, binding.role.members...) {
			for _, masked := range role.rules {
				list(&rules, masked.rule)
			}
		}
	}
	return rules, missing.err()
}

func list(rules *engines.Rules, rule *rbacv1.PolicyRule) {
	if len(rule.Resources) > 0 {
		rules.Resource = append(rules.Resource, authorizationv1.ResourceRule{
			Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames,
		})
	}
	if len(rule.NonResourceURLs) > 0 {
		rules.NonResource = append(rules.NonResource, authorizationv1.NonResourceRule{
			Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs,
		})
	}
}

func (b *resolvedBinding) allows(a *attributes.Attributes, wanted mask) bool {
	if b.Stock && !a.ResourceRequest {
		return slices.ContainsFunc(b.role.roles, func(role *Role) bool {
			return slices.ContainsFunc(role.Rules, func(rule Rule) bool { return policyrule.StockAllows(&rule.PolicyRule, a) })
		})
	}
	return anyAllows(b.rules, a, wanted) || slices.ContainsFunc(b.role.members, func(member *maskedRole) bool {
		return member.sum.MayAllow(wanted) && anyAllows(member.rules, a, wanted)
	})
}

// isATeams takes in the platform's binding of a Role that a team writes.
func (b *resolvedBinding) isATeams() bool {
	return b.Team != "" || slices.ContainsFunc(b.role.roles, func(role *Role) bool { return role.Team != "" })
}

func anyAllows(rules []maskedRule, a *attributes.Attributes, wanted mask) bool {
	for _, masked := range rules {
		if masked.mask.MayAllow(wanted) && policyrule.Allows(masked.rule, a) {
			return true
		}
	}
	return false
}

// reason has kube-apiserver's wording, which puts a name before its namespace.
func (b *Binding) reason(subject *rbacv1.Subject) string {
	text := make([]byte, 0, 256)
	if b.Cluster {
		text = quote.Append(append(text, "RBAC: allowed by ClusterRoleBinding "...), b.Name)
	} else {
		text = quote.Append(append(text, "RBAC: allowed by RoleBinding "...), b.Name+"/"+b.Namespace)
	}
	text = quote.Append(append(append(append(text, " of "...), b.RoleRef.Kind...), ' '), b.RoleRef.Name)
	name := subject.Name
	if subject.Kind == rbacv1.ServiceAccountKind {
		name += "/" + cmp.Or(subject.Namespace, b.scope())
	}
	return string(quote.Append(append(append(append(text, " to "...), subject.Kind...), ' '), name))
}
