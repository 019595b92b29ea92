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
			changes = append(changes, RouteChange{Route: route.Name, Change: "added", After: describeRoute(route), Overrides: overrides(j)})
		} else if wasChanged[j] {
			change := RouteChange{Route: route.Name, Change: "changed", Before: describeRoute(before[i]), After: describeRoute(route)}
			if before[i].Anonymized().Match.String() != route.Anonymized().Match.String() {
				change.Overrides, change.FallsTo = overrides(j), fallsTo(i)
			}
			changes = append(changes, change)
		}
	}
	for i, route := range before {
		if !kept[i] {
			changes = append(changes, RouteChange{Route: route.Name, Change: "removed", Before: describeRoute(route), FallsTo: fallsTo(i)})
		}
	}
	return append(changes, movedRoutes(after, twin)...)
}

// meet tells whether both may have a say in some request. A route refuses its own path in another case.
func meet(a, b *routes.Route) bool { return inLowerCase(&a.Match).Overlaps(inLowerCase(&b.Match)) }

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
func actingOtherwise(all []*routes.Route, position int, counts func(position int) bool) (names []string) {
	for k := position + 1; k < len(all); k++ {
		if route := all[position]; counts(k) && meet(route, all[k]) && !route.ActsAs(all[k]) {
			names = append(names, all[k].Name)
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
			if meet(route, after[k]) && !route.ActsAs(after[k]) {
				changes = append(changes, RouteChange{Route: route.Name, Change: "moved before " + after[k].Name, After: describeRoute(route)})
			}
		}
		later = slices.Insert(later, at, j)
	}
	slices.Reverse(changes)
	return changes
}
