package hint

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

// Subject takes a user and groups as they were typed. It has a hint for each that looks like a slip for a name in the policy.
func Subject(t *access.Table, typed access.Subject) (hints []string) {
	if typed.User == attributes.Anonymous && slices.ContainsFunc(typed.Groups, func(g string) bool { return g != attributes.AllUnauthenticated }) {
		hints = append(hints, "a request without a credential is in no group but "+attributes.AllUnauthenticated+": to ask about a member who has signed in, leave the user out")
	}
	if typed.User != "" {
		hints = append(hints, cmp.Or(nameHint(t, typed.User, false), accountHint(t, typed.User)))
	}
	for _, group := range typed.Groups {
		hints = append(hints, nameHint(t, group, true))
	}
	return slices.DeleteFunc(hints, func(hint string) bool { return hint == "" })
}

// Names tells whether a binding, a Grant, a line of ABAC or a deny rule has the user's own name.
func Names(t *access.Table, user string) bool {
	for s := range subjects(t) {
		if s.User == user {
			return true
		}
	}
	return false
}

func subjects(t *access.Table) iter.Seq[access.Subject] {
	return func(yield func(access.Subject) bool) {
		stops := func(s access.Subject) bool { return !yield(s) }
		for _, row := range t.Rows() {
			if slices.ContainsFunc(row.Subjects, stops) {
				return
			}
		}
		for _, d := range t.DenyRows {
			if slices.ContainsFunc(d.Denied, stops) || slices.ContainsFunc(d.Except, stops) {
				return
			}
		}
	}
}

// nameHint offers no name that is a letter apart, which is too often another person's.
func nameHint(t *access.Table, typed string, isGroup bool) (hint string) {
	kind, plain := map[bool]string{false: "user", true: "group"}, plainName(typed)
	for s := range subjects(t) {
		switch named := s.Key(); {
		case named.Name == typed && named.Group == isGroup:
			return ""
		case hint != "" || plainName(named.Name) != plain && !isAccountNamed(named.Name, plain):
		case named.Group == isGroup:
			hint = fmt.Sprintf("nothing in the policy names the %s %q (did you mean %q?)", kind[isGroup], typed, named.Name)
		default:
			hint = fmt.Sprintf("nothing in the policy names the %s %q (did you mean the %s %q?)", kind[isGroup], typed, kind[named.Group], named.Name)
		}
	}
	return hint
}

// plainName is the same for the ways in which people, and our own lists, write one name. A ServiceAccount's is "namespace:name".
func plainName(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	for _, prefix := range []string{"user ", "group ", "serviceaccount ", "serviceaccount:", "system:serviceaccount:"} {
		name = strings.TrimPrefix(name, prefix)
	}
	return strings.Replace(name, "/", ":", 1)
}

func isAccountNamed(user, name string) bool {
	if !strings.HasSuffix(user, name) {
		return false
	}
	_, own, ok := builtin.SplitServiceAccount(user)
	return ok && own == name
}

// accountHint is for a ServiceAccount that the policy may know by its groups alone.
func accountHint(t *access.Table, user string) string {
	namespace, name, _ := strings.Cut(user, "/")
	meant := builtin.ServiceAccount(namespace, name).Name
	if _, _, ok := builtin.SplitServiceAccount(meant); !ok || Names(t, user) {
		return ""
	}
	return fmt.Sprintf("nothing in the policy names the user %q (did you mean %q?)", user, meant)
}
