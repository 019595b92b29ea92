package matrix

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

type namedSubject struct {
	access.Subject
	name string
}

func containsFold(text, part string) bool {
	return part == "" || strings.Contains(strings.ToLower(text), strings.ToLower(part))
}

// subjectsFor returns, in order, whom the policy names for the namespace and for the columns, if any
// are given. One who is asked for by name is listed wherever the policy names it, lest it seem to have nothing.
func subjectsFor(t *access.Table, q Query, columns []Column) []namedSubject {
	var all []namedSubject
	add := func(here bool, subjects []access.Subject) {
		for i := 0; i < len(subjects) && (here || q.Subject != ""); i++ {
			if name := subjects[i].String(); containsFold(name, q.Subject) || containsFold(subjects[i].User, q.Subject) {
				all = append(all, namedSubject{subjects[i], name})
			}
		}
	}
	here, relevant := inNamespace(q.Namespace), map[*access.Rules]bool{}
	for _, row := range t.Rows() {
		isHere := row.InNamespaceOf(here)
		if _, known := relevant[row.Rules]; isHere && !known {
			relevant[row.Rules] = columns == nil || anyQuestion(columns, func(a attributes.Attributes) bool { return row.AllowsAnyName(&a) })
		}
		add(isHere && relevant[row.Rules], row.Subjects)
	}
	for _, d := range t.DenyRows {
		isHere := d.InForce(&attributes.Attributes{Time: t.Occasion.Time()}) != access.No &&
			(q.Namespace == "" || len(d.Namespaces) == 0 || policyrule.PatternsDeny(d.Namespaces, q.Namespace))
		add(isHere && (columns == nil || anyQuestion(columns, func(a attributes.Attributes) bool { return d.Reaches(&a) })), d.Denied)
		add(isHere && columns == nil, d.Except)
	}
	slices.SortFunc(all, func(a, b namedSubject) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(all, func(a, b namedSubject) bool { return a.name == b.name && a.User == b.User })
}

func inNamespace(namespace string) *attributes.Attributes {
	return &attributes.Attributes{ResourceRequest: true, Namespace: namespace}
}

func anyQuestion(columns []Column, holds func(attributes.Attributes) bool) bool {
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

// namespacesBeside returns some other namespaces in which a row that is in force names the subject.
func namespacesBeside(t *access.Table, subject access.Subject, namespace string) (some []string) {
	var now attributes.Attributes
	t.Occasion.Stamp(&now)
	for h := range t.Naming(subject.Key()) {
		if h.Lapsed(&now) != nil {
			continue
		}
		for _, where := range h.Namespaces {
			if where != namespace && where != "" && where != access.Everywhere && len(some) < maxListed && !slices.Contains(some, where) {
				some = append(some, where)
			}
		}
	}
	return some
}

// rulesHeldBy returns the rules that the subjects' members have in the namespace.
func rulesHeldBy(t *access.Table, subjects []namedSubject, namespace string) (rules []access.Written) {
	seen := map[*access.Rules]bool{}
	for _, subject := range subjects {
		for _, h := range t.HeldBy(new(subject.Member())) {
			if seen[h.Rules] || !h.InNamespaceOf(inNamespace(namespace)) {
				continue
			}
			seen[h.Rules] = true
			for rule, role := range h.Rules.All() {
				rules = append(rules, access.Written{PolicyRule: &rule.PolicyRule, Source: h.SourceOf(rule, role)})
			}
		}
	}
	return rules
}

// heading is a column as a rule spells it.
type heading struct{ group, resource, path string }

// columnsLike looks at every rule, bound or not, since a wildcard gives what the holder's own rules do not name.
// For the same reason, a resource that no rule names gets a column as it was typed.
func columnsLike(t *access.Table, q Query) []Column {
	if columns := columnsOf(t, q, t.WrittenRules()); len(columns) > 0 {
		return columns
	}
	if strings.HasPrefix(q.Resource, "/") {
		return []Column{heading{path: q.Resource}.column(q.Namespace, nil)}
	}
	kind, subresource, _ := strings.Cut(q.Resource, "/")
	resource, group, _ := strings.Cut(kind, ".")
	return []Column{heading{group: group, resource: access.ResourceName("", resource, subresource)}.column(q.Namespace, nil)}
}

// columnsOf puts what the policy's own files name before the long lists of the stock roles.
func columnsOf(t *access.Table, q Query, rules []access.Written) []Column {
	const exact, written, stock, stockSubresource, rest = 0, 1, 2, 3, 4
	ranks, verbs := map[heading]int{}, map[heading][]string{}
	add := func(target heading, rank int, named []string) {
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
			ranks[target] = rank
		} else {
			ranks[target] = min(rank, earlier)
		}
		verbs[target] = append(verbs[target], named...)
	}
	addRule := func(rule *rbacv1.PolicyRule, rank int) {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				add(heading{group: group, resource: resource}, rank, rule.Verbs)
			}
		}
		for _, path := range rule.NonResourceURLs {
			add(heading{path: path}, rank, rule.Verbs)
		}
	}
	add(heading{group: "*", resource: "*"}, rest, nil)
	for _, rule := range rules {
		if rule.Source.File == "" {
			addRule(rule.PolicyRule, stock)
		} else {
			addRule(rule.PolicyRule, written)
		}
	}
	for _, rule := range t.DenyRows {
		for i := range rule.Rules {
			addRule(&rule.Rules[i], written)
		}
	}

	var columns []Column
	for _, target := range slices.SortedFunc(maps.Keys(ranks), func(a, b heading) int {
		return cmp.Or(cmp.Compare(ranks[a], ranks[b]), cmp.Compare(a.path, b.path), cmp.Compare(a.resource, b.resource), cmp.Compare(a.group, b.group))
	}) {
		columns = append(columns, target.column(q.Namespace, verbs[target]))
	}
	return columns
}

// specialVerbs are those that lead to more access, which a wildcard gives unseen.
func (t heading) specialVerbs() []string {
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

func (t heading) name() string { return cmp.Or(t.path, access.ResourceName(t.group, t.resource, "")) }

// column asks about a wildcard with a value that only a wildcard matches. It has the usual verbs, and those that rules name.
func (t heading) column(namespace string, named []string) Column {
	concrete := func(value string) string {
		if value == "*" {
			return access.Other
		}
		return value
	}
	c := Column{Name: t.name()}
	if t.path != "" {
		c.Verbs, c.question.Path = []string{"get", "post", "put", "patch", "delete"}, t.path
		if prefix, isPattern := strings.CutSuffix(t.path, "*"); isPattern {
			c.question.Path = cmp.Or(strings.TrimRight(prefix, "*"), "/") + access.Other
		}
	} else {
		resource, subresource, _ := strings.Cut(t.resource, "/")
		c.Verbs = access.ResourceVerbs()
		c.question = attributes.Attributes{
			ResourceRequest: true, Namespace: namespace, APIGroup: concrete(t.group), APIVersion: "*", Resource: concrete(resource), Subresource: concrete(subresource),
		}
	}
	for _, verb := range append(t.specialVerbs(), slices.Sorted(slices.Values(named))...) {
		// ABAC's readonly names these for paths too, where no request has them.
		if t.path != "" && (verb == "list" || verb == "watch") {
			continue
		}
		if verb != "*" && len(c.Verbs) < maxVerbs && !slices.Contains(c.Verbs, verb) {
			c.Verbs = append(c.Verbs, verb)
		}
	}
	c.Check = decisionlog.CheckOf(&c.question)
	return c
}
