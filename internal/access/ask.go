package access

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// Verdict is the table's answer. The zero value refuses.
type Verdict uint8

// The verdicts, from least to most.
const (
	No Verdict = iota
	// If holds only on the terms of a Grant, within the team that grants an impersonation, or unless those of a deny rule hold.
	If
	Yes
)

// Ask answers one question, at its time and from its address. Either may be left open.
func (t *Table) Ask(a *attributes.Attributes) Verdict {
	granted := No
	for h := range t.Near(a) {
		if !h.Covers(a) || h.Lapsed(a) != nil {
			continue
		}
		if !h.Conditional() && !h.LimitsImpersonation(a) {
			return t.spares(a)
		}
		granted = If
	}
	return min(granted, t.spares(a))
}

// spares tells how far the deny rules, and the newer files of a failed reload, let a granted question pass.
func (t *Table) spares(a *attributes.Attributes) Verdict {
	spared := Yes
	for _, d := range t.Denying(a) {
		spared = min(spared, Yes-d.InForce(a))
	}
	if newer := t.newerIn(a.Namespace); newer != nil {
		return min(spared, newer.Ask(a))
	}
	return spared
}

// Assumption settles each If: it picks the rows whose terms are taken to hold.
type Assumption struct {
	Grants func(*Row) bool
	Denies func(*DenyRow) bool
}

// Denies tells whether a deny rule takes the question away, on that assumption.
func (t *Table) Denies(a *attributes.Attributes, assume Assumption) bool {
	return slices.ContainsFunc(t.DenyRows, func(d *DenyRow) bool { return d.mayDeny(a) && (d.InForce(a) == Yes || assume.Denies(d)) })
}

// Allows is Ask on that assumption, for a table without newer files.
func (t *Table) Allows(a *attributes.Attributes, assume Assumption) bool {
	for h := range t.Near(a) {
		if h.Covers(a) && (!h.Conditional() || h.Lapsed(a) == nil && assume.Grants(h.Row)) {
			return !t.Denies(a, assume)
		}
	}
	return false
}

// HasTermsFor tells whether a Grant with terms is about the question, whether or not they hold.
func (t *Table) HasTermsFor(a *attributes.Attributes) bool {
	for g := range t.Granter().Matching(a) {
		if g.Conditional() {
			return true
		}
	}
	return false
}
