package rbac

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// subjectIndex finds a subject's grants by a hash of it. In a large policy each
// pointer followed is a wait for memory, and work for the collector, so it has
// few, and a name is read only once one of its grants matters.
type subjectIndex struct {
	seed maphash.Seed
	// spans are open-addressed, and at most half full: one is mostly found in the first place that is read.
	spans  []span
	grants []grant
	names  []byte
}

// span places a subject in grants and in names. One that is not in use has no grants.
type span struct {
	hash                                   uint64
	grantsFrom, grantsTo, nameFrom, nameTo uint32
}

func newSubjectIndex(bySubject map[policyrule.Subject][]grant) subjectIndex {
	count := 0
	for _, grants := range bySubject {
		count += len(grants)
	}
	x := subjectIndex{seed: maphash.MakeSeed(), spans: make([]span, 2<<bits.Len(uint(len(bySubject)))), grants: make([]grant, 0, count)}
	for subject, grants := range bySubject {
		hash := x.hash(subject)
		s := x.find(hash)
		if s.grantsTo > 0 {
			return newSubjectIndex(bySubject) // Two subjects share a hash, and will not with another seed.
		}
		slices.SortFunc(grants, grant.compare)
		*s = span{hash: hash, grantsFrom: uint32(len(x.grants)), nameFrom: uint32(len(x.names))}
		x.grants, x.names = append(x.grants, grants...), append(x.names, subject.Name...)
		s.grantsTo, s.nameTo = uint32(len(x.grants)), uint32(len(x.names))
	}
	return x
}

// find returns the span with that hash, or the unused one where it would be.
func (x *subjectIndex) find(hash uint64) *span {
	for i := hash >> 1; ; i++ {
		if s := &x.spans[i&uint64(len(x.spans)-1)]; s.hash == hash || s.grantsTo == 0 {
			return s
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
		if s := x.find(x.hash(subject)); s.grantsTo > 0 {
			lists = append(lists, holding{x.grants[s.grantsFrom:s.grantsTo], subject.Name, x.names[s.nameFrom:s.nameTo]})
		}
	}
	return lists
}
