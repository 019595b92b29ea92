package rbac

import (
	"hash/maphash"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// subjectIndex finds a subject's grants by a hash of it. In a large policy each
// pointer followed is a wait for memory, and work for the collector, so it has
// few, and a name is read only once one of its grants matters.
type subjectIndex struct {
	seed   maphash.Seed
	spans  map[uint64]span
	grants []grant
	names  []byte
}

// span places a subject in grants and in names.
type span struct{ grantsFrom, grantsTo, nameFrom, nameTo uint32 }

func newSubjectIndex(bySubject map[policyrule.Subject][]grant) subjectIndex {
	count := 0
	for _, grants := range bySubject {
		count += len(grants)
	}
	for {
		x := subjectIndex{seed: maphash.MakeSeed(), spans: make(map[uint64]span, len(bySubject)), grants: make([]grant, 0, count)}
		for subject, grants := range bySubject {
			slices.SortFunc(grants, grant.compare)
			s := span{grantsFrom: uint32(len(x.grants)), nameFrom: uint32(len(x.names))}
			x.grants, x.names = append(x.grants, grants...), append(x.names, subject.Name...)
			s.grantsTo, s.nameTo = uint32(len(x.grants)), uint32(len(x.names))
			x.spans[x.hash(subject)] = s
		}
		// If two subjects share a hash, they will not with another seed.
		if len(x.spans) == len(bySubject) {
			return x
		}
	}
}

// hash never gives a user and a group the same value.
func (x *subjectIndex) hash(subject policyrule.Subject) uint64 {
	hash := maphash.String(x.seed, subject.Name) << 1
	if subject.Group {
		hash++
	}
	return hash
}

// holding is the grants, in order, that were found for a name by its hash.
type holding struct {
	grants []grant
	asked  string
	found  []byte
}

// genuine tells that the grants are the name's own. None counts until this is known.
func (h *holding) genuine() bool { return h.asked == string(h.found) }

// held are the grants to a user and to each of its groups.
type held []holding

// heldBy appends to lists, so that the usual few need no allocation.
func (x *subjectIndex) heldBy(user *attributes.User, lists held) held {
	for subject := range policyrule.SubjectsOf(user) {
		if s, ok := x.spans[x.hash(subject)]; ok {
			lists = append(lists, holding{x.grants[s.grantsFrom:s.grantsTo], subject.Name, x.names[s.nameFrom:s.nameTo]})
		}
	}
	return lists
}
