package routes

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

func (r *Route) place() problem.Position {
	return problem.Position{File: r.Source.File, Line: r.Source.Line}
}

// preset is the name of the preset that the route is from, or empty.
func (r *Route) preset() string {
	if name, ok := strings.CutPrefix(r.Source.File, PresetPrefix); ok {
		return name
	}
	return ""
}

// reportUnreachable refuses a user's route that a preset hides. Presets gain routes, and
// a new one must not silently replace the permissions that the user chose for its path.
func (m *Map) reportUnreachable(problems *problem.List) {
	claimants := map[string]*Route{}
	for _, route := range m.Routes {
		earlier := m.exact.plain.shadowing(route)
		if route.Match.claims() {
			same := route.Anonymized().Match.String()
			earlier, claimants[same] = cmp.Or(earlier, claimants[same]), cmp.Or(claimants[same], route)
		}
		switch {
		case earlier == nil || route.Fallback || earlier.replaces(route):
		case earlier.preset() != "" && route.preset() == "":
			problems.Errorf(route.place(), "route %s is unreachable, as the preset's route %s comes first: move it above the preset, or remove it", route.Name, earlier.Name)
		default:
			problems.Warnf(route.place(), "route %s is unreachable: %s at %s comes first and matches the same requests", route.Name, earlier.Name, earlier.place())
		}
	}
}

// replaces tells whether a user's route, which hides the other, is there to decide one of a preset's paths.
func (r *Route) replaces(other *Route) bool {
	if r.preset() != "" || other.preset() == "" {
		return false
	}
	return other.wasTriedLast() || slices.Equal(r.Anonymized().Match.Path, other.Anonymized().Match.Path)
}

// onceTriedLast are the loki preset's routes that stored route maps may expect to come after all others.
var onceTriedLast = []string{
	"drilldown-limits", "tenant-limits", "ring", "partition-ring", "dataobj-consumer-ring", "dataobj-consumer-partition-ring",
	"ingest-limits-ring", "ingest-limits-frontend-ring", "pattern-ring", "scheduler-ring", "ui-ring", "memberlist",
}

func (r *Route) wasTriedLast() bool {
	return r.preset() == "loki" && slices.Contains(onceTriedLast, path.Base(r.Name))
}

// refuseOvertaken finds the routes, such as a catch-all, that would silently lose some requests
// to one of those. It takes the routes as they are written.
func refuseOvertaken(routes []*Route, problems *problem.List) {
	refused := map[*Route]bool{}
	for i, taker := range routes {
		if !taker.wasTriedLast() {
			continue
		}
		for j, route := range routes {
			overtaken := j > i && !route.Fallback || j < i && route.Fallback
			if !overtaken || refused[route] || route.preset() == "loki" || !route.Match.Overlaps(&taker.Match) {
				continue
			}
			refused[route] = true
			fix := `to keep them, add a route for them above the preset; then put this one below the preset, with "fallback: true"`
			if route.preset() != "" {
				fix = "give the two presets different hosts or prefixes"
			}
			problems.Errorf(route.place(), "route %s would lose the requests for /%s to the preset's route %s: %s", route.Name, taker.Match.Path, taker.Name, fix)
		}
	}
}

// shadowing returns an earlier route of the index if those take all of this
// route's requests. It asks for the route's least special ones: where the route
// takes anything, they have a value that no literal equals.
func (x *index) shadowing(route *Route) (earlier *Route) {
	path := route.Match.Path
	rest, lengths := path.rest(), 1
	open := rest >= 0 && rest == len(path)-1
	if rest >= 0 && !open {
		lengths = x.longest + 1 // No route tells a longer middle from that one.
	}
	for length := 1; length <= lengths; length++ {
		q := query{preflight: route.Match.Preflight, open: open}
		for _, segment := range path {
			switch {
			case segment.Rest && open:
			case segment.Rest:
				q.segments = append(q.segments, slices.Repeat([]string{anything}, length)...)
			case segment.Variable != "":
				q.segments = append(q.segments, anything)
			default:
				q.segments = append(q.segments, segment.Literal)
			}
		}
		for _, host := range orAnything(route.Match.Hosts) {
			q.host = x.leastSpecial(host)
			for _, q.method = range orAnything(route.Match.Methods) {
				if earlier = x.first(&q); earlier == nil || earlier.position >= route.position {
					return nil
				}
			}
		}
	}
	return earlier
}

// leastSpecial leaves a variable as it is written, which no literal equals. Where any
// number of labels will do, it has more than any host with variables.
func (x *index) leastSpecial(host string) string {
	labels := 1
	for _, form := range x.hostForms {
		labels = max(labels, len(form)+1)
	}
	if host == anything {
		host = "*"
	}
	return strings.Replace(host, "*", strings.Repeat(anything+".", labels-1)+anything, 1)
}
