package grant

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// index finds the grants that may be a subject's in a namespace, however many it has in others.
type index struct {
	subjects map[policyrule.Subject]holding
	// ruleSets are the distinct ones that grants give.
	ruleSets []ruleSet
}

// ruleSet is a ClusterRole, or the mask of a grant's own rules.
type ruleSet struct {
	clusterRole string
	own         policyrule.Mask
}

type holding struct {
	// entries are sorted by their start.
	entries []entry
	// lengths are those of the starts that are patterns, ascending.
	lengths []int
}

// entry is one namespace of one grant. It holds no pointer, so most of a user's
// grants are never read from memory: see docs/performance.md for what that saves.
type entry struct {
	// start is the hash of the namespace, or of a pattern without its "*".
	start             uint32
	position, ruleSet int32
}

func newIndex(grants []*Grant) index {
	x, known := index{subjects: map[policyrule.Subject]holding{}}, map[ruleSet]int32{}
	for position, g := range grants {
		rules := ruleSet{g.ClusterRole, maskOf(g.Rules)}
		if _, ok := known[rules]; !ok {
			known[rules], x.ruleSets = int32(len(x.ruleSets)), append(x.ruleSets, rules)
		}
		for i := range g.Subjects {
			subject, ok := policyrule.SubjectOf(&g.Subjects[i], "")
			if !ok {
				continue
			}
			held, namespaces := x.subjects[subject], g.Namespaces
			// Listing each pair would take the product of two long lists. Covers tells them apart.
			if min(len(g.Subjects), len(namespaces)) > maxPaired {
				namespaces = []string{"*"}
			}
			for _, namespace := range namespaces {
				start, isPattern := strings.CutSuffix(namespace, "*")
				if held.entries = append(held.entries, entry{policyrule.Hash(0, start), int32(position), known[rules]}); isPattern {
					held.lengths = append(held.lengths, len(start))
				}
			}
			x.subjects[subject] = held
		}
	}
	for subject, held := range x.subjects {
		slices.SortFunc(held.entries, func(a, b entry) int { return cmp.Compare(a.start, b.start) })
		slices.Sort(held.lengths)
		x.subjects[subject] = holding{held.entries, slices.Compact(held.lengths)}
	}
	return x
}

// maxPaired bounds the index at this many entries for each subject and namespace that is written.
const maxPaired = 16

func maskOf(rules []rbac.Rule) (sum policyrule.Mask) {
	for i := range rules {
		sum |= policyrule.MaskOfRule(&rules[i].PolicyRule)
	}
	return sum
}

// find appends, in order, the positions of grants whose rules have the bits of request. Some may not cover the namespace.
func (z *Authorizer) find(user *attributes.User, namespace string, request policyrule.Mask, positions []int32) []int32 {
	whole := policyrule.Hash(0, namespace)
	for subject := range policyrule.SubjectsOf(user) {
		held := z.index.subjects[subject]
		collect := func(hash uint32) {
			i, _ := slices.BinarySearchFunc(held.entries, hash, func(e entry, hash uint32) int { return cmp.Compare(e.start, hash) })
			for ; i < len(held.entries) && held.entries[i].start == hash; i++ {
				if z.masks[held.entries[i].ruleSet].MayAllow(request) {
					positions = append(positions, held.entries[i].position)
				}
			}
		}
		collect(whole)
		for _, length := range held.lengths {
			if length >= len(namespace) {
				break
			}
			collect(policyrule.Hash(0, namespace[:length]))
		}
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}
