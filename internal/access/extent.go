package access

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Extent is how far one row lets one user do what a question asks.
type Extent struct {
	// Partial tells that it is for some of the objects only. Sample is a question about one of those.
	Partial bool
	Sample  attributes.Attributes
	// Inactive tells that the row's terms cannot hold on this occasion.
	Inactive bool
	// Spared is If where a deny rule's terms may take it away.
	Spared Verdict
	// Only puts all that narrows it in words, as in "for names other than db-root, until 2027-01-04T13:00:00Z".
	Only string
}

// ExtentOf returns false if the row gives the question's user nothing of what it asks. A question stands
// for many objects if it has no name, no namespace, or a "*". Refused as a whole, it may be allowed for some of them.
func (t *Table) ExtentOf(row *Row, a *attributes.Attributes) (Extent, bool) {
	e, limits := Extent{Sample: *a, Inactive: row.Lapsed(a) != nil}, []string(nil)
	if row.Covers(a) {
		e.Spared = t.spares(a)
	}
	if e.Spared == No {
		e.Partial = true
		limits = t.part(row, a, &e)
	}
	if e.Spared == No {
		return e, false
	}
	limits = append(limits, TermsOf(row, a))
	for _, d := range t.Denying(&e.Sample) {
		limits = append(limits, "unless "+d.Source().Object+" denies it")
	}
	if newer := t.newerIn(e.Sample.Namespace); newer != nil && newer.Ask(&e.Sample) == If {
		limits = append(limits, "on the terms that the newer files have for it")
	}
	e.Only = strings.Join(slices.DeleteFunc(limits, func(text string) bool { return text == "" }), ", ")
	return e, true
}

// TermsOf is a row's terms, with the part that fails on the question's occasion.
func TermsOf(row *Row, a *attributes.Attributes) string {
	terms := row.Terms()
	if failure := row.Lapsed(a); failure != nil {
		terms += " (not in force: " + failure.Error() + ")"
	}
	if row.LimitsImpersonation(a) {
		terms = strings.TrimPrefix(terms+", "+WithinTeam(row.Team()), ", ")
	}
	return terms
}

// part finds the objects for which the row allows a, and says which they are. It leaves e.Spared at No if there are none.
func (t *Table) part(row *Row, a *attributes.Attributes, e *Extent) (limits []string) {
	one := anyOf(a)
	row.Own.Meet(&one)
	namespaces := []string{one.Namespace}
	if a.ResourceRequest && a.Namespace == "" {
		namespaces = append(namespaces, Other)
	}
	var names []string
	for _, one.Namespace = range namespaces {
		for _, name := range t.namesToTry(row, one) {
			sample := one
			sample.Name = name.sample
			if !row.Covers(&sample) {
				continue
			}
			spared := t.spares(&sample)
			if spared > e.Spared {
				e.Spared, e.Sample = spared, sample
			}
			if spared == No {
				continue
			}
			if name.written == "" {
				return t.exclusions(a, e, nil)
			}
			names = append(names, name.written)
		}
		if len(names) > 0 {
			return append([]string{"for the names " + strings.Join(names, " or ")}, t.exclusions(a, e, names)...)
		}
	}
	return nil
}

// anyOf puts a value that no policy names for each "*".
func anyOf(a *attributes.Attributes) attributes.Attributes {
	one := *a
	for _, field := range []*string{&one.Verb, &one.APIGroup, &one.Resource, &one.Subresource, &one.Namespace} {
		if *field == "*" {
			*field = Other
		}
	}
	if one.Path == "*" {
		one.Path = "/" + Other
	}
	return one
}

// name is one that a row has, or one that stands for all if nothing is written.
type name struct{ written, sample string }

// namesToTry starts with the widest.
func (t *Table) namesToTry(row *Row, a attributes.Attributes) []name {
	if a.Name != "" || !a.ResourceRequest {
		return []name{{sample: a.Name}}
	}
	names, seen := []name{{}, {sample: Other}}, map[string]bool{}
	add := func(row *Row) {
		for written, sample := range row.NamesIn(&a) {
			if !seen[written] {
				seen[written], names = true, append(names, name{written, sample})
			}
		}
	}
	add(row)
	if t.newer != nil {
		for h := range t.newer.Near(&a) {
			add(h.Row)
		}
	}
	return names
}

// exclusions says what the deny rules take out of the question. names are those that are left, or nil for all.
func (t *Table) exclusions(a *attributes.Attributes, e *Extent, names []string) (limits []string) {
	for _, table := range t.InForce() {
		for _, d := range table.DenyingSome(a) {
			if a.Namespace == e.Sample.Namespace && !d.Reaches(a) {
				continue
			}
			var denied []string
			for i := range d.Rules {
				if one := d.Entry(i); one.ReachesSome(a) {
					denied = append(denied, d.Rules[i].ResourceNames...)
				}
			}
			elsewhere := a.Namespace != e.Sample.Namespace && len(d.Namespaces) > 0
			if names != nil && len(denied) > 0 && !elsewhere {
				denied = slices.DeleteFunc(denied, func(name string) bool { return !policyrule.PatternsDeny(names, name) })
				if len(denied) == 0 {
					continue
				}
			}
			switch {
			case d.Reaches(&e.Sample): // Its terms leave it open, and are told as such.
			case a.Verb != e.Sample.Verb || a.Resource != e.Sample.Resource || a.APIGroup != e.Sample.APIGroup || a.Path != e.Sample.Path:
				limits = append(limits, "for what "+d.Source().Object+" does not deny")
			case len(denied) > 0 && elsewhere:
				limits = append(limits, "for names other than "+strings.Join(denied, " or ")+" in "+strings.Join(d.Namespaces, " or "))
			case len(denied) > 0:
				limits = append(limits, "for names other than "+strings.Join(denied, " or "))
			case elsewhere:
				limits = append(limits, "in namespaces other than "+strings.Join(d.Namespaces, " or "))
			default:
				limits = append(limits, "for what "+d.Source().Object+" does not deny")
			}
		}
	}
	return slices.Compact(limits)
}

// Entry returns the deny rule with only one of its rules.
func (d *DenyRow) Entry(i int) *DenyRow {
	rule, one := *d.Rule, *d
	rule.Rules, one.Rule = []rbacv1.PolicyRule{d.Rules[i]}, &rule
	return &one
}
