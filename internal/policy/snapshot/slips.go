package snapshot

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// checkSlips is for the platform's rules, which no team's routes may put in the right or in the wrong.
func (l *load) checkSlips() {
	// A rule that has lost its route must not keep the route from going.
	if !l.Reader.IsSecondTry() {
		refuseSlips(l.objects.DenyRules, l.maps, len(l.maps) > 0 && !l.hasTeams(), &l.problems)
	}
}

// refuseSlips reports the words of deny rules that no request has. all tells that there are no requests but those on these maps.
func refuseSlips(rules []objects.DenyRule, maps []*routes.Map, all bool, problems *problem.List) {
	if len(rules) == 0 {
		return
	}
	var routed []*routes.Route
	for _, m := range maps {
		routed = append(routed, m.Routes...)
	}
	var asked objects.Resources
	if all {
		asked = resourcesOf(routed)
	}
	for _, rule := range rules {
		rule.CheckAgainst(asked, problems)
		for _, slip := range rule.Slips {
			if !asksFor(routed, slip) {
				*problems = append(*problems, slip.Problem)
			}
		}
	}
}

// resourcesOf returns nil unless the routes name every resource that they ask about.
func resourcesOf(routed []*routes.Route) objects.Resources {
	all := objects.Resources{}
	for _, route := range routed {
		for _, q := range route.Asked() {
			group, fixedGroup := q.APIGroup.Fixed()
			resource, fixed := q.Resource.Fixed()
			if !fixed || !fixedGroup {
				return nil
			}
			all.Add(group, resource)
		}
		if route.Kubernetes != nil {
			return nil
		}
	}
	return all
}

func asksFor(routed []*routes.Route, slip objects.Slip) bool {
	resource, _, _ := strings.Cut(slip.Word, "/")
	is := func(t routes.Template, word string) bool {
		text, fixed := t.Fixed()
		return fixed && text != "" && strings.EqualFold(text, word)
	}
	for _, route := range routed {
		if slices.ContainsFunc(route.Asked(), func(q routes.Requirement) bool {
			switch slip.Key {
			case "verbs":
				verb, _ := q.Verb.Fixed()
				return verb != "" && verb == slip.Word && (len(q.NonResourceURL) > 0) == slip.OfPaths
			case "apiGroups":
				return is(q.APIGroup, slip.Word)
			case "resources":
				return is(q.Resource, resource) && !strings.Contains(slip.Word, "*")
			case "resourceNames":
				return is(q.Name, slip.Word)
			case "namespaces":
				return is(q.Namespace, slip.Word)
			}
			return is(q.NonResourceURL, slip.Word) || len(q.NonResourceURL) > 0 && slip.ByGrammar
		}) {
			return true
		}
	}
	return false
}
