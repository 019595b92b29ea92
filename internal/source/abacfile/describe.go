package abacfile

import (
	"fmt"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/engines/abac"
)

// describe says in words what a policy grants.
func describe(p abac.Policy) string {
	var who string
	switch {
	case p.User == "*" || p.Group == "*":
		who = "every authenticated user"
	case p.User != "" && p.Group != "":
		who = fmt.Sprintf("user %q when in group %q", p.User, p.Group)
	case p.User != "":
		who = fmt.Sprintf("user %q", p.User)
	case p.Group != "":
		who = fmt.Sprintf("group %q", p.Group)
	default:
		return "nothing, as it names no user or group"
	}

	var what []string
	if p.Resource != "" {
		where := "in " + anyOr("namespace", p.Namespace)
		if p.Namespace == "" {
			where = "at the cluster scope"
		}
		what = append(what, fmt.Sprintf("%s of %s %s", anyOr("resource", p.Resource), anyOr("API group", p.APIGroup), where))
	}
	if p.NonResourcePath != "" {
		what = append(what, anyOr("path", p.NonResourcePath))
	}
	if len(what) == 0 {
		return "nothing, as it names no resource or path"
	}
	verbs := "every verb"
	if p.Readonly {
		verbs = "get, list and watch"
	}
	return fmt.Sprintf("%s %s on %s", who, verbs, strings.Join(what, " and on "))
}

func anyOr(noun, value string) string {
	if value == "*" {
		return "every " + noun
	}
	return fmt.Sprintf("%s %q", noun, value)
}
