package decide

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// Absent is the entry of a plan's Values that lists the claimed keys which the request lacks.
const Absent = "absent"

// And returns the plan of a request that the backend may read in either of two ways. It needs
// what both need, and has only the liberties that both give. It changes neither.
func (p Plan) And(other Plan) (Plan, error) {
	both := p
	switch {
	case p.refuses():
	case other.refuses(), p.Public:
		both = other
	case !other.Public:
		width := max(p.Alternatives, other.Alternatives, 1)
		groups := p.groupsOf(width)
		for _, group := range other.groupsOf(width) {
			if !slices.ContainsFunc(groups, func(known []attributes.Attributes) bool { return reflect.DeepEqual(known, group) }) {
				groups = append(groups, group)
			}
		}
		both.Checks, both.Alternatives = slices.Concat(groups...), max(p.Alternatives, other.Alternatives)
		both.Discreet = p.Discreet || other.Discreet
	}
	both.Filter, both.Lists = nil, slices.Concat(p.Lists, other.Lists)
	// A public route has nothing to try out.
	both.DryRun = (p.DryRun || p.Public) && (other.DryRun || other.Public) && (p.DryRun || other.DryRun)
	both.IgnoreOtherCredentials = p.IgnoreOtherCredentials && other.IgnoreOtherCredentials
	both.KeepCredential = p.KeepCredential && other.KeepCredential
	both.Stream = p.Stream || other.Stream
	both.StreamsOutlive = p.StreamsOutlive && other.StreamsOutlive
	both.RemoveHeaders = slices.Concat(p.RemoveHeaders, other.RemoveHeaders)
	both.Values = joinValues(p.Values, other.Values)

	both.Scopes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Scopes, other.Scopes))))
	if !both.refuses() && (p.Audience != other.Audience || !reflect.DeepEqual(p.UserHeaders, other.UserHeaders)) {
		return Plan{}, errors.New("two routes would tell the backend different things about the caller")
	}

	both.SetHeaders = slices.Clone(p.SetHeaders)
	for _, header := range other.SetHeaders {
		if value, lines := p.SetHeaders.Get(header.Name); lines == 0 {
			both.SetHeaders = append(both.SetHeaders, header)
		} else if value != header.Value {
			return Plan{}, errors.New("two routes would set a header to different values")
		}
	}
	return both, nil
}

func (p Plan) refuses() bool { return !p.Public && len(p.Checks) == 0 }

// groupsOf fills each group of alternatives up to that width, by repeating its last.
func (p Plan) groupsOf(width int) (groups [][]attributes.Attributes) {
	for group := range slices.Chunk(p.Checks, max(p.Alternatives, 1)) {
		groups = append(groups, slices.Concat(group, slices.Repeat(group[len(group)-1:], width-len(group))))
	}
	return groups
}

func joinValues(a, b map[string][]string) map[string][]string {
	if len(b) == 0 {
		return a
	}
	joined := maps.Clone(b)
	for name, values := range a {
		if len(values) >= len(joined[name]) {
			joined[name] = values
		}
	}
	if absent := slices.Concat(a[Absent], b[Absent]); len(absent) > 0 {
		slices.Sort(absent)
		joined[Absent] = slices.Compact(absent)
	}
	return joined
}
