package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	grantengine "github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

type namedSubject struct {
	Subject
	name string
}

func containsFold(text, part string) bool {
	return part == "" || strings.Contains(strings.ToLower(text), strings.ToLower(part))
}

// matrixSubjects returns whom the policy names for the namespace, in order.
func (p *Policy) matrixSubjects(q MatrixQuery) []namedSubject {
	var all []namedSubject
	add := func(subjects ...Subject) {
		for _, subject := range subjects {
			if name := subject.String(); containsFold(name, q.Subject) {
				all = append(all, namedSubject{subject, name})
			}
		}
	}
	for binding := range p.bindings() {
		if binding.Cluster || binding.Namespace == q.Namespace {
			add(subjectsOf(binding.Subjects, binding.Namespace)...)
		}
	}
	for _, g := range p.otherGrants() {
		if g.namespace == everywhere || g.namespace == q.Namespace {
			add(g.subject)
		}
	}
	for _, g := range p.granter.Grants() {
		if g.InNamespace(q.Namespace) {
			add(subjectsOf(g.Subjects, "")...)
		}
	}
	for _, rule := range p.denyRules {
		if q.Namespace == "" || len(rule.Namespaces) == 0 || policyrule.PatternsReach(rule.Namespaces, q.Namespace) {
			add(slices.Concat(subjectsOf(rule.Subjects, ""), p.exceptionsOf(rule))...)
		}
	}
	for _, group := range p.privileged {
		add(Subject{Groups: []string{group}})
	}
	if p.node != nil {
		add(nodeSubject(other))
	}
	slices.SortFunc(all, func(a, b namedSubject) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(all, func(a, b namedSubject) bool { return a.name == b.name && a.User == b.User })
}

// grantsIn is grants, without the work on other namespaces' bindings.
func (p *Policy) grantsIn(namespace string, wanted func(Subject) bool) []*grant {
	var grants []*grant
	keep := func(g *grant) bool {
		grants = append(grants, g)
		return true
	}
	type use struct {
		subject string
		role    rbacv1.RoleRef
	}
	seen := map[use]bool{}
	for binding := range p.bindings() {
		if !binding.Cluster && binding.Namespace != namespace {
			continue
		}
		for _, subject := range subjectsOf(binding.Subjects, binding.Namespace) {
			if wanted(subject) && !seen[use{subject.String(), binding.RoleRef}] {
				seen[use{subject.String(), binding.RoleRef}] = true
				p.yieldBinding(binding, subject, keep)
			}
		}
	}
	here := slices.DeleteFunc(slices.Clone(p.granter.Grants()), func(g *grantengine.Grant) bool { return !g.InNamespace(namespace) })
	p.yieldGrants(here, wanted, keep)
	for _, g := range p.otherGrants() {
		if (g.namespace == everywhere || g.namespace == namespace) && wanted(g.subject) {
			grants = append(grants, g)
		}
	}
	return grants
}

// matrixTarget is a column as a rule spells it.
type matrixTarget struct{ group, resource, path string }

// matrixColumns puts what the policy's own files name before the long lists of the stock roles.
func (p *Policy) matrixColumns(q MatrixQuery, grants []*grant) []MatrixColumn {
	const written, stock, stockSubresource, rest = 0, 1, 2, 3
	ranks := map[matrixTarget]int{{group: "*", resource: "*"}: rest}
	add := func(target matrixTarget, rank int) {
		if rank == stock && strings.Contains(target.resource, "/") {
			rank = stockSubresource
		}
		if earlier, seen := ranks[target]; (!seen || rank < earlier) && containsFold(target.name(), q.Resource) {
			ranks[target] = rank
		}
	}
	addRule := func(rule *rbacv1.PolicyRule, rank int) {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				add(matrixTarget{group: group, resource: resource}, rank)
			}
		}
		for _, path := range rule.NonResourceURLs {
			add(matrixTarget{path: path}, rank)
		}
	}
	for _, g := range grants {
		if g.ruleAt.File == "" {
			addRule(g.rule, stock)
		} else {
			addRule(g.rule, written)
		}
	}
	for _, rule := range p.denyRules {
		for i := range rule.Rules {
			addRule(&rule.Rules[i], written)
		}
	}
	if all := (matrixTarget{group: "*", resource: "*"}); !containsFold(all.name(), q.Resource) {
		delete(ranks, all)
	}

	var columns []MatrixColumn
	for _, target := range slices.SortedFunc(maps.Keys(ranks), func(a, b matrixTarget) int {
		return cmp.Or(cmp.Compare(ranks[a], ranks[b]), cmp.Compare(a.path, b.path), cmp.Compare(a.resource, b.resource), cmp.Compare(a.group, b.group))
	}) {
		columns = append(columns, target.column(q.Namespace))
	}
	return columns
}

func (t matrixTarget) name() string { return cmp.Or(t.path, ResourceName(t.group, t.resource, "")) }

// column asks about a wildcard with a value that only a wildcard matches.
func (t matrixTarget) column(namespace string) MatrixColumn {
	concrete := func(value string) string {
		if value == "*" {
			return other
		}
		return value
	}
	c := MatrixColumn{Name: t.name()}
	if t.path != "" {
		c.Verbs, c.question.Path = []string{"get", "post", "put", "patch", "delete"}, t.path
		if prefix, isPattern := strings.CutSuffix(t.path, "*"); isPattern {
			c.question.Path = cmp.Or(strings.TrimRight(prefix, "*"), "/") + other
		}
	} else {
		resource, subresource, _ := strings.Cut(t.resource, "/")
		c.Verbs = []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}
		c.question = attributes.Attributes{
			ResourceRequest: true, Namespace: namespace, APIGroup: concrete(t.group), APIVersion: "*", Resource: concrete(resource), Subresource: concrete(subresource),
		}
	}
	c.Check = decisionlog.CheckOf(&c.question)
	return c
}

// namespacesNear returns all that the policy names or, if those are too many, the ones from this one on.
func (p *Policy) namespacesNear(namespace string) []string {
	named := map[string]bool{}
	for binding := range p.bindings() {
		named[binding.Namespace] = true
	}
	for _, g := range p.otherGrants() {
		named[g.namespace] = true
	}
	for _, g := range p.granter.Grants() {
		for _, name := range g.Namespaces {
			named[name] = true
		}
	}
	for _, rule := range p.denyRules {
		for _, name := range rule.Namespaces {
			named[name] = true
		}
	}
	delete(named, "")
	delete(named, everywhere)
	all := slices.Sorted(maps.Keys(named))
	first, _ := slices.BinarySearch(all, namespace)
	near, _ := pageOf(all, min(first, len(all)-matrixNamespaces), matrixNamespaces)
	return near
}
