package routes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// Owner is a team, as far as its routes are concerned.
type Owner struct {
	Name              string
	Namespaces, Hosts []string
	// Allowed are items of a Team's allowRoutes.
	Allowed []string
	// RoutedByHost tells that its hosts reach only its backends, so its requests need no mark.
	RoutedByHost bool
}

// liberty is something that a team's route may do only if the Team allows it.
type liberty struct {
	name  string
	taken func(*Route) bool
	// revoke takes it from a route.
	revoke func(*Route)
}

// Liberties are the names that allowRoutes may have.
func Liberties() (names []string) {
	for _, l := range liberties() {
		names = append(names, l.name)
	}
	return names
}

func liberties() []liberty {
	return []liberty{
		{"public", func(r *Route) bool { return r.Public }, (*Route).refuseAll},
		{"dryRun", func(r *Route) bool { return r.DryRun }, func(r *Route) { r.DryRun = false }},
		{"kubernetes", func(r *Route) bool { return r.Kubernetes != nil }, (*Route).refuseAll},
		{
			"credential", func(r *Route) bool { return r.KeepCredential || r.IgnoreOtherCredentials },
			func(r *Route) { r.KeepCredential, r.IgnoreOtherCredentials = false, false },
		},
		{"streams", func(r *Route) bool { return r.StreamsOutlive }, func(r *Route) { r.StreamsOutlive = false }},
	}
}

// refuseAll leaves a route that keeps its requests from later routes, and lets none pass.
func (r *Route) refuseAll() {
	r.Public, r.DryRun, r.Kubernetes, r.Requirements, r.Filter, r.SetHeaders, r.typed = false, false, nil, nil, nil, nil, nil
}

// confine returns the map itself, unless a route goes beyond what the team may do.
func (g *Group) confine(m *Map, problems *problem.List) *Map {
	before := len(*problems)
	confined := make([]*Route, len(m.Routes))
	for i, route := range m.Routes {
		confined[i] = new(*route)
		g.confineRoute(confined[i], func(format string, args ...any) {
			problems.Errorf(route.entry, "route %s: %s", route.Name, fmt.Sprintf(format, args...))
		})
	}
	if len(*problems) == before {
		return m
	}
	return newMap(confined, m.setHeaders)
}

// confineRoute leaves the hosts as they are: only a request on one of the team's comes as far as its maps.
func (g *Group) confineRoute(r *Route, report func(format string, args ...any)) {
	team, written := g.owner, *r
	if len(r.Match.Hosts) == 0 {
		report("it has no hosts: give it one of the team's, %s", listed(team.Hosts))
	}
	for _, host := range r.Match.Hosts {
		if !hosts.Within(host, team.Hosts) {
			report("the host %s is not the team's, which has %s", host, listed(team.Hosts))
		} else if other := g.platform.byHost.Find(host); other != nil {
			report("the host %s overlaps %s of the platform's %s: a host belongs to one map", host, other.Pattern, other.Owner.where())
		}
	}
	if other := g.platform.named[r.Name]; other != nil {
		report("the name is taken by the platform's %s: rename this one", other.where())
		r.refuseAll()
	}
	if host, _ := hosts.Normalize(r.Audience); r.Audience != "" && (host != r.Audience || !hosts.Within(host, team.Hosts) || g.platform.byHost.Find(host) != nil) {
		report("the audience %s is not one of the team's hosts, %s: its backend would get tokens that another takes", r.Audience, listed(team.Hosts))
		r.refuseAll()
	}
	for _, l := range liberties() {
		if l.taken(&written) && !slices.Contains(team.Allowed, l.name) {
			report("it needs %q in the Team's allowRoutes: ask the platform for that, or change the route", l.name)
			l.revoke(r)
		}
	}
	for _, q := range written.Asked() {
		if len(q.Namespace) == 0 {
			report("it checks outside any namespace: give each check one of the team's, %s", listed(team.Namespaces))
			r.refuseAll()
		} else if !team.mayOwn(q.Namespace) {
			report("it checks in the namespace %q, which is not the team's: it has %s", r.Format(q.Namespace), listed(team.Namespaces))
			r.refuseAll()
		}
	}
	for _, name := range written.headersUsed() {
		if other := g.platform.setters[target.FoldHeader(name)]; other != nil {
			report("the header %s is the platform's, whose %s sets it: use another", name, other.where())
			r.refuseAll()
		}
	}
}

// mayOwn tells whether some request could make the template one of the team's namespaces. Each request's is checked too.
func (o *Owner) mayOwn(namespace Template) bool {
	if fixed, ok := namespace.Fixed(); ok {
		return policyrule.PatternsGrant(o.Namespaces, fixed)
	}
	return len(policyrule.Common([]string{namespace[0].Literal + "*"}, o.Namespaces)) > 0
}

func (r *Route) headersUsed() []string {
	names := r.headersRead()
	for _, header := range r.SetHeaders {
		names = append(names, header.Name)
	}
	return names
}

func listed(all []string) string {
	if len(all) == 0 {
		return "none"
	}
	return strings.Join(all, ", ")
}
