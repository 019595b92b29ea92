package access

import (
	"cmp"
	"iter"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Held is what one of a row's subjects has from it.
type Held struct {
	*Row
	// Which is the subject's position among the row's.
	Which int
}

// Subject returns the one that holds it.
func (h Held) Subject() Subject { return h.Subjects[h.Which] }

// index has each subject's rows in the order of scopes, which numbers the namespaces from 1.
// A row with a pattern or with several namespaces is in scope 0, as are those that hold everywhere.
type index struct {
	bySubject map[policyrule.Subject][]entry
	scopes    map[string]int
}

// entry spares most rows from being read at all.
type entry struct {
	Held
	scope int
	mask  policyrule.Mask
}

func newIndex(rows []*Row) *index {
	x := &index{map[policyrule.Subject][]entry{}, map[string]int{}}
	for _, row := range rows {
		scope := 0
		if namespace := row.Namespaces[0]; len(row.Namespaces) == 1 && !policyrule.IsPattern(namespace) {
			scope = cmp.Or(x.scopes[namespace], len(x.scopes)+1)
			x.scopes[namespace] = scope
		}
		for i, subject := range row.Subjects {
			key := subject.Key()
			x.bySubject[key] = append(x.bySubject[key], entry{Held{row, i}, scope, row.Rules.mask})
		}
	}
	for _, entries := range x.bySubject {
		slices.SortStableFunc(entries, func(a, b entry) int { return a.scope - b.scope })
	}
	return x
}

// HeldBy returns all that the user holds, in the table's order. A row comes once, with the first of its subjects that takes the user in.
func (t *Table) HeldBy(user *attributes.User) (held []Held) {
	for subject := range policyrule.SubjectsOf(user) {
		for h := range t.Naming(subject) {
			if h.Subject().Includes(user) {
				held = append(held, h)
			}
		}
	}
	slices.SortFunc(held, func(a, b Held) int { return cmp.Or(a.Position-b.Position, a.Which-b.Which) })
	return slices.CompactFunc(held, func(a, b Held) bool { return a.Row == b.Row })
}

// Naming yields the rows that have a user or a group among their subjects.
func (t *Table) Naming(subject policyrule.Subject) iter.Seq[Held] {
	return func(yield func(Held) bool) {
		for _, e := range t.index().bySubject[subject] {
			if !yield(e.Held) {
				return
			}
		}
	}
}

// Near yields what the question's user holds that may cover it for some object. A row may come once for each of its subjects.
func (t *Table) Near(a *attributes.Attributes) iter.Seq[Held] {
	return func(yield func(Held) bool) {
		x, wanted := t.index(), policyrule.MaskOfRequest(a)
		scopes := []int{0, x.scopes[a.Namespace]}
		if !a.ResourceRequest || scopes[1] == 0 {
			scopes = scopes[:1]
		}
		for subject := range policyrule.SubjectsOf(&a.User) {
			entries := x.bySubject[subject]
			for _, scope := range scopes {
				i, _ := slices.BinarySearchFunc(entries, scope, func(e entry, scope int) int { return e.scope - scope })
				for ; i < len(entries) && entries[i].scope == scope; i++ {
					if e := &entries[i]; e.mask.MayAllow(wanted) && e.Subject().Includes(&a.User) && !yield(e.Held) {
						return
					}
				}
			}
		}
	}
}

// RowsNear is Near for every user.
func (t *Table) RowsNear(a *attributes.Attributes) iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		wanted := policyrule.MaskOfRequest(a)
		for _, row := range t.Rows() {
			if row.Rules.mask.MayAllow(wanted) && row.InNamespaceOf(a) && !yield(row) {
				return
			}
		}
	}
}
