package lint

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// routes warns of a route that only cluster-admin could pass. A preset is left
// alone: few deployments grant all that it maps.
func (l *linter) routes() {
	if l.Routes == nil || len(l.Opaque) > 0 {
		return
	}
	rules := ruleIndex{}
	for _, rule := range l.WrittenRules() {
		if rule.Source.Object != "ClusterRole cluster-admin" {
			rules.add(rule)
		}
	}
	for _, route := range l.Routes.Routes {
		var unmet []string
		for i := range route.Requirements {
			q := &route.Requirements[i]
			meets := func(rule access.Written) bool {
				return canMeet(rule.Source.Team, route.Source.Team) && couldMeet(rule, route, q)
			}
			if !rules.has(route, q, meets) {
				object := route.Format(q.NonResourceURL) + access.ResourceName(route.Format(q.APIGroup), route.Format(q.Resource), route.Format(q.Subresource))
				unmet = append(unmet, strings.TrimSpace(route.Format(q.Verb)+" "+object))
			}
		}
		// A filter serves those who lack what the route requires.
		if len(unmet) > 0 && route.Filter == nil && (!route.RequireAny || len(unmet) == len(route.Requirements)) && !strings.HasPrefix(route.Source.File, routes.PresetPrefix) {
			l.warn(route.Source, checkRoute, "no role grants %s", strings.Join(unmet, ", or "))
		}
	}
}

// otherNotation finds a variable as a shell or a web framework writes it, such as ${id}, $id, :id or <id>.
var otherNotation = regexp.MustCompile(`\$\{\w[^}]*\}|^(\$\w+|:\w+|<[\w:]+>)$`)

// placeholders warns of text that was meant as a placeholder. Loading refuses it where it names one of the route's own.
func (l *linter) placeholders() {
	for _, route := range routes.Of(l.Routes) {
		var texts []string
		for _, selector := range route.Match.Selectors {
			for _, segment := range selector.Value {
				texts = append(texts, segment.Literal)
			}
		}
		for _, q := range route.Asked() {
			texts = append(texts, route.Format(q.Namespace), route.Format(q.Name), route.Format(q.NonResourceURL))
		}
		for _, text := range texts {
			if found := otherNotation.FindString(text); found != "" {
				l.warn(route.Source, checkSpelling, "in %q, %q is plain text: a placeholder is written {name}", found, found[:1])
			}
		}
	}
}

// couldMeet tells whether some request on the route would be covered by the rule.
func couldMeet(rule access.Written, route *routes.Route, q *routes.Requirement) bool {
	lists := func(values []string, t routes.Template) bool {
		return slices.ContainsFunc(values, func(value string) bool { return value == "*" || route.CanFill(t, value) })
	}
	if verbs := verbsOf(route, q); verbs != nil && !slices.ContainsFunc(verbs, func(verb string) bool { return policyrule.Lists(rule.Verbs, verb) }) {
		return false
	}
	if len(q.NonResourceURL) > 0 {
		path, fixed := q.NonResourceURL.Fixed()
		return len(rule.NonResourceURLs) > 0 && (!fixed || policyrule.ListsPath(rule.NonResourceURLs, path))
	}
	resource, fixedResource := q.Resource.Fixed()
	subresource, fixedSubresource := q.Subresource.Fixed()
	if rule.WithSubresources {
		subresource = ""
	}
	bases := make([]string, len(rule.Resources))
	for i, written := range rule.Resources {
		bases[i], _, _ = strings.Cut(written, "/")
	}
	return lists(rule.APIGroups, q.APIGroup) && lists(bases, q.Resource) && (len(rule.ResourceNames) == 0 || lists(rule.ResourceNames, q.Name)) &&
		(!fixedResource || !fixedSubresource || policyrule.ListsResource(rule.Resources, resource, subresource))
}

// verbsOf returns the verbs that the requirement can have, or nil if it can have any.
func verbsOf(route *routes.Route, q *routes.Requirement) (verbs []string) {
	if verb, fixed := q.Verb.Fixed(); !fixed {
		return nil
	} else if verb != "" {
		return []string{verb}
	}
	for _, method := range route.Match.Methods {
		if len(q.NonResourceURL) > 0 {
			verbs = append(verbs, strings.ToLower(method))
		} else {
			verbs = append(verbs, target.ResourceVerb(method, len(q.Name) > 0))
		}
	}
	return verbs
}
