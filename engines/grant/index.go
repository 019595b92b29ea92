package grant

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// index finds the grants that may be a subject's in a namespace, however many it has in others.
type index map[policyrule.Subject]holding

type holding struct {
	// entries are sorted by their start.
	entries []entry
	// lengths are those of the starts that are patterns, ascending.
	lengths []int
}

// entry is one namespace of one grant. start is the namespace, or a pattern without its "*".
type entry struct {
	start    string
	position int32
}

func newIndex(grants []*Grant) index {
	x := index{}
	for position, g := range grants {
		for i := range g.Subjects {
			subject, ok := policyrule.SubjectOf(&g.Subjects[i], "")
			if !ok {
				continue
			}
			held, namespaces := x[subject], g.Namespaces
			// Listing each pair would take the product of two long lists. Covers tells them apart.
			if min(len(g.Subjects), len(namespaces)) > maxPaired {
				namespaces = []string{"*"}
			}
			for _, namespace := range namespaces {
				start, isPattern := strings.CutSuffix(namespace, "*")
				if held.entries = append(held.entries, entry{start, int32(position)}); isPattern {
					held.lengths = append(held.lengths, len(start))
				}
			}
			x[subject] = held
		}
	}
	for subject, held := range x {
		slices.SortFunc(held.entries, func(a, b entry) int { return strings.Compare(a.start, b.start) })
		slices.Sort(held.lengths)
		x[subject] = holding{held.entries, slices.Compact(held.lengths)}
	}
	return x
}

// maxPaired bounds the index at this many entries for each subject and namespace that is written.
const maxPaired = 16

// find appends positions of grants, in order. Some of them may not cover the namespace.
func (x index) find(user *attributes.User, namespace string, positions []int32) []int32 {
	for subject := range policyrule.SubjectsOf(user) {
		held := x[subject]
		positions = held.startingWith(namespace, positions)
		for _, length := range held.lengths {
			if length >= len(namespace) {
				break
			}
			positions = held.startingWith(namespace[:length], positions)
		}
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}

func (h *holding) startingWith(start string, positions []int32) []int32 {
	i, _ := slices.BinarySearchFunc(h.entries, start, func(e entry, start string) int { return strings.Compare(e.start, start) })
	for ; i < len(h.entries) && h.entries[i].start == start; i++ {
		positions = append(positions, h.entries[i].position)
	}
	return positions
}
