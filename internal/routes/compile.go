package routes

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// checkNames finds what is wrong with a list of routes that are each sound.
func checkNames(file string, routes []*Route, problems *problem.List) {
	named := map[string]*Route{}
	for _, route := range routes {
		if first, twice := named[route.Name]; twice {
			problems.Errorf(route.place(), "route %s: the name is already used at %s", route.Name, first.place())
		}
		named[route.Name] = route
	}
	if len(routes) > maxRoutes {
		problems.Errorf(problem.Position{File: file}, "more than %d routes", maxRoutes)
	}
	if len(headersSetBy(routes)) > maxSetHeaders {
		problems.Errorf(problem.Position{File: file}, "the routes set more than %d different headers", maxSetHeaders)
	}
}

// compile indexes the routes, and reports how they bear on each other. It reads no text. After an error, the map is empty.
func compile(routes []*Route, slips []slip, problems *problem.List) *Map {
	before := len(problems.Errors())
	m := newMap(fallbacksLast(routes), headersSetBy(routes))
	for _, s := range slips {
		s.report(m)
	}
	m.reportUnreachable(problems)
	if len(problems.Errors()) == before {
		refuseOvertaken(routes, problems)
	}
	var firstKubernetes *Route
	for _, route := range m.Routes {
		for _, s := range route.Match.Selectors {
			sets := slices.ContainsFunc(route.SetHeaders, func(h HeaderTemplate) bool { return h.Name == s.Key })
			if s.From == fromHeader && !sets && slices.Contains(route.removeHeaders, s.Key) {
				problems.Errorf(route.place(), "route %s selects on the header %s, which another route sets, so the backend would not get it: set it here too", route.Name, s.Key)
			}
		}
		if route.Kubernetes != nil && firstKubernetes != nil {
			problems.Warnf(route.place(), "route %s: policy is not scoped by host or prefix, so every grant for %s opens this route too", route.Name, firstKubernetes.Name)
		} else if route.Kubernetes != nil {
			firstKubernetes = route
		}
	}
	if len(problems.Errors()) > before {
		return new(Map)
	}
	return m
}

func fallbacksLast(routes []*Route) []*Route {
	var first, last []*Route
	for _, route := range routes {
		if route.Fallback {
			last = append(last, route)
		} else {
			first = append(first, route)
		}
	}
	return append(first, last...)
}

func newMap(routes []*Route, setHeaders []string) *Map {
	m := &Map{Routes: routes, setHeaders: setHeaders, lists: listsOf(routes)}
	if m.caseless = &m.exact; slices.ContainsFunc(routes, func(r *Route) bool { return r.Match.Path.hasCapitals() }) {
		m.caseless = new(indexes)
	}
	for i, route := range routes {
		route.position, route.removeHeaders = i, setHeaders
		if m.exact.add(route, route.Match.Path); m.caseless != &m.exact {
			m.caseless.add(route, route.Match.Path.folded())
		}
		for _, path := range route.bodyFields() {
			m.bodyFields.Add(path)
		}
		for j, in := range route.Inputs {
			if k := slices.Index(route.removeHeaders, in.Key); in.From == fromHeader && in.Variable == "" && k >= 0 && route.checks(j) {
				route.removeHeaders = slices.Concat(route.removeHeaders[:k], route.removeHeaders[k+1:])
			}
		}
	}
	return m
}

// headersSetBy returns the names of the headers that any of the routes sets.
func headersSetBy(routes []*Route) []string {
	var names []string
	for _, route := range routes {
		for _, header := range route.SetHeaders {
			names = append(names, header.Name)
		}
	}
	slices.Sort(names)
	return slices.Clip(slices.Compact(names))
}
