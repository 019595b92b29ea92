package lint

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// ruleIndex lists rules under each of their values, so that a route's requirement is not tried on all.
type ruleIndex map[term][]access.Written

// term is a value in one of a rule's lists, where "*" is a wildcard.
type term struct{ list, value string }

func (x ruleIndex) add(rule access.Written) {
	post := func(list, value string) { x[term{list, value}] = append(x[term{list, value}], rule) }
	for list, values := range access.RuleFields(rule.PolicyRule) {
		for _, value := range values {
			switch {
			case list == "resources":
				value, _, _ = strings.Cut(value, "/")
			case list == "nonResourceURLs" && strings.HasSuffix(value, "*"):
				value = strings.TrimRight(value, "*") + "*"
			}
			post(list, value)
		}
		post("has", list)
	}
	if len(rule.ResourceNames) == 0 {
		post("resourceNames", "*")
	}
}

// has tells whether a rule passes the test. It tries only those that have the requirement's rarest fixed value.
func (x ruleIndex) has(route *routes.Route, q *routes.Requirement, test func(access.Written) bool) bool {
	fewest := [][]access.Written{x[term{"has", "resources"}]}
	narrow := func(list string, values ...string) {
		lists := [][]access.Written{x[term{list, "*"}]}
		for _, value := range values {
			lists = append(lists, x[term{list, value}])
		}
		if totalLength(lists) < totalLength(fewest) {
			fewest = lists
		}
	}
	if len(q.NonResourceURL) > 0 {
		fewest[0] = x[term{"has", "nonResourceURLs"}]
		if path, fixed := q.NonResourceURL.Fixed(); fixed {
			patterns := []string{path}
			for i := range len(path) {
				patterns = append(patterns, path[:i+1]+"*")
			}
			narrow("nonResourceURLs", patterns...)
		}
	} else {
		for list, t := range map[string]routes.Template{"apiGroups": q.APIGroup, "resources": q.Resource, "resourceNames": q.Name} {
			if value, fixed := t.Fixed(); fixed {
				narrow(list, value)
			}
		}
	}
	if verbs := verbsOf(route, q); verbs != nil {
		narrow("verbs", verbs...)
	}
	return slices.ContainsFunc(fewest, func(list []access.Written) bool { return slices.ContainsFunc(list, test) })
}

func totalLength(lists [][]access.Written) (length int) {
	for _, list := range lists {
		length += len(list)
	}
	return length
}
