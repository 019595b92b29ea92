package access

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/format/instant"
)

// Occasion is when, and from where, a question is asked. Either part may be left open.
type Occasion struct {
	At            time.Time  `json:"at,omitzero"`
	ClientAddress netip.Addr `json:"clientAddress,omitzero"`
}

// OrThatOf fills the open parts from a recorded decision.
func (o Occasion) OrThatOf(line *decisionlog.Line) Occasion {
	at, _ := instant.Parse(line.Time) // A line whose time was edited away leaves it open.
	return o.Or(Occasion{at, line.ClientAddress})
}

// Or fills the open parts from another occasion.
func (o Occasion) Or(fallback Occasion) Occasion {
	if o.At.IsZero() {
		o.At = fallback.At
	}
	return Occasion{o.At, cmp.Or(o.ClientAddress, fallback.ClientAddress)}
}

// Time takes an open one for now.
func (o Occasion) Time() time.Time {
	if o.At.IsZero() {
		return time.Now()
	}
	return o.At
}

// Stamp puts a question on this occasion. An open time is now, and an open address stays unknown.
func (o Occasion) Stamp(a *attributes.Attributes) {
	a.Time, a.ClientAddress = o.Time(), o.ClientAddress
}

func (t *Table) bounds() (all []*engines.Bounds) {
	for _, table := range t.InForce() {
		for _, g := range table.Grants {
			if g.Conditional() {
				all = append(all, &g.Bounds)
			}
		}
		for _, d := range table.DenyRows {
			if d.Narrow() {
				all = append(all, &d.Bounds)
			}
		}
	}
	return all
}

// DependsOnOccasion tells whether the time or the address could matter to an answer.
func (t *Table) DependsOnOccasion() bool { return len(t.bounds()) > 0 }

// BoundsPassed counts the starts and ends of windows up to a time. It grows whenever one changes an answer without a reload.
func (t *Table) BoundsPassed(now time.Time) (passed int) {
	for _, b := range t.bounds() {
		for _, bound := range []time.Time{b.NotBefore, b.Expires} {
			if !bound.IsZero() && !now.Before(bound) {
				passed++
			}
		}
	}
	return passed
}
