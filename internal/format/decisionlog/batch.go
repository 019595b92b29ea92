package decisionlog

import (
	"iter"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
)

// batchBudget is how much a line's Batch may hold.
const batchBudget = 32 << 10

// Batched is one more decision of a line's call, about the same user and with the same status. Its fields are those of a Line.
type Batched struct {
	ID string `json:"id"`
	Check
	Checks       []Check             `json:"checks,omitempty"`
	Alternatives int                 `json:"alternatives,omitempty"`
	Values       map[string][]string `json:"values,omitempty"`
	Cause        cause.Cause         `json:"cause,omitempty"`
	Engine       string              `json:"engine,omitempty"`
	// Source is only the object. Reason is left out if there is one.
	Source string `json:"source,omitempty"`
	Reason string `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Gather fills the line's Batch, up to the first decision that does not fit whole.
func (l *Line) Gather(others iter.Seq[Batched]) {
	b := budget{left: batchBudget}
	for d := range others {
		b.fields(&d.ID, &d.Engine, &d.Source)
		d.Check, d.Checks, d.Values = b.check(d.Check), fitList(&b, d.Checks, b.check), b.lists(d.Values)
		b.short(&d.Reason, &d.Detail, &d.Error)
		if b.cut || b.left < 0 {
			return
		}
		l.Batch = append(l.Batch, d)
	}
}

// decisions yields the line's own, and then each of its Batch as a line of its own.
func (l *Line) decisions() iter.Seq[*Line] {
	return func(yield func(*Line) bool) {
		first := *l
		l.Batch = nil
		if !yield(l) {
			return
		}
		for _, d := range first.Batch {
			line := first
			line.ID, line.Check, line.Checks, line.Alternatives, line.Values = d.ID, d.Check, d.Checks, d.Alternatives, d.Values
			line.Cause, line.Engine, line.Reason, line.Detail, line.Error = d.Cause, d.Engine, d.Reason, d.Detail, d.Error
			if line.Source, line.UpToGrant, line.Batch = nil, nil, nil; d.Source != "" {
				line.Source = &Source{Object: d.Source}
			}
			if !yield(&line) {
				return
			}
		}
	}
}
