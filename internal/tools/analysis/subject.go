package analysis

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// other is a value that no policy names, so only a wildcard matches it. It is
// how one question stands for every verb, or every namespace.
const other = "zz-any-other-0e5b7c"

const (
	nodePrefix      = "system:node:"
	nodesGroup      = "system:nodes"
	accountsGroup   = "system:serviceaccounts"
	accountsInGroup = accountsGroup + ":"
)

// Subject is the users who have this name, if one is given, and are in all these groups.
type Subject struct {
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

func subjectOf(s policyrule.Subject) Subject {
	if s.Group {
		return Subject{Groups: []string{s.Name}}
	}
	return Subject{User: s.Name}
}

func subjectsOf(list []rbacv1.Subject, namespace string) []Subject {
	var subjects []Subject
	for i := range list {
		if s, ok := policyrule.SubjectOf(&list[i], namespace); ok {
			subjects = append(subjects, subjectOf(s))
		}
	}
	return subjects
}

func (s Subject) String() string {
	var parts []string
	if namespace, name, ok := builtin.SplitServiceAccount(s.User); ok {
		parts = append(parts, "ServiceAccount "+namespace+"/"+name)
	} else if s.User == nodePrefix+other {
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
	named := s.User == "" || s.User == user.Name || s.User == nodePrefix+other && strings.HasPrefix(user.Name, nodePrefix)
	return named && !slices.ContainsFunc(s.Groups, func(group string) bool { return !slices.Contains(user.Groups, group) })
}

// member returns the subject's plainest user: one with no name or group beyond those it must have.
func (s Subject) member() attributes.User {
	user := attributes.User{Name: cmp.Or(s.User, other), Groups: slices.Clone(s.Groups)}
	if s.User == "" && slices.Contains(s.Groups, attributes.AllUnauthenticated) {
		user.Name = attributes.Anonymous
	}
	if namespace, name, ok := builtin.SplitServiceAccount(s.User); ok {
		user.Groups = append(user.Groups, builtin.ServiceAccount(namespace, name).Groups...)
	} else if slices.ContainsFunc(s.Groups, func(group string) bool { return strings.HasPrefix(group, accountsInGroup) }) {
		user.Groups = append(user.Groups, accountsGroup)
	}
	return builtin.Impersonated(user)
}

// AnyMemberOf returns a user whom no policy names, and who is in the groups.
func AnyMemberOf(groups []string) attributes.User { return Subject{Groups: groups}.member() }

// and returns the users who are in both subjects, or false if there can be none.
func (s Subject) and(more Subject) (Subject, bool) {
	both := Subject{User: cmp.Or(s.User, more.User), Groups: slices.Clone(s.Groups)}
	for _, group := range more.Groups {
		if !slices.Contains(both.Groups, group) {
			both.Groups = append(both.Groups, group)
		}
	}
	anonymous := both.User == attributes.Anonymous || slices.Contains(both.Groups, attributes.AllUnauthenticated)
	alone := len(both.Groups) == 0 || slices.Equal(both.Groups, []string{attributes.AllUnauthenticated})
	return both, (more.User == "" || more.User == both.User) && (!anonymous || alone && cmp.Or(both.User, attributes.Anonymous) == attributes.Anonymous)
}
