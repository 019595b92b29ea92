package bootstrap

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/format/override"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// bodyRoute is a route of Envoy's that says whether to hold a body. No mistake in one can allow a request:
// the check refuses one whose body it needs and does not get.
type bodyRoute struct {
	Name string
	// Path is a pattern.
	Path    string
	Headers []headerMatch
	// Bytes is 0 if the body streams.
	Bytes            int
	Stream, takesGET bool
}

// headerMatch with no Pattern asks that the header be there.
type headerMatch struct {
	Name, Pattern       string
	OrMissing, Inverted bool
}

// The types of body in which a backend may find a query's parameters, and those in which it may find a method.
const (
	parameterTypes = `(?i).*(json|urlencoded).*`
	methodTypes    = `(?i)|.*(json|urlencoded|multipart).*`
)

func bodyBytesOf(route *routes.Route) int {
	switch route.Protocol {
	case "mcp":
		return mcpBodyBytes
	case "openai":
		return openAIBodyBytes
	}
	return usualBodyBytes
}

// bodyRoutes returns Envoy's routes in order. m may be nil.
func bodyRoutes(m *routes.Map, methodInBody bool, mostBytes int) (all []bodyRoute) {
	parts := routes.Parts(m)
	for i, part := range parts {
		d := derivation{routes: part, holdsEveryForm: methodInBody}
		for _, other := range slices.Concat(slices.Concat(parts[:i]...), slices.Concat(parts[i+1:]...)) {
			d.othersHosts = append(d.othersHosts, other.Match.Hosts...)
		}
		slices.Sort(d.othersHosts)
		d.othersHosts = slices.Compact(d.othersHosts)
		all = append(all, d.derive()...)
	}
	if methodInBody {
		all = append(all, bodyRoute{Name: "method-in-body", Path: "/.*", Bytes: mostBytes, Headers: []headerMatch{
			methodIn(http.MethodPost), {Name: "content-type", Pattern: methodTypes, OrMissing: true},
		}})
	}
	// Routes that differ only in what they select on come to the same.
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(r bodyRoute) bool {
		match := fmt.Sprint(r.Path, r.Headers)
		again := seen[match]
		seen[match] = true
		return again
	})
}

// derivation is for the routes of one map.
type derivation struct {
	routes []*routes.Route
	// othersHosts belong to other maps, so this one's routes without hosts do not serve them.
	othersHosts    []string
	holdsEveryForm bool
}

// derive keeps the map's order, but for the routes that read a body whichever route comes first.
func (d *derivation) derive() []bodyRoute {
	var first, rest []bodyRoute
	var plain []*routes.Route
	placed := map[*routes.Route]bool{}
	for _, route := range d.routes {
		switch {
		case route.ReadsBody() == routes.NoBody:
			if len(route.Match.Selectors) == 0 && !route.Match.Preflight && !d.holdsEveryForm {
				plain = append(plain, route)
			}
		case route.Claims():
			first = append(first, d.holding(route)...)
			if !takes(route.Match.Methods, http.MethodPost) {
				first = append(first, d.overriding(route)...)
			}
		default:
			hidden := false
			for _, earlier := range plain {
				if !mayOverlap(&earlier.Match, &route.Match) {
					continue
				}
				if !placed[earlier] {
					rest = append(rest, d.streaming(earlier))
				}
				hidden, placed[earlier] = true, true
			}
			rest = append(rest, d.holding(route)...)
			if hidden || !takes(route.Match.Methods, http.MethodPost) {
				first = append(first, d.overriding(route)...)
			}
		}
	}
	return append(first, rest...)
}

// streaming is for a route that reads no body, and takes requests from a later one that does.
// A path in another spelling may need what both need, so it is left to the later one.
func (d *derivation) streaming(route *routes.Route) bodyRoute {
	r := d.routeFor(route, "", route.Match.Methods)
	r.Path, r.Bytes = pathPattern(route.Match.Path, usualSpelling), 0
	return r
}

func (d *derivation) holding(route *routes.Route) []bodyRoute {
	if route.ReadsBody() == routes.AnyBody {
		return []bodyRoute{d.routeFor(route, "", route.Match.Methods)}
	}
	all := []bodyRoute{d.routeFor(route, "", route.Match.Methods, headerMatch{Name: "content-type", Pattern: parameterTypes})}
	if takes(route.Match.Methods, http.MethodPost) {
		// Rack takes such a body for a form.
		all = append(all, d.routeFor(route, " (no type)", []string{http.MethodPost}, headerMatch{Name: "content-type", Pattern: `\s*`, OrMissing: true}))
	}
	return all
}

// overriding is for a POST that may name one of the route's methods. Envoy's match has no "or".
func (d *derivation) overriding(route *routes.Route) (all []bodyRoute) {
	add := func(where string, sign headerMatch) {
		headers := []headerMatch{sign}
		if route.ReadsBody() == routes.ParametersInBody {
			headers = append(headers, headerMatch{Name: "content-type", Pattern: parameterTypes})
		}
		all = append(all, d.routeFor(route, " (by "+where+")", []string{http.MethodPost}, headers...))
	}
	for _, header := range override.Headers() {
		add(header, headerMatch{Name: header})
	}
	add("_method", headerMatch{Name: ":path", Pattern: `(?i).*[?&]` + everySpelling("_method") + `=.*`})
	return all
}

func (d *derivation) routeFor(route *routes.Route, suffix string, methods []string, more ...headerMatch) bodyRoute {
	r := bodyRoute{
		Name: route.Name + suffix, Path: pathPattern(route.Match.Path, everySpelling), Bytes: bodyBytesOf(route),
		Stream: route.Protocol != "" || route.Match.GRPC, takesGET: takes(methods, http.MethodGet),
	}
	if len(methods) > 0 {
		r.Headers = append(r.Headers, methodIn(methods...))
	}
	if len(route.Match.Hosts) > 0 {
		r.Headers = append(r.Headers, headerMatch{Name: ":authority", Pattern: hostPattern(route.Match.Hosts)})
	} else if len(d.othersHosts) > 0 {
		r.Headers = append(r.Headers, headerMatch{Name: ":authority", Pattern: hostPattern(d.othersHosts), Inverted: true})
	}
	r.Headers = append(r.Headers, more...)
	return r
}

func methodIn(methods ...string) headerMatch {
	return headerMatch{Name: ":method", Pattern: methodPattern(methods)}
}

func takes(methods []string, method string) bool {
	return len(methods) == 0 || slices.Contains(methods, method)
}

// mayOverlap goes by methods and paths, and errs towards true.
func mayOverlap(a, b *routes.Match) bool {
	if len(a.Methods) > 0 && len(b.Methods) > 0 && !slices.ContainsFunc(a.Methods, func(m string) bool { return slices.Contains(b.Methods, m) }) {
		return false
	}
	for i := range min(len(a.Path), len(b.Path)) {
		switch x, y := a.Path[i], b.Path[i]; {
		case x.Rest || y.Rest:
			return true
		case x.Variable == "" && y.Variable == "" && x.Literal != y.Literal:
			return false
		}
	}
	if len(a.Path) > len(b.Path) {
		a, b = b, a
	}
	return len(a.Path) == len(b.Path) || b.Path[len(a.Path)].Rest
}
