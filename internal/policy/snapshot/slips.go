package snapshot

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// refuseSlips reports the words of deny rules that no request has. m is nil without a route map.
func (l *load) refuseSlips(m *routes.Map) {
	// A rule that has lost its route must not keep the route from going.
	if l.Reader.IsSecondTry() {
		return
	}
	// A route map that does not load may be the one that has those words.
	if len(l.objects.DenyRules) == 0 || l.options.Routes != "" && (m == nil || len(m.Routes) == 0) {
		return
	}
	asked := resourcesOf(m)
	for _, rule := range l.objects.DenyRules {
		rule.CheckAgainst(asked, &l.problems)
		for _, slip := range rule.Slips {
			if m == nil || !asksFor(m, slip) {
				l.problems = append(l.problems, slip.Problem)
			}
		}
	}
}

// resourcesOf returns nil unless the routes name every resource that they ask about.
func resourcesOf(m *routes.Map) (all objects.Resources) {
	if m == nil {
		return nil
	}
	all = objects.Resources{}
	for _, route := range m.Routes {
		for _, q := range route.Requirements {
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

func asksFor(m *routes.Map, slip objects.Slip) bool {
	resource, _, _ := strings.Cut(slip.Word, "/")
	is := func(t routes.Template, word string) bool {
		text, fixed := t.Fixed()
		return fixed && text != "" && strings.EqualFold(text, word)
	}
	for _, route := range m.Routes {
		if slices.ContainsFunc(route.Requirements, func(q routes.Requirement) bool {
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
