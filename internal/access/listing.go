package access

import "github.com/kube-extauthz/kube-extauthz/engines"

// Holder is a subject with what allows it.
type Holder struct {
	Subject
	Name   string         `json:"subject"`
	Engine string         `json:"engine"`
	Source engines.Source `json:"source"`
	// Condition is set if the subject is allowed only on some terms, or for some objects.
	Condition string `json:"condition,omitempty"`
}

// Holder returns one of the row's subjects, or some of its members, as the tools show it.
func (r *Row) Holder(subject Subject, condition string) Holder {
	return Holder{subject, subject.String(), r.Engine, r.Source, condition}
}

// Listing is who may do something, or where: all of Allowed, less what any of Denied takes.
type Listing[Item any] struct {
	Allowed []Item   `json:"allowed"`
	Denied  []Denial `json:"denied,omitempty"`
	// Inactive are by a Grant that has expired, has not started, or is for other addresses than the one asked about.
	Inactive []Item `json:"inactive,omitempty"`
	// Partial are allowed for some of the objects only.
	Partial []Item `json:"partial,omitempty"`
	// Incomplete gives the reasons why the list may not be exact.
	Incomplete []string `json:"incomplete,omitempty"`
}

// Add puts an item in the list that suits its extent.
func (l *Listing[Item]) Add(item Item, e *Extent) {
	switch {
	case e.Inactive:
		l.Inactive = append(l.Inactive, item)
	case e.Partial:
		l.Partial = append(l.Partial, item)
	default:
		l.Allowed = append(l.Allowed, item)
	}
}
