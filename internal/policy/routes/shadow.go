package routes

import (
	"slices"
	"strings"
)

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
