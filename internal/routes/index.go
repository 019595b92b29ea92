package routes

import (
	"cmp"
	"slices"
	"strings"
)

// indexes keep the routes that claim nothing apart from those that do.
type indexes struct{ plain, claimants index }

func (x *indexes) add(route *Route, path Shape) {
	if route.Match.claims() {
		x.claimants.add(route, path)
	} else {
		x.plain.add(route, path)
	}
}

// index finds the routes whose methods, hosts and path fit a request. It walks a tree of
// path segments for the host, so that the cost follows the path and not the number of routes.
type index struct {
	anyHost trie
	// byHost has exact names, suffixes such as ".example.com" for wildcards, and the keys of hostForms.
	byHost    map[string]*trie
	hostForms []hostForm
	// longest counts the segments of the longest path.
	longest int
}

type trie struct {
	literals map[string]*trie
	variable *trie
	// tails has the routes with an {x...} here and more after it, by their paths read backwards.
	tails *trie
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

	backwards []string
	// gathering makes a search add every route that fits to found, and return none.
	gathering bool
	found     []*Route
}

// add takes routes in order.
func (x *index) add(route *Route, path Shape) {
	x.longest = max(x.longest, len(path))
	if len(route.Match.Hosts) == 0 {
		x.anyHost.add(route, path)
	}
	for _, host := range route.Match.Hosts {
		key := strings.TrimPrefix(host, "*")
		if form := formOf(host); slices.Contains(form, true) {
			if key = form.key(host); !slices.ContainsFunc(x.hostForms, func(f hostForm) bool { return slices.Equal(f, form) }) {
				x.hostForms = append(x.hostForms, form)
			}
		}
		child(&x.byHost, key).add(route, path)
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

func (t *trie) add(route *Route, path Shape) {
	if t.earliest == nil {
		t.earliest = route
	}
	switch {
	case len(path) == 0:
		t.ends = appendIfReachable(t.ends, route)
	case path[0].Rest && len(path) == 1:
		t.rests = appendIfReachable(t.rests, route)
	case path[0].Rest:
		tail := slices.Clone(path[1:])
		slices.Reverse(tail)
		t.tails = cmp.Or(t.tails, new(trie))
		t.tails.add(route, append(tail, Segment{Variable: path[0].Variable}, path[0]))
	case path[0].Variable == "":
		child(&t.literals, path[0].Literal).add(route, path[1:])
	default:
		t.variable = cmp.Or(t.variable, new(trie))
		t.variable.add(route, path[1:])
	}
}

// appendIfReachable keeps a list short however many routes have one path.
func appendIfReachable(earlier []*Route, route *Route) []*Route {
	if route.Match.claims() {
		return append(earlier, route)
	}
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
	for _, form := range x.hostForms {
		if key := form.key(q.host); key != "" {
			best = x.byHost[key].search(q, q.segments, best)
		}
	}
	return best
}

// all returns the routes in order.
func (x *index) all(q query) []*Route {
	q.gathering = true
	x.first(&q)
	slices.SortFunc(q.found, func(a, b *Route) int { return a.position - b.position })
	return slices.Compact(q.found)
}

// search returns the first match below t if it comes before best, else best.
func (t *trie) search(q *query, segments []string, best *Route) *Route {
	if t == nil || t.earliest == nil || best != nil && best.position <= t.earliest.position {
		return best
	}
	best = q.firstOf(t.rests, best)
	if t.tails != nil && !q.open {
		if q.backwards == nil {
			q.backwards = slices.Clone(q.segments)
			slices.Reverse(q.backwards)
		}
		best = t.tails.search(q, q.backwards[:len(segments)], best)
	}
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
			if !q.gathering {
				return route
			}
			q.found = append(q.found, route)
		}
	}
	return best
}
