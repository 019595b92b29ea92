package cluster

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"maps"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// Update is how the cluster has changed since the last Update.
type Update struct {
	// RBAC is all roles and bindings, by namespace and name, or nil if none has changed.
	RBAC *rbac.Policy
	// Warnings come with RBAC, and are about all its objects and those that were left out of it.
	Warnings problem.List
	// Own is all objects of our own kinds, oldest first, or nil if none has changed.
	Own []*Object
	// Removed and Added are for node.Authorizer.With.
	Removed, Added []*node.Object
	// Digest identifies the whole state by its content, whatever led to it.
	Digest [sha256.Size]byte
}

// Empty tells whether there is nothing to apply.
func (u *Update) Empty() bool {
	return u.RBAC == nil && u.Own == nil && len(u.Removed)+len(u.Added) == 0
}

type key struct{ namespace, name string }

// table holds the objects of one kind.
type table map[key]entry

// store holds the cluster's objects, and what has become of them since they
// were last taken. It is not safe for concurrent use.
type store struct {
	tables map[string]table
	// digest is the XOR of the entries' digests, so a change costs two hashes.
	// None cancels another, as each covers its object's kind and name.
	digest [sha256.Size]byte

	rbacChanged, ownChanged bool
	removed                 []*node.Object
	added                   map[*node.Object]struct{}
}

func newStore() store {
	return store{tables: map[string]table{}, added: map[*node.Object]struct{}{}}
}

// put sets or, with the zero entry, deletes. It tells whether that changed anything.
func (s *store) put(resource string, k key, next entry) bool {
	objects := s.tables[resource]
	old := objects[k]
	if old.equal(next) {
		return false
	}
	if next == (entry{}) {
		delete(objects, k)
	} else {
		objects[k] = next
	}
	s.note(old, next)
	return true
}

// replace takes over a fresh list, in which unchanged objects are the old entries.
func (s *store) replace(resource string, next table) {
	old := s.tables[resource]
	for k, e := range old {
		if _, kept := next[k]; !kept {
			s.note(e, entry{})
		}
	}
	for k, e := range next {
		if was := old[k]; was != e {
			s.note(was, e)
		}
	}
	s.tables[resource] = next
}

func (s *store) note(old, next entry) {
	for _, e := range []entry{old, next} {
		digest := e.digest()
		subtle.XORBytes(s.digest[:], s.digest[:], digest[:])
		s.rbacChanged = s.rbacChanged || e.role != nil || e.binding != nil || e.warnings != nil
		s.ownChanged = s.ownChanged || e.own != nil
	}
	if _, untaken := s.added[old.related]; untaken {
		delete(s.added, old.related)
	} else if old.related != nil {
		s.removed = append(s.removed, old.related)
	}
	if next.related != nil {
		s.added[next.related] = struct{}{}
	}
}

func (s *store) take() Update {
	update := Update{Removed: s.removed, Added: slices.Collect(maps.Keys(s.added)), Digest: s.digest}
	if s.rbacChanged {
		update.RBAC, update.Warnings = s.policy()
	}
	if s.ownChanged {
		update.Own = s.ownObjects()
	}
	s.rbacChanged, s.ownChanged, s.removed, s.added = false, false, nil, map[*node.Object]struct{}{}
	return update
}

// policy is sorted so that replicas name the same binding in a reason.
func (s *store) policy() (policy *rbac.Policy, warnings problem.List) {
	policy = new(rbac.Policy)
	for _, k := range rbacKinds("") {
		for _, e := range s.tables[k.resource.Resource] {
			if e.role != nil {
				policy.Roles = append(policy.Roles, e.role)
			} else if e.binding != nil {
				policy.Bindings = append(policy.Bindings, e.binding)
			}
			if e.warnings != nil {
				warnings = append(warnings, *e.warnings...)
			}
		}
	}
	slices.SortFunc(policy.Roles, func(a, b *rbac.Role) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(policy.Bindings, func(a, b *rbac.Binding) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(warnings, func(a, b problem.Problem) int { return cmp.Compare(a.Message, b.Message) })
	return policy, slices.Compact(warnings)
}
