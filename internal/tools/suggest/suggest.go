// Package suggest writes the least roles and bindings that allow some questions.
package suggest

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
)

// Suggestion collects questions, and writes the least RBAC that allows them, or Grants
// where no RoleBinding can be written. The zero value is empty.
type Suggestion struct {
	// AnyName leaves out resourceNames.
	AnyName bool
	// Group, if set, gets what all users asked for, in place of each user.
	Group string

	// Tag ends the objects' names, to tell them from those of another suggestion.
	Tag string

	// A log can hold a million distinct questions, so they are kept as positions in words.
	words     []string
	positions map[string]uint32
	// needs are false for a question that only an older server logged, and never asked. A Grant may have had a say in it.
	needs map[need]bool
}

// need is one question of one user. For a path, resource is the path and isPath is set.
type need struct {
	user, namespace, group, resource, verb, name uint32
	isPath                                       bool
}

func (s *Suggestion) intern(word string) uint32 {
	position, known := s.positions[word]
	if !known {
		position = uint32(len(s.words))
		s.positions[word], s.words = position, append(s.words, word)
	}
	return position
}

// Add takes a question. It returns false if nothing can grant just that: a "*" from
// the client would become a wildcard, and only a wildcard matches a method without a verb.
func (s *Suggestion) Add(a *attributes.Attributes) bool { return s.add(a, true) }

func (s *Suggestion) add(a *attributes.Attributes, sure bool) bool {
	if s.needs == nil {
		s.words, s.positions, s.needs = []string{""}, map[string]uint32{"": 0}, map[need]bool{}
	}
	resource, name := a.Path, s.widened(*a).Name
	if a.ResourceRequest {
		resource = access.ResourceName("", a.Resource, a.Subresource)
	}
	if a.Verb == "" || a.Verb == "*" || a.APIGroup == "*" || a.Resource == "*" || strings.Contains(a.Resource, "/") || strings.HasSuffix(a.Path, "*") ||
		resource == "" || strings.Contains(a.Namespace, "*") {
		return false
	}
	// A manifest can hold only UTF-8. A log has U+FFFD in place of any other byte, and that would be another name.
	for _, word := range []string{cmp.Or(s.Group, a.User.Name), a.Namespace, a.APIGroup, resource, a.Verb, name} {
		if strings.ContainsRune(word, utf8.RuneError) {
			return false
		}
	}
	n := need{
		s.intern(cmp.Or(s.Group, a.User.Name)), s.intern(a.Namespace), s.intern(a.APIGroup), s.intern(resource), s.intern(a.Verb), s.intern(name), !a.ResourceRequest,
	}
	s.needs[n] = s.needs[n] || sure
	return true
}

// widened returns what would be granted for a question.
func (s *Suggestion) widened(a attributes.Attributes) *attributes.Attributes {
	if s.AnyName && !impersonate.NamesIdentity(a.Verb) {
		a.Name = ""
	}
	return &a
}

// Empty tells that there is nothing to write.
func (s *Suggestion) Empty() bool { return len(s.needs) == 0 }
