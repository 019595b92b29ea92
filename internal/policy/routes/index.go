package routes

import (
	"slices"
	"strings"
)

// index finds the first matching route by walking a tree of path segments for
// the host, so that the cost follows the path and not the number of routes.
type index struct {
	anyHost trie
	// byHost has exact names, and suffixes such as ".example.com" for wildcards.
	byHost map[string]*trie
}

type trie struct {
	literals map[string]*trie
	variable *trie
	// ends are the routes whose path ends here, and rests those that take all that follows.
	ends, rests []*Route
	// earliest is the first route at or below this node, or nil.
	earliest *Route
}

type query struct {
	host, method string
	segments     []string
	preflight    bool
	// open stands for every path that starts with segments.
	open bool
}

// add takes routes in order.
func (x *index) add(route *Route) {
	if len(route.Match.Hosts) == 0 {
		x.anyHost.add(route, route.Match.Path)
	}
	for _, host := range route.Match.Hosts {
		child(&x.byHost, strings.TrimPrefix(host, "*")).add(route, route.Match.Path)
	}
}

func child(children *map[string]*trie, key string) *trie {
	if *children == nil {
		*children = map[string]*trie{}
	}
	if (*children)[key] == nil {
		(*children)[key] = new(trie)
	}
	return (*children)[key]
}

func (t *trie) add(route *Route, path []Segment) {
	if t.earliest == nil {
		t.earliest = route
	}
	switch {
	case len(path) == 0:
		t.ends = appendIfReachable(t.ends, route)
	case path[0].Rest:
		t.rests = appendIfReachable(t.rests, route)
	case path[0].Variable == "":
		child(&t.literals, path[0].Literal).add(route, path[1:])
	default:
		if t.variable == nil {
			t.variable = new(trie)
		}
		t.variable.add(route, path[1:])
	}
}

// appendIfReachable keeps a list short however many routes have one path.
func appendIfReachable(earlier []*Route, route *Route) []*Route {
	q := query{preflight: route.Match.Preflight}
	for _, q.method = range orAnything(route.Match.Methods) {
		if q.firstOf(earlier, nil) == nil {
			return append(earlier, route)
		}
	}
	return earlier
}

// anything is a value that no literal equals.
const anything = "\x00"

func orAnything(values []string) []string {
	if len(values) == 0 {
		return []string{anything}
	}
	return values
}

func (x *index) first(q *query) *Route {
	best := x.anyHost.search(q, q.segments, nil)
	if len(x.byHost) == 0 {
		return best
	}
	best = x.byHost[q.host].search(q, q.segments, best)
	for i := 1; i < len(q.host); i++ {
		if q.host[i] == '.' {
			best = x.byHost[q.host[i:]].search(q, q.segments, best)
		}
	}
	return best
}

// search returns the first match below t if it comes before best, else best.
func (t *trie) search(q *query, segments []string, best *Route) *Route {
	if t == nil || t.earliest == nil || best != nil && best.position <= t.earliest.position {
		return best
	}
	best = q.firstOf(t.rests, best)
	if len(segments) > 0 {
		return t.variable.search(q, segments[1:], t.literals[segments[0]].search(q, segments[1:], best))
	}
	if q.open {
		return best
	}
	return q.firstOf(t.ends, best)
}

func (q *query) firstOf(routes []*Route, best *Route) *Route {
	for _, route := range routes {
		if best != nil && best.position <= route.position {
			break
		}
		if m := &route.Match; (q.preflight || !m.Preflight) && (len(m.Methods) == 0 || slices.Contains(m.Methods, q.method)) {
			return route
		}
	}
	return best
}

// shadowing returns an earlier route if earlier ones take all of this route's
// requests. It asks for the route's least special ones: where the route takes
// anything, they have a value that no literal equals.
func (x *index) shadowing(route *Route) *Route {
	q := query{preflight: route.Match.Preflight}
	for _, segment := range route.Match.Path {
		switch {
		case segment.Rest:
			q.open = true
		case segment.Variable != "":
			q.segments = append(q.segments, anything)
		default:
			q.segments = append(q.segments, segment.Literal)
		}
	}
	var earlier *Route
	for _, host := range orAnything(route.Match.Hosts) {
		q.host = strings.Replace(host, "*", anything, 1)
		for _, q.method = range orAnything(route.Match.Methods) {
			if earlier = x.first(&q); earlier == route {
				return nil
			}
		}
	}
	return earlier
}

// normalizeHost drops case, port and trailing dots. It returns false for what a
// proxy or a backend might take for some other host.
func normalizeHost(host string) (string, bool) {
	if i := strings.LastIndexByte(host, ':'); i >= 0 && strings.Trim(host[i+1:], "0123456789") == "" {
		host = host[:i]
	}
	allowed := "-_."
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		allowed = "[]:."
	}
	sound := len(host) <= 255 && !strings.ContainsFunc(host, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(allowed, r)
	})
	return strings.TrimRight(strings.ToLower(host), "."), sound && !strings.HasPrefix(host, ".")
}
