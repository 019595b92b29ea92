package matrix

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
)

// Cell is the answer for one verb.
type Cell struct {
	Access Access `json:"access,omitempty"`
	// Sample is a question that is allowed, where not all are.
	Sample decisionlog.Check `json:"sample,omitzero"`
	// Terms are those on which a Grant allows it or, with Named, allows more.
	Terms string `json:"terms,omitempty"`
	// Except are those among the subject whom the deny rules spare, as who-can lists them.
	Except []access.Subject `json:"except,omitempty"`
	// Limits are some of the rules that keep the access from being whole.
	Limits []Limit `json:"limits,omitempty"`
}

// Limit is a deny rule, or a grant that holds only in part.
type Limit struct {
	Source engines.Source `json:"source"`
	Text   string         `json:"text"`
}

// Access is how far a verb is allowed. The zero value is not at all.
type Access string

const (
	// Allowed holds for every object.
	Allowed Access = "allowed"
	// Conditional holds unless a deny rule's terms do.
	Conditional Access = "conditional"
	// Named holds for some objects only.
	Named Access = "named"
	// OnTerms holds only where the terms of a Grant do, or within the team that grants an impersonation.
	OnTerms Access = "terms"
	// Denied is granted, and taken away by a deny rule.
	Denied Access = "denied"
	// Inactive is by a Grant that has expired, or has not started.
	Inactive Access = "inactive"
)

// beats tells whether this is the more that a subject has.
func (a Access) beats(other Access) bool {
	order := []Access{"", Inactive, Denied, OnTerms, Named, Conditional, Allowed}
	return slices.Index(order, a) > slices.Index(order, other)
}

func hasTerms(row *access.Row, a *attributes.Attributes) bool {
	return row.Conditional() || row.LimitsImpersonation(a)
}

func accessBy(row *access.Row, e *access.Extent) Access {
	switch {
	case e.Inactive:
		return Inactive
	case hasTerms(row, &e.Sample):
		return OnTerms
	case e.Spared == access.If:
		return Conditional
	case e.Partial:
		return Named
	}
	return Allowed
}

// cellOf answers for a's user, who stands for the subject.
func cellOf(t *access.Table, a *attributes.Attributes, subject access.Subject) (cell Cell) {
	if t.Ask(a) == access.Yes {
		return Cell{Access: Allowed}
	}
	var terms []string
	var limits []Limit
	for h := range t.Near(a) {
		if !h.InNamespaceOf(a) || !h.CoversSome(*a) {
			continue
		}
		extent, ok := t.ExtentOf(h.Row, a)
		has := Denied
		if ok {
			has = accessBy(h.Row, &extent)
		} else if h.Lapsed(a) != nil || !slices.ContainsFunc(t.InForce(), func(table *access.Table) bool { return len(table.Denying(a)) > 0 }) {
			continue
		}
		if has.beats(cell.Access) {
			cell = Cell{Access: has}
			if ok && extent.Partial {
				cell.Sample = decisionlog.CheckOf(&extent.Sample)
			}
		}
		if text := access.TermsOf(h.Row, a); ok && hasTerms(h.Row, a) && len(terms) < maxListed && !slices.Contains(terms, text) {
			terms = append(terms, text)
		}
		if ok && (extent.Partial || hasTerms(h.Row, a)) {
			limits = withLimit(limits, h.Source, "grants this only "+extent.Only)
		}
	}
	if cell.Access != "" {
		cell.Terms = strings.Join(terms, "; or ")
		cell.explainDenials(t, *a, subject)
	}
	for _, limit := range limits {
		cell.Limits = withLimit(cell.Limits, limit.Source, limit.Text)
	}
	return cell
}

func (c *Cell) explainDenials(t *access.Table, a attributes.Attributes, subject access.Subject) {
	var exceptions [][]access.Subject
	for _, table := range t.InForce() {
		for _, d := range table.Reaching(&a) {
			if exceptions = append(exceptions, d.Except); d.AppliesTo(&a.User) {
				c.Limits = withLimit(c.Limits, d.Source(), whatItDenies(d.Denial(&a)))
			}
		}
	}
	if len(exceptions) > 0 && len(c.Limits) > 0 && t.Ask(&a) == access.No {
		combinations, _ := access.Combine(exceptions)
		c.Except = subject.Narrowest(combinations, func(user *attributes.User) bool {
			a.User = *user
			return t.Ask(&a) != access.No
		})
	}
}

func withLimit(limits []Limit, source engines.Source, text string) []Limit {
	if limit := (Limit{source, text}); len(limits) < maxListed && !slices.Contains(limits, limit) {
		return append(limits, limit)
	}
	return limits
}

func whatItDenies(d access.Denial) string {
	text := strings.TrimSpace("denies " + strings.Join(d.Rules, " and ") + " " + d.InForce)
	if d.Condition != "" {
		text += " when " + d.Condition
	}
	return text
}
