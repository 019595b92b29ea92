// Package diff compares two policies by what they allow.
package diff

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
)

// Difference is how the answers of two policies differ.
type Difference struct {
	Access      []AccessChange     `json:"access"`
	Routes      []RouteChange      `json:"routes"`
	Terms       []TermsChange      `json:"terms,omitempty"`
	Teams       []TeamChange       `json:"teams,omitempty"`
	Credentials []CredentialChange `json:"credentials,omitempty"`
	// Other are changes whose effect cannot be listed, and limits of the comparison.
	Other []string `json:"other"`
}

// Empty tells that no answer changes.
func (d *Difference) Empty() bool {
	return len(d.Access)+len(d.Routes)+len(d.Terms)+len(d.Teams)+len(d.Credentials)+len(d.Other) == 0
}

// Between compares two policies by their answers. An open occasion stands for every time and address.
func Between(before, after *access.Table) *Difference {
	var building sync.WaitGroup
	building.Go(before.Build)
	after.Build()
	building.Wait()

	c := newComparison(before, after)
	gone, come := c.changedRows()
	c.compareRows(gone, come)
	c.compareDenials(c.changedEntries(), slices.Concat(after.Rows(), gone))

	d := &Difference{
		Access: summarize(c.found), Routes: diffRoutes(before.Routes, after.Routes), Credentials: diffCredentials(before, after), Other: diffConditions(before, after),
	}
	d.Teams, d.Other = diffTeams(before, after), append(d.Other, diffHosts(before, after)...)
	for i := range d.Access {
		d.Access[i].Team = cmp.Or(after.Owner(d.Access[i].Namespace), before.Owner(d.Access[i].Namespace))
	}
	oldDenials, newDenials := changed(before.DenyRows, after.DenyRows, func(d *access.DenyRow) string { return describeDenial(d) + d.Terms() })
	d.Terms = slices.Concat(diffTerms(grantsAmong(gone), grantsAmong(come), grantTerms), diffTerms(oldDenials, newDenials, denialTerms))
	if !slices.Equal(before.Modes, after.Modes) {
		d.Other = append(d.Other, fmt.Sprintf("the engines changed from %v to %v", before.Modes, after.Modes))
	}
	if !before.SameWebhooks(after.Built) {
		d.Other = append(d.Other, "a webhook's configuration changed")
	}
	for _, name := range access.OpaqueEngines(before, after) {
		// Any file may be this engine's. Webhooks read none but those compared above.
		if name != authzconfig.TypeWebhook && before.Revision != after.Revision {
			d.Other = append(d.Other, access.DescribeEngine(name)+" does not list its grants, so a change may be hidden")
		}
	}
	if c.truncated {
		d.Other = append(d.Other, "the deny rules name too many subjects to try them all together, so a change may be hidden")
	}
	return d
}

// changed returns the items of each list that have no twin in the other, in order.
func changed[T any, K comparable](before, after []T, keyOf func(T) K) (gone, come []T) {
	const inBefore, inAfter = 1, 2
	sides := make(map[K]*int, len(before))
	mark := func(items []T, side int) []*int {
		marks := make([]*int, len(items))
		for i, item := range items {
			key := keyOf(item)
			if marks[i] = sides[key]; marks[i] == nil {
				marks[i] = new(int)
				sides[key] = marks[i]
			}
			*marks[i] |= side
		}
		return marks
	}
	alone := func(items []T, marks []*int) (found []T) {
		for i, item := range items {
			if *marks[i] != inBefore|inAfter {
				found = append(found, item)
			}
		}
		return found
	}
	beforeMarks, afterMarks := mark(before, inBefore), mark(after, inAfter)
	return alone(before, beforeMarks), alone(after, afterMarks)
}

// changedEntries returns each single rule of a deny row that only one of the tables has in force.
func (c *comparison) changedEntries() []*access.DenyRow {
	entriesOf := func(t *access.Table) (entries []*access.DenyRow) {
		for _, d := range t.DenyRows {
			for i := 0; i < len(d.Rules) && d.InForce(&c.occasion) != access.No; i++ {
				entries = append(entries, d.Entry(i))
			}
		}
		return entries
	}
	// Where its terms may or may not hold, an entry is known by them, and then by its name: diffTerms tells of new terms.
	knownBy := func(what func(*access.DenyRow) string) func(*access.DenyRow) string {
		return func(d *access.DenyRow) string {
			if d.InForce(&c.occasion) == access.Yes {
				return describeDenial(d)
			}
			return describeDenial(d) + " if " + what(d)
		}
	}
	gone, come := changed(entriesOf(c.before), entriesOf(c.after), knownBy((*access.DenyRow).Terms))
	gone, come = changed(gone, come, knownBy(func(d *access.DenyRow) string { return d.Name }))
	return slices.Concat(gone, come)
}

func describeDenial(d *access.DenyRow) string {
	return fmt.Sprintf("%q %q %q %q %t", d.Denied, d.Except, d.Namespaces, d.Rules, d.Confined)
}

// diffConditions names each conditional rule that changed. Taking all conditions
// as true, or as false, cannot show what one does beside another.
func diffConditions(before, after *access.Table) []string {
	notes := []string{}
	note := func(side string, rows []*access.DenyRow) {
		for _, d := range rows {
			if d.Condition != nil {
				notes = append(notes, fmt.Sprintf("only the %s policy has DenyRule %s as it is there, with the condition %v", side, d.Name, d.Condition))
			}
		}
	}
	gone, come := changed(before.DenyRows, after.DenyRows, func(d *access.DenyRow) string { return describeDenial(d) + fmt.Sprint(d.Condition) })
	note("old", gone)
	note("new", come)
	slices.Sort(notes)
	return notes
}
