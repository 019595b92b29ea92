package routes

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// Group is the platform's maps, or one team's. No two of them have a host in common.
type Group struct {
	// Closed, if set, is the namespace of the one check that a host without a map gets, since its map may be missing.
	Closed string

	// owner and platform are nil for the platform's own.
	owner    *Owner
	platform *Group

	maps   []*Map
	byHost hosts.Table[placedRoute]
	// hostless is the first route without hosts.
	hostless placedRoute
	named    map[string]*Route
	// setters and readers have a route for each header, as the laxest backend spells it. A reader's own map does not set it.
	setters, readers map[string]*Route
}

// placedRoute is a route, with the map that has it.
type placedRoute struct {
	*Route
	in *Map
}

// NewGroup returns the platform's group, with no map in it.
func NewGroup() *Group {
	return &Group{named: map[string]*Route{}, setters: map[string]*Route{}, readers: map[string]*Route{}}
}

// For returns a team's group. g is the platform's, and must have all its maps.
func (g *Group) For(owner *Owner) *Group {
	team := NewGroup()
	team.owner, team.platform = owner, g
	return team
}

// Maps returns those that were added, in that order.
func (g *Group) Maps() []*Map { return slices.Clip(g.maps) }

// Check reports what keeps a map from being added as it is. It returns what may be added instead: the map
// with routes that refuse in place of those that go too far, or nil if it conflicts with another of the group.
func (g *Group) Check(m *Map, problems *problem.List) *Map {
	before := len(*problems)
	if own, other := m.firstHostless(), g.hostless.Route; own != nil && other != nil {
		problems.Conflictf(own.entry, other.entry.File,
			"route %s: it has no hosts, and nor has %s: only one map may have such routes, so give hosts to those of the other", own.Name, other.where())
	}
	for _, route := range m.Routes {
		g.checkConflicts(route, m, problems)
	}
	g.checkHeaderCount(m, problems)
	conflicts := len(*problems) > before
	if g.owner != nil {
		m = g.confine(m, problems)
	}
	if conflicts {
		return nil
	}
	return m
}

// checkHeaderCount holds all of a team's maps to the limit of one, since each keeps a list of the others' headers.
func (g *Group) checkHeaderCount(m *Map, problems *problem.List) {
	count := len(g.setters)
	for _, name := range m.setHeaders {
		if g.setters[target.FoldHeader(name)] == nil {
			count++
		}
	}
	if g.owner != nil && count > maxSetHeaders {
		problems.Errorf(m.Routes[0].entry, "the team's routes set more than %d different headers: let them share some", maxSetHeaders)
	}
}

func (g *Group) checkConflicts(route *Route, m *Map, problems *problem.List) {
	conflict := func(other *Route, format string, args ...any) {
		problems.Conflictf(route.entry, other.entry.File, "route %s: %s", route.Name, fmt.Sprintf(format, args...))
	}
	if other := g.named[route.Name]; other != nil {
		conflict(other, "the name is taken by %s: rename one", other.where())
	}
	for _, host := range route.Match.Hosts {
		if other := g.byHost.Find(host); other != nil {
			conflict(other.Owner.Route, "the host %s overlaps %s of %s: a host belongs to one map", host, other.Pattern, other.Owner.where())
		}
	}
	for _, name := range m.foreignHeaders(route) {
		if other := g.setters[name]; other != nil {
			conflict(other, "it reads the header %s, which %s sets, so the backend would not get it: set it here too", name, other.where())
		}
	}
	for _, header := range route.SetHeaders {
		if other := g.readers[target.FoldHeader(header.Name)]; other != nil {
			conflict(other, "it sets the header %s, which %s reads, so that backend would not get it: set it there too", header.Name, other.where())
		}
	}
}

// Add takes what Check has returned, which may be nil.
func (g *Group) Add(m *Map) {
	if m == nil {
		return
	}
	g.maps = append(g.maps, m)
	if first := m.firstHostless(); first != nil && g.owner == nil {
		g.hostless = placedRoute{first, m}
	}
	for _, route := range slices.Backward(m.Routes) {
		g.named[route.Name] = route
		for _, host := range route.Match.Hosts {
			g.byHost.Add(host, placedRoute{route, m})
		}
		for _, name := range m.foreignHeaders(route) {
			g.readers[name] = route
		}
		for _, header := range route.SetHeaders {
			g.setters[target.FoldHeader(header.Name)] = route
		}
	}
}

func (m *Map) firstHostless() *Route {
	if i := slices.IndexFunc(m.Routes, func(r *Route) bool { return len(r.Match.Hosts) == 0 }); i >= 0 {
		return m.Routes[i]
	}
	return nil
}

// foreignHeaders are those that a route reads, and that no route of its map sets.
func (m *Map) foreignHeaders(route *Route) (names []string) {
	for _, name := range route.headersRead() {
		if !slices.Contains(m.setHeaders, name) {
			names = append(names, target.FoldHeader(name))
		}
	}
	return names
}

// headers returns the names that the maps set, as they write them.
func (g *Group) headers() []string {
	names := map[string]bool{}
	for _, m := range g.maps {
		for _, name := range m.setHeaders {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// where names a route of another map.
func (r *Route) where() string {
	if r.entry.File == "" {
		return "the cluster's route " + r.Name
	}
	return "route " + r.Name + " at " + r.entry.String()
}
