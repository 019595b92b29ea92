package access

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Other is a value that no policy names, so only a wildcard matches it. It is
// how one question stands for every verb, or every namespace.
const Other = "zz-any-other-0e5b7c"

const (
	nodePrefix = "system:node:"
	nodesGroup = "system:nodes"
	// AccountsGroup has every ServiceAccount.
	AccountsGroup   = "system:serviceaccounts"
	accountsInGroup = AccountsGroup + ":"
)

// Subject is the users who have this name, if one is given, and are in all these groups.
type Subject struct {
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

// subjectLists cuts lists from larger blocks, since a policy may have 100,000 short ones.
type subjectLists struct {
	subjects []Subject
	groups   []string
}

// of leaves out repeats, and those that can match nobody. A ServiceAccount without a namespace is in this one.
func (l *subjectLists) of(list []rbacv1.Subject, namespace string) []Subject {
	if cap(l.subjects) < len(list) {
		size := max(len(list), 1024)
		l.subjects, l.groups = make([]Subject, 0, size), make([]string, size)
	}
	subjects, seen := l.subjects, map[policyrule.Subject]bool{}
	for i := range list {
		s, ok := policyrule.SubjectOf(&list[i], namespace)
		switch {
		case !ok || seen[s]:
		case s.Group:
			l.groups[0] = s.Name
			subjects, l.groups = append(subjects, Subject{Groups: l.groups[:1:1]}), l.groups[1:]
		default:
			subjects = append(subjects, Subject{User: s.Name})
		}
		if i+1 < len(list) {
			seen[s] = true
		}
	}
	l.subjects = subjects[len(subjects):]
	return slices.Clip(subjects)
}

// IsEveryNode tells whether the subject's name stands for that of any node.
func (s Subject) IsEveryNode() bool { return s.User == nodePrefix+Other }

func nodeSubject(name string) Subject { return Subject{nodePrefix + name, []string{nodesGroup}} }

// Key is a name or a group that all the subject's users have.
func (s Subject) Key() policyrule.Subject {
	if s.User == "" || s.IsEveryNode() {
		return policyrule.Subject{Name: s.Groups[0], Group: true}
	}
	return policyrule.Subject{Name: s.User}
}

func (s Subject) String() string {
	var parts []string
	if namespace, name, ok := builtin.SplitServiceAccount(s.User); ok {
		parts = append(parts, "ServiceAccount "+namespace+"/"+name)
	} else if s.IsEveryNode() {
		return "every node"
	} else if s.User != "" {
		parts = append(parts, "User "+s.User)
	}
	for _, group := range s.Groups {
		parts = append(parts, "Group "+group)
	}
	return strings.Join(parts, " when in ")
}

// Includes tells whether the user is one of the subject's.
func (s Subject) Includes(user *attributes.User) bool {
	named := s.User == "" || s.User == user.Name || s.IsEveryNode() && strings.HasPrefix(user.Name, nodePrefix)
	return named && !slices.ContainsFunc(s.Groups, func(group string) bool { return !slices.Contains(user.Groups, group) })
}

// Member returns the subject's plainest user: one with no name or group beyond those it must have.
func (s Subject) Member() attributes.User {
	user := attributes.User{Name: cmp.Or(s.User, Other), Groups: slices.Clone(s.Groups)}
	if s.User == "" && slices.Contains(s.Groups, attributes.AllUnauthenticated) {
		user.Name = attributes.Anonymous
	}
	if namespace, name, ok := builtin.SplitServiceAccount(s.User); ok {
		user.Groups = append(user.Groups, builtin.ServiceAccount(namespace, name).Groups...)
	} else if slices.ContainsFunc(s.Groups, func(group string) bool { return strings.HasPrefix(group, accountsInGroup) }) {
		user.Groups = append(user.Groups, AccountsGroup)
	}
	return builtin.Impersonated(user)
}

// and returns the users who are in both subjects, or false if there can be none.
func (s Subject) and(more Subject) (Subject, bool) {
	if s.IsEveryNode() && strings.HasPrefix(more.User, nodePrefix) {
		s.User = more.User
	}
	if more.User != "" && s.User != "" && more.User != s.User {
		return Subject{}, false
	}
	both := Subject{User: cmp.Or(s.User, more.User), Groups: slices.Clone(s.Groups)}
	for _, group := range more.Groups {
		if !slices.Contains(both.Groups, group) {
			both.Groups = append(both.Groups, group)
		}
	}
	anonymous := both.User == attributes.Anonymous || slices.Contains(both.Groups, attributes.AllUnauthenticated)
	alone := len(both.Groups) == 0 || slices.Equal(both.Groups, []string{attributes.AllUnauthenticated})
	return both, !anonymous || alone && cmp.Or(both.User, attributes.Anonymous) == attributes.Anonymous
}

// maxCombinations bounds how many ways of being in several subjects at once are tried.
const maxCombinations = 512

// Combine returns the ways to be in one subject, or in none, of each list. The widest come first. It tells whether those are all.
func Combine(lists [][]Subject) (combinations []Subject, all bool) {
	combinations, all = []Subject{{}}, true
	seen := map[string]bool{"": true}
	for _, list := range lists {
		for i, earlier := range combinations {
			// Each subject is tried by itself, however many there are.
			if i > 0 && len(list) > 0 && len(combinations) > maxCombinations {
				all = false
				break
			}
			for _, subject := range list {
				both, possible := earlier.and(subject)
				slices.Sort(both.Groups)
				if name := both.String(); possible && !seen[name] {
					seen[name] = true
					combinations = append(combinations, both)
				}
			}
		}
	}
	parts := func(s Subject) int { return min(len(s.User), 1) + len(s.Groups) }
	slices.SortStableFunc(combinations, func(a, b Subject) int { return parts(a) - parts(b) })
	return combinations, all
}

// Narrowest returns the subject if it passes the test, and else the subject narrowed by each
// combination that passes and holds no smaller one that does.
func (s Subject) Narrowest(combinations []Subject, passes func(*attributes.User) bool) (found []Subject) {
	if passes(new(s.Member())) {
		return []Subject{s}
	}
	for _, combination := range combinations {
		narrowed, possible := s.and(combination)
		if !possible || narrowed.User == s.User && len(narrowed.Groups) == len(s.Groups) {
			continue
		}
		member := narrowed.Member()
		if !slices.ContainsFunc(found, func(wider Subject) bool { return wider.Includes(&member) }) && passes(&member) {
			found = append(found, narrowed)
		}
	}
	return found
}
