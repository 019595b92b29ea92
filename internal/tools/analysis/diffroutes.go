package analysis

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// RouteChange is a route that was added, removed, changed, or moved before one that it overlaps.
type RouteChange struct {
	Route  string `json:"route"`
	Change string `json:"change"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

func describeRoute(r *routes.Route) string { return r.Match.String() + ": " + r.Action() }

// behaviour is equal for routes that differ only in names.
func behaviour(r *routes.Route) string { return describeRoute(r.Anonymized()) }

// routesOf gives the Kubernetes grammar as the one route that it amounts to.
func routesOf(m *routes.Map) []*routes.Route {
	if m == nil {
		match := routes.Match{Path: []routes.Segment{{Variable: "rest", Rest: true}}}
		return []*routes.Route{{Name: "(no route map)", Match: match, Kubernetes: &routes.Kubernetes{Selectors: true}}}
	}
	return m.Routes
}

func diffRoutes(beforeMap, afterMap *routes.Map) []RouteChange {
	before, after := routesOf(beforeMap), routesOf(afterMap)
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
		change := RouteChange{Route: route.Name, Change: "added", After: describeRoute(route)}
		if i, ok := named[route.Name]; ok && !kept[i] {
			change.Change, change.Before, kept[i], twin[j] = "changed", describeRoute(before[i]), true, i
		}
		changes = append(changes, change)
	}
	for i, route := range before {
		if !kept[i] {
			changes = append(changes, RouteChange{Route: route.Name, Change: "removed", Before: describeRoute(route)})
		}
	}
	return append(changes, movedRoutes(after, twin)...)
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
			if route.Match.Overlaps(&after[k].Match) && route.Anonymized().Action() != after[k].Anonymized().Action() {
				changes = append(changes, RouteChange{Route: route.Name, Change: "moved before " + after[k].Name, After: describeRoute(route)})
			}
		}
		later = slices.Insert(later, at, j)
	}
	slices.Reverse(changes)
	return changes
}
