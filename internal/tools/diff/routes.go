package diff

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// RouteChange is a route that was added, removed, changed, or moved before one that it overlaps.
type RouteChange struct {
	Route  string `json:"route"`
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
func behaviour(r *routes.Route) string { return describeRoute(r.Anonymized()) }

func diffRoutes(beforeMap, afterMap *routes.Map) []RouteChange {
	before, after := routes.Of(beforeMap), routes.Of(afterMap)
	unpaired, named := map[string][]int{}, map[string]int{}
	for i, route := range before {
		key := behaviour(route)
		unpaired[key], named[route.Name] = append(unpaired[key], i), i
	}
	// twin has for each new route the position of its old self, or -1.
	twin, kept := make([]int, len(after)), make([]bool, len(before))
	for j, route := range after {
		twin[j] = -1
		if key := behaviour(route); len(unpaired[key]) > 0 {
			twin[j], unpaired[key] = unpaired[key][0], unpaired[key][1:]
			kept[twin[j]] = true
		}
	}

	changes := []RouteChange{}
	for j, route := range after {
		if twin[j] >= 0 {
			continue
		}
		change := RouteChange{Route: route.Name, Change: "added", After: describeRoute(route), Overrides: actingOtherwise(route, after[j+1:])}
		if i, ok := named[route.Name]; ok && !kept[i] {
			change.Change, change.Before, kept[i], twin[j] = "changed", describeRoute(before[i]), true, i
			if before[i].Anonymized().Match.String() == route.Anonymized().Match.String() {
				change.Overrides = nil // It takes the requests that it took.
			} else {
				change.FallsTo = actingOtherwise(before[i], before[i+1:])
			}
		}
		changes = append(changes, change)
	}
	for i, route := range before {
		if !kept[i] {
			changes = append(changes, RouteChange{Route: route.Name, Change: "removed", Before: describeRoute(route), FallsTo: actingOtherwise(route, before[i+1:])})
		}
	}
	return append(changes, movedRoutes(after, twin)...)
}

// actingOtherwise names the routes that match some of this one's requests, and do something else with them.
func actingOtherwise(route *routes.Route, later []*routes.Route) (names []string) {
	for _, next := range later {
		if route.Match.Overlaps(&next.Match) && !route.ActsAs(next) {
			names = append(names, next.Name)
		}
	}
	return names
}

// movedRoutes finds the routes that now come before one that they followed, where that matters.
func movedRoutes(after []*routes.Route, twin []int) []RouteChange {
	var changes []RouteChange
	// later has the routes after this one, by falling old position: those that it overtook are at the end.
	var later []int
	for j, route := range slices.Backward(after) {
		if twin[j] < 0 {
			continue
		}
		at, _ := slices.BinarySearchFunc(later, twin[j], func(k, old int) int { return old - twin[k] })
		for _, k := range later[at:] {
			if route.Match.Overlaps(&after[k].Match) && !route.ActsAs(after[k]) {
				changes = append(changes, RouteChange{Route: route.Name, Change: "moved before " + after[k].Name, After: describeRoute(route)})
			}
		}
		later = slices.Insert(later, at, j)
	}
	slices.Reverse(changes)
	return changes
}
