package diff

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// RouteChange is a route that was added, removed, changed, or moved before one that it overlaps.
type RouteChange struct {
	Route string `json:"route"`
	// Team is the one whose route it is.
	Team   string `json:"team,omitempty"`
	Change string `json:"change"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Overrides are the later routes that lose requests to it. FallsTo are those that take over some that it had.
	Overrides []string `json:"overrides,omitempty"`
	FallsTo   []string `json:"fallsTo,omitempty"`
}

// Summary is the change with the other routes that it bears on, as in "added, overrides order".
func (c *RouteChange) Summary() string {
	text := c.Change
	if len(c.Overrides) > 0 {
		text += ", overrides " + strings.Join(c.Overrides, " and ")
	}
	if len(c.FallsTo) > 0 {
		text += ", leaves requests to " + strings.Join(c.FallsTo, " and ")
	}
	return text
}

func describeRoute(r *routes.Route) string { return r.Match.String() + ": " + r.Action() }

// behaviour is equal for routes that differ only in names.
func behaviour(r *routes.Route) string { return r.Source.Team + " " + describeRoute(r.Anonymized()) }

// placed is a route, with the number of its map. Routes of two maps never get the same request.
type placed struct {
	*routes.Route
	part int
}

func placedRoutes(m *routes.Map) (all []placed) {
	for i, part := range routes.Parts(m) {
		for _, route := range part {
			all = append(all, placed{route, i})
		}
	}
	return all
}

func changeOf(route placed, change string) RouteChange {
	return RouteChange{Route: route.Name, Team: route.Source.Team, Change: change}
}

func diffRoutes(beforeMap, afterMap *routes.Map) []RouteChange {
	before, after := placedRoutes(beforeMap), placedRoutes(afterMap)
	unpaired, named := map[string][]int{}, map[string]int{}
	for i, route := range before {
		key := behaviour(route.Route)
		unpaired[key], named[route.Name] = append(unpaired[key], i), i
	}
	// twin has for each new route the position of its old self, or -1.
	twin, kept := make([]int, len(after)), make([]bool, len(before))
	for j, route := range after {
		twin[j] = -1
		if key := behaviour(route.Route); len(unpaired[key]) > 0 {
			twin[j], unpaired[key] = unpaired[key][0], unpaired[key][1:]
			kept[twin[j]] = true
		}
	}

	wasChanged := make([]bool, len(after))
	for j, route := range after {
		if i, ok := named[route.Name]; twin[j] < 0 && ok && !kept[i] {
			kept[i], twin[j], wasChanged[j] = true, i, true
		}
	}
	// Only a route that both maps have can lose requests to another, or take some over.
	overrides := func(j int) []string { return actingOtherwise(after, j, func(k int) bool { return twin[k] >= 0 }) }
	fallsTo := func(i int) []string { return actingOtherwise(before, i, func(k int) bool { return kept[k] }) }

	changes := []RouteChange{}
	for j, route := range after {
		if i := twin[j]; i < 0 {
			change := changeOf(route, "added")
			change.After, change.Overrides = describeRoute(route.Route), overrides(j)
			changes = append(changes, change)
		} else if wasChanged[j] {
			change := changeOf(route, "changed")
			change.Before, change.After = describeRoute(before[i].Route), describeRoute(route.Route)
			if before[i].Anonymized().Match.String() != route.Anonymized().Match.String() {
				change.Overrides, change.FallsTo = overrides(j), fallsTo(i)
			}
			changes = append(changes, change)
		}
	}
	for i, route := range before {
		if !kept[i] {
			change := changeOf(route, "removed")
			change.Before, change.FallsTo = describeRoute(route.Route), fallsTo(i)
			changes = append(changes, change)
		}
	}
	return append(changes, movedRoutes(before, after, twin)...)
}

// meet tells whether both may have a say in some request. A route refuses its own path in another case.
func meet(a, b placed) bool {
	return a.part == b.part && inLowerCase(&a.Match).Overlaps(inLowerCase(&b.Match))
}

func inLowerCase(m *routes.Match) *routes.Match {
	if !slices.ContainsFunc(m.Path, func(s routes.Segment) bool { return s.Literal != strings.ToLower(s.Literal) }) {
		return m
	}
	lower := *m
	lower.Path = slices.Clone(m.Path)
	for i := range lower.Path {
		lower.Path[i].Literal = strings.ToLower(lower.Path[i].Literal)
	}
	return &lower
}

// actingOtherwise names the later routes that match some of one's requests, and do something else with them.
func actingOtherwise(all []placed, position int, counts func(position int) bool) (names []string) {
	for k := position + 1; k < len(all); k++ {
		if route := all[position]; counts(k) && meet(route, all[k]) && !route.ActsAs(all[k].Route) {
			names = append(names, all[k].Name)
		}
	}
	return names
}

// movedRoutes finds the routes that now come before one that they followed, where that matters.
func movedRoutes(before, after []placed, twin []int) []RouteChange {
	var changes []RouteChange
	// later has the routes after this one, by falling old position: those that it overtook are at the end.
	var later []int
	for j, route := range slices.Backward(after) {
		if twin[j] < 0 {
			continue
		}
		at, _ := slices.BinarySearchFunc(later, twin[j], func(k, old int) int { return old - twin[k] })
		for _, k := range later[at:] {
			// Where two maps have become one, diffHosts tells of what changes.
			if before[twin[j]].part == before[twin[k]].part && meet(route, after[k]) && !route.ActsAs(after[k].Route) {
				change := changeOf(route, "moved before "+after[k].Name)
				change.After = describeRoute(route.Route)
				changes = append(changes, change)
			}
		}
		later = slices.Insert(later, at, j)
	}
	slices.Reverse(changes)
	return changes
}
