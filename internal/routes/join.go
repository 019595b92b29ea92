package routes

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Mark is the context extension in which a proxy says whose backend a request is for.
const Mark = "team"

var errBadHost = errors.New("the host is not a name or an address")

// joined finds a request's map by its host.
type joined struct {
	platform *Group
	teams    hosts.Table[*Group]
	parts    [][]*Route
	// alsoRemove are the headers that other maps set. The nil map stands for none.
	alsoRemove map[*Map][]string
}

// Join makes one map of the groups, which must not change afterwards. It returns nil if every request is Kubernetes'.
func Join(platform *Group, teams []*Group) *Map {
	teams = slices.DeleteFunc(slices.Clone(teams), func(g *Group) bool { return len(g.owner.Hosts) == 0 })
	if len(teams) == 0 && platform.Closed == "" && len(platform.maps) < 2 {
		return append(platform.Maps(), nil)[0]
	}
	everywhere := platform.headers()
	whole := &Map{joined: &joined{platform: platform, alsoRemove: map[*Map][]string{nil: everywhere}}}
	for _, g := range append([]*Group{platform}, teams...) {
		removed := everywhere
		if g != platform {
			removed = slices.Concat(everywhere, g.headers())
			for _, host := range g.owner.Hosts {
				whole.joined.teams.Add(host, g)
			}
		}
		for _, m := range g.maps {
			whole.Routes = append(whole.Routes, m.Routes...)
			whole.joined.parts = append(whole.joined.parts, m.Routes)
			whole.joined.alsoRemove[m] = slices.DeleteFunc(slices.Clone(removed), func(name string) bool { return slices.Contains(m.setHeaders, name) })
		}
	}
	return whole
}

// TeamAt returns the team whose routes serve a host, or nothing. m may be nil.
func (m *Map) TeamAt(host string) string {
	if m == nil || m.joined == nil {
		return ""
	}
	return m.joined.teamAt(host)
}

func (j *joined) teamAt(host string) string {
	if g, _, err := j.find(host); err == nil && g.owner != nil {
		return g.owner.Name
	}
	return ""
}

// ReadsKubernetes tells whether any request is read by Kubernetes' URL grammar. m may be nil.
func (m *Map) ReadsKubernetes() bool {
	return slices.ContainsFunc(Of(m), func(r *Route) bool { return r.Kubernetes != nil })
}

// find returns a nil map if the group has none for the host. The platform's hosts come first, so no team can take one.
func (j *joined) find(written string) (*Group, *Map, error) {
	host, ok := hosts.Normalize(written)
	if !ok {
		return nil, nil, errBadHost
	}
	if found := j.platform.byHost.Find(host); found != nil {
		return j.platform, found.Owner.in, nil
	}
	team := j.teams.Find(host)
	switch {
	case team == nil && j.platform.Closed == "":
		return j.platform, j.platform.hostless.in, nil
	case team == nil:
		return j.platform, nil, nil
	}
	if found := team.Owner.byHost.Find(host); found != nil {
		return team.Owner, found.Owner.in, nil
	}
	return team.Owner, nil, nil
}

func (j *joined) route(request *attributes.Request) (decide.Plan, error) {
	return j.plan(request, func(m *Map) (decide.Plan, error) {
		if m == nil {
			return decide.RouteKubernetes(request)
		}
		return m.Route(request)
	})
}

// reroute takes a request for marked unless the log says otherwise, since a line from before the team has no mark.
func (j *joined) reroute(line Recorded) (decide.Plan, error) {
	request := attributes.Request{Method: line.Method, Host: line.Host, Target: line.Path, Context: map[string]string{}}
	if marks := line.Values[markPlace]; len(marks) > 0 {
		request.Context[Mark] = marks[0]
	} else {
		request.Context[Mark] = j.teamAt(line.Host)
	}
	return j.plan(&request, func(m *Map) (decide.Plan, error) { return m.Reroute(line) })
}

const markPlace = fromContext + "." + Mark

// isKubernetes tells that the group's requests are read as they would be if no team had hosts.
func (j *joined) isKubernetes(g *Group) bool {
	return g == j.platform && len(g.maps) == 0 && g.Closed == ""
}

// plan gives ask the host's map, or nil for Kubernetes' grammar.
func (j *joined) plan(request *attributes.Request, ask func(*Map) (decide.Plan, error)) (plan decide.Plan, err error) {
	g, m, err := j.find(request.Host)
	if err != nil {
		return plan, err
	}
	// A client chooses its Host, so without the mark the backend may be anyone's.
	if mark := request.Context[Mark]; g.owner != nil && mark != g.owner.Name && (mark != "" || !g.owner.RoutedByHost) {
		return decide.Plan{
			Refusal: fmt.Sprintf("the proxy has not marked the request with %q, which the routes of this host need", Mark+": "+g.owner.Name),
			Values:  map[string][]string{markPlace: {mark}}, RemoveHeaders: j.alsoRemove[nil],
		}, nil
	}
	switch {
	case m != nil, j.isKubernetes(g):
		plan, err = ask(m)
	case g.Closed != "":
		plan = closedPlan(g.Closed, request.Method)
	}
	if others := j.alsoRemove[m]; len(plan.RemoveHeaders) == 0 {
		plan.RemoveHeaders = others
	} else if len(others) > 0 {
		plan.RemoveHeaders = slices.Concat(plan.RemoveHeaders, others)
	}
	if g.owner != nil {
		if plan.Team = g.owner.Name; m != nil {
			g.owner.confinePlan(&plan)
		}
	}
	return plan, err
}

// closedPlan has a check that a deny rule refuses to all but the privileged groups.
func closedPlan(namespace, method string) decide.Plan {
	return decide.Plan{
		Source: engines.Source{Object: "the closed routes"}, Discreet: true,
		Checks: []attributes.Attributes{{ResourceRequest: true, Verb: strings.ToLower(method), Resource: "routes", Namespace: namespace}},
	}
}

// confinePlan refuses a request whose own values have taken a check out of the team's namespaces.
func (o *Owner) confinePlan(plan *decide.Plan) {
	if !o.owns(plan.Checks) {
		plan.Checks, plan.Filter, plan.DryRun, plan.SetHeaders, plan.UserHeaders = nil, nil, false, nil, nil
		plan.Refusal = "the request is not for a namespace of the team " + o.Name + ", whose route this is"
	} else if filter, ok := plan.Filter.(*requestFilter); ok {
		filter.owner = o
	}
}

func (o *Owner) owns(checks []attributes.Attributes) bool {
	return !slices.ContainsFunc(checks, func(a attributes.Attributes) bool {
		return !a.ResourceRequest || !policyrule.PatternsGrant(o.Namespaces, a.Namespace)
	})
}
