package analysis

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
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

// matrixSubjects returns, in order, whom the policy names for the namespace and for the columns, if any
// are given. One who is asked for by name is listed wherever the policy names it, lest it seem to have nothing.
func (p *Policy) matrixSubjects(q MatrixQuery, columns []MatrixColumn) []namedSubject {
	var all []namedSubject
	add := func(here bool, subjects ...Subject) {
		for _, subject := range subjects {
			if !here && q.Subject == "" {
				return
			}
			if name := subject.String(); containsFold(name, q.Subject) || containsFold(subject.User, q.Subject) {
				all = append(all, namedSubject{subject, name})
			}
		}
	}
	// ofNoColumn suits the walks over rules, which go on while it holds.
	ofNoColumn := func(g *grant) bool { return !anyQuestion(columns, g.coversSome) }
	type use struct {
		namespace string
		role      rbacv1.RoleRef
	}
	relevant := map[use]bool{}
	for binding := range p.bindings() {
		here := binding.Cluster || binding.Namespace == q.Namespace
		if key := (use{binding.Namespace, binding.RoleRef}); here && columns != nil {
			if _, known := relevant[key]; !known {
				relevant[key] = !p.yieldBinding(binding, Subject{}, ofNoColumn)
			}
			here = relevant[key]
		}
		add(here, subjectsOf(binding.Subjects, binding.Namespace)...)
	}
	for _, g := range p.otherGrants() {
		add((g.namespace == everywhere || g.namespace == q.Namespace) && (columns == nil || !ofNoColumn(g)), g.subject)
	}
	for _, g := range p.granter.Grants() {
		add(g.InNamespace(q.Namespace) && (columns == nil || !p.yieldGrant(g, Subject{}, ofNoColumn)), subjectsOf(g.Subjects, "")...)
	}
	for _, rule := range p.denyRules {
		here := q.Namespace == "" || len(rule.Namespaces) == 0 || policyrule.PatternsDeny(rule.Namespaces, q.Namespace)
		add(here && (columns == nil || anyQuestion(columns, func(a attributes.Attributes) bool { return rule.Reaches(&a) })), subjectsOf(rule.Subjects, "")...)
		add(here && columns == nil, p.exceptionsOf(rule)...)
	}
	for _, group := range p.privileged {
		add(true, Subject{Groups: []string{group}})
	}
	if node := nodeSubject(other); p.node != nil {
		add(columns == nil || anyQuestion(columns, func(a attributes.Attributes) bool { return allows(engines.Union{p.node}, a, node.member()) }), node)
	}
	slices.SortFunc(all, func(a, b namedSubject) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(all, func(a, b namedSubject) bool { return a.name == b.name && a.User == b.User })
}

func anyQuestion(columns []MatrixColumn, holds func(attributes.Attributes) bool) bool {
	for i := range columns {
		a := columns[i].question
		for _, a.Verb = range columns[i].Verbs {
			if holds(a) {
				return true
			}
		}
	}
	return false
}

// namespacesBeside returns, by the subject's name, some other namespaces in which a binding or the like names it.
func (p *Policy) namespacesBeside(namespace string, subjects []namedSubject) map[string][]string {
	beside := map[string][]string{}
	for _, subject := range subjects {
		beside[subject.name] = nil
	}
	add := func(where string, subjects ...Subject) {
		for _, subject := range subjects {
			name := subject.String()
			if some, wanted := beside[name]; wanted && where != namespace && where != "" && where != everywhere && len(some) < matrixNames && !slices.Contains(some, where) {
				beside[name] = append(some, where)
			}
		}
	}
	for binding := range p.bindings() {
		add(binding.Namespace, subjectsOf(binding.Subjects, binding.Namespace)...)
	}
	for _, g := range p.otherGrants() {
		add(g.namespace, g.subject)
	}
	for _, g := range p.granter.Grants() {
		for _, where := range g.Namespaces {
			add(where, subjectsOf(g.Subjects, "")...)
		}
	}
	return beside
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

// columnsLike looks at every rule, bound or not, since a wildcard gives what the holder's own rules do not name.
// For the same reason, a resource that no rule names gets a column as it was typed.
func (p *Policy) columnsLike(q MatrixQuery) []MatrixColumn {
	if columns := p.matrixColumns(q, p.writtenRules()); len(columns) > 0 {
		return columns
	}
	if strings.HasPrefix(q.Resource, "/") {
		return []MatrixColumn{matrixTarget{path: q.Resource}.column(q.Namespace, nil)}
	}
	kind, subresource, _ := strings.Cut(q.Resource, "/")
	resource, group, _ := strings.Cut(kind, ".")
	return []MatrixColumn{matrixTarget{group: group, resource: ResourceName("", resource, subresource)}.column(q.Namespace, nil)}
}

// matrixColumns puts what the policy's own files name before the long lists of the stock roles.
func (p *Policy) matrixColumns(q MatrixQuery, grants iter.Seq[*grant]) []MatrixColumn {
	const exact, written, stock, stockSubresource, rest = 0, 1, 2, 3, 4
	ranks, verbs := map[matrixTarget]int{}, map[matrixTarget]words{}
	add := func(target matrixTarget, rank int, named []string) {
		// The second spelling lets "orders/refund" find orders.shop.example.com/refund.
		switch name := target.name(); {
		case !containsFold(name, q.Resource) && !containsFold(target.resource, q.Resource):
			return
		case strings.EqualFold(name, q.Resource):
			rank = exact
		case rank == stock && strings.Contains(target.resource, "/"):
			rank = stockSubresource
		}
		if earlier, seen := ranks[target]; !seen {
			ranks[target], verbs[target] = rank, words{}
		} else {
			ranks[target] = min(rank, earlier)
		}
		verbs[target].add(named...)
	}
	addRule := func(rule *rbacv1.PolicyRule, rank int) {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				add(matrixTarget{group: group, resource: resource}, rank, rule.Verbs)
			}
		}
		for _, path := range rule.NonResourceURLs {
			add(matrixTarget{path: path}, rank, rule.Verbs)
		}
	}
	add(matrixTarget{group: "*", resource: "*"}, rest, nil)
	for g := range grants {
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

	var columns []MatrixColumn
	for _, target := range slices.SortedFunc(maps.Keys(ranks), func(a, b matrixTarget) int {
		return cmp.Or(cmp.Compare(ranks[a], ranks[b]), cmp.Compare(a.path, b.path), cmp.Compare(a.resource, b.resource), cmp.Compare(a.group, b.group))
	}) {
		columns = append(columns, target.column(q.Namespace, verbs[target]))
	}
	return columns
}

// specialVerbs are those that lead to more access, which a wildcard gives unseen.
func (t matrixTarget) specialVerbs() []string {
	switch t.resource {
	case "*":
		return []string{"impersonate", "bind", "escalate"}
	case "users", "groups", "serviceaccounts", "uids":
		return []string{"impersonate"}
	case "roles", "clusterroles":
		return []string{"bind", "escalate"}
	}
	return nil
}

func (t matrixTarget) name() string { return cmp.Or(t.path, ResourceName(t.group, t.resource, "")) }

// column asks about a wildcard with a value that only a wildcard matches. It has the usual verbs, and those that rules name.
func (t matrixTarget) column(namespace string, named words) MatrixColumn {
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
	for _, verb := range append(t.specialVerbs(), slices.Sorted(maps.Keys(named))...) {
		// ABAC's readonly names these for paths too, where no request has them.
		if t.path != "" && (verb == "list" || verb == "watch") {
			continue
		}
		if verb != "*" && len(c.Verbs) < matrixVerbs && !slices.Contains(c.Verbs, verb) {
			c.Verbs = append(c.Verbs, verb)
		}
	}
	c.Check = decisionlog.CheckOf(&c.question)
	return c
}

// namespacesNear returns all that the policy names or, if those are too many, the ones from this one on.
func (p *Policy) namespacesNear(namespace string) []string {
	all := slices.Sorted(maps.Keys(p.namedNamespaces()))
	first, _ := slices.BinarySearch(all, namespace)
	near, _ := pageOf(all, min(first, len(all)-matrixNamespaces), matrixNamespaces)
	return near
}

// namedNamespaces may have patterns.
func (p *Policy) namedNamespaces() words {
	named := words{}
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
	return named
}
