package analysis

import (
	"iter"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// A large policy has millions of grants, and a change touches few. This file
// finds those by comparing bindings, so that the others are never spelt out.

// scope is whom a binding grants to, and where.
type scope struct {
	subject   policyrule.Subject
	namespace string
}

func scopesOf(binding *rbac.Binding) iter.Seq[scope] {
	return func(yield func(scope) bool) {
		for i := range binding.Subjects {
			if subject, ok := policyrule.SubjectOf(&binding.Subjects[i], binding.Namespace); ok && !yield(scope{subject, binding.Namespace}) {
				return
			}
		}
	}
}

// changedGrants returns the grants that only one of the policies has.
func changedGrants(before, after *Policy) []*grant {
	touched := touchedScopes(before, after)
	grantsOf := func(p *Policy) []*grant {
		return slices.Collect(p.probes(func(binding *rbac.Binding, s Subject) bool {
			subject := policyrule.Subject{Name: s.User + strings.Join(s.Groups, ""), Group: s.User == ""}
			return touched[scope{subject, binding.Namespace}]
		}))
	}
	type key struct {
		user, groups, namespace, rule string
		withSubresources              bool
	}
	ruleKeys := map[*rbacv1.PolicyRule]string{}
	return unmatched(grantsOf(before), grantsOf(after), func(g *grant) key {
		if ruleKeys[g.rule] == "" {
			ruleKeys[g.rule] = ruleKey(g.rule)
		}
		// No grant's subject has more than one group.
		return key{g.subject.User, strings.Join(g.subject.Groups, ""), g.namespace, ruleKeys[g.rule], g.withSubresources}
	})
}

// touchedScopes has every scope but those whose bindings and roles are the same in both policies.
func touchedScopes(before, after *Policy) map[scope]bool {
	touched := map[scope]bool{}
	touch := func(binding *rbac.Binding) {
		for s := range scopesOf(binding) {
			touched[s] = true
		}
	}
	unpaired := map[[2]string]*rbac.Binding{}
	for binding := range before.bindings() {
		unpaired[[2]string{binding.Namespace, binding.Name}] = binding
	}
	sameRole := oncePerRole(func(binding *rbac.Binding) bool {
		old, _ := before.rbac.Resolve(binding.Namespace, binding.RoleRef)
		next, _ := after.rbac.Resolve(binding.Namespace, binding.RoleRef)
		return slices.EqualFunc(old, next, func(a, b *rbac.Role) bool { return slices.EqualFunc(a.Rules, b.Rules, sameRule) })
	})
	for binding := range after.bindings() {
		name := [2]string{binding.Namespace, binding.Name}
		if old := unpaired[name]; old != nil && old.RoleRef == binding.RoleRef && slices.Equal(old.Subjects, binding.Subjects) && sameRole(binding) {
			delete(unpaired, name)
		} else {
			touch(binding)
		}
	}
	for _, binding := range unpaired {
		touch(binding)
	}
	return touched
}

func sameRule(a, b rbac.Rule) bool {
	return slices.Equal(a.Verbs, b.Verbs) && slices.Equal(a.APIGroups, b.APIGroups) && slices.Equal(a.Resources, b.Resources) &&
		slices.Equal(a.ResourceNames, b.ResourceNames) && slices.Equal(a.NonResourceURLs, b.NonResourceURLs)
}

// concernedBy tells the subjects that may have a member whom a changed deny rule treats differently.
func concernedBy(changed *deny.Rule, before, after *Policy) func(Subject) bool {
	differing := subjectsOf(changed.Subjects, "")
	// If the other policy's version differs only in whom it names, those whom both name fare the same.
	withoutSubjects := func(r deny.Rule) string {
		r.Subjects, r.ExceptSubjects = nil, nil
		return describeDenial(&r)
	}
	for _, twin := range slices.Concat(before.denyRules, after.denyRules) {
		if twin != changed && twin.Name == changed.Name && withoutSubjects(*twin) == withoutSubjects(*changed) {
			differing = slices.Concat(
				unmatched(subjectsOf(changed.Subjects, ""), subjectsOf(twin.Subjects, ""), Subject.String),
				unmatched(subjectsOf(changed.ExceptSubjects, ""), subjectsOf(twin.ExceptSubjects, ""), Subject.String))
		}
	}
	users := map[string]bool{}
	for _, subject := range differing {
		if subject.User == "" {
			return anySubject // Any user may be in a group.
		}
		users[subject.User] = true
	}
	return func(s Subject) bool { return s.User == "" || users[s.User] }
}

// grantsNear yields the grants that a deny rule may reach. Of bindings it takes only the wanted subjects.
func (p *Policy) grantsNear(denial *deny.Rule, wanted func(Subject) bool) iter.Seq[*grant] {
	reachesRole := oncePerRole(func(binding *rbac.Binding) bool {
		roles, _ := p.rbac.Resolve(binding.Namespace, binding.RoleRef)
		return slices.ContainsFunc(roles, func(role *rbac.Role) bool {
			return slices.ContainsFunc(role.Rules, func(rule rbac.Rule) bool { return mayReach(denial, &rule.PolicyRule) })
		})
	})
	return func(yield func(*grant) bool) {
		if !p.yieldGrants(p.granter.Grants(), wanted, func(g *grant) bool { return !mayReach(denial, g.rule) || yield(g) }) {
			return
		}
		for _, g := range p.constrainedProbes(denial.Rules, wanted) {
			if !yield(g) {
				return
			}
		}
		for g := range p.probes(func(binding *rbac.Binding, s Subject) bool {
			return wanted(s) && (binding.Cluster || len(denial.Namespaces) == 0 || policyrule.PatternsDeny(denial.Namespaces, binding.Namespace)) && reachesRole(binding)
		}) {
			if (g.withSubresources || mayReach(denial, g.rule)) && !yield(g) {
				return
			}
		}
	}
}

// mayReach asks about a rule's values as they are written, since to a deny rule "*" overlaps everything.
func mayReach(denial *deny.Rule, granted *rbacv1.PolicyRule) bool {
	a := attributes.Attributes{ResourceRequest: true, Namespace: "*"}
	for _, a.Verb = range granted.Verbs {
		for _, a.APIGroup = range granted.APIGroups {
			for _, a.Resource = range granted.Resources {
				if denial.Reaches(&a) {
					return true
				}
			}
		}
	}
	return len(granted.NonResourceURLs) > 0 && slices.ContainsFunc(denial.Rules, func(r rbacv1.PolicyRule) bool { return len(r.NonResourceURLs) > 0 })
}

// oncePerRole remembers the answer of a test that depends only on a binding's role.
func oncePerRole(test func(*rbac.Binding) bool) func(*rbac.Binding) bool {
	answers := map[[2]string]bool{}
	return func(binding *rbac.Binding) bool {
		role := [2]string{binding.Namespace, binding.RoleRef.Name}
		if binding.RoleRef.Kind == "ClusterRole" {
			role[0] = ""
		}
		answer, known := answers[role]
		if !known {
			answer = test(binding)
			answers[role] = answer
		}
		return answer
	}
}
