package tables

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/diff"
)

// InNamespace reads a namespace as the tools write it.
func InNamespace(written string, a *attributes.Attributes) bool {
	return written == "*" || a.ResourceRequest && policyrule.PathMatches(written, a.Namespace)
}

// Denies tells whether a listed deny rule takes the user in.
func Denies(d access.Denial, user *attributes.User) bool {
	includes := func(s access.Subject) bool { return s.Includes(user) }
	return slices.ContainsFunc(d.Subjects, includes) && !slices.ContainsFunc(d.Except, includes)
}

// Covers tells whether a line of a diff takes in a question and its user.
func Covers(c *diff.AccessChange, a *attributes.Attributes) bool {
	if !policyrule.Lists(c.Verbs, a.Verb) || !takesIn(c.Subject, &a.User) {
		return false
	}
	if !a.ResourceRequest {
		return c.Path != "" && policyrule.PathMatches(c.Path, a.Path)
	}
	kind, subresource, _ := strings.Cut(c.Resource, "/")
	resource, group, _ := strings.Cut(kind, ".")
	named := c.Name == "" && !c.WithoutName || a.Name == "" && c.WithoutName || a.Name != "" && policyrule.PathMatches(c.Name, a.Name)
	return named && InNamespace(c.Namespace, a) && policyrule.Lists([]string{resource}, a.Resource) && policyrule.Lists([]string{group}, a.APIGroup) &&
		(subresource == a.Subresource || subresource == "*" && a.Subresource != "" || resource == "*" && subresource == "")
}

func takesIn(subject string, user *attributes.User) bool {
	for part := range strings.SplitSeq(subject, " when in ") {
		takes := false
		switch kind, name, _ := strings.Cut(part, " "); kind {
		case "User":
			takes = user.Name == name
		case "Group":
			takes = slices.Contains(user.Groups, name)
		case "ServiceAccount":
			takes = user.Name == "system:serviceaccount:"+strings.Replace(name, "/", ":", 1)
		case "every":
			takes = strings.HasPrefix(user.Name, "system:node:")
		}
		if !takes {
			return false
		}
	}
	return true
}
