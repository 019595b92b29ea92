package rbac

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// maxAggregationSteps bounds the roles that selectors are tried on, and that are copied into
// lists of members. Ten thousand roles in a chain, or all selecting each other, take under 1% of it.
const maxAggregationSteps = 10_000_000

func tooEntangled(role *Role) error {
	var located problem.List
	located.Errorf(problem.Position{File: role.File, Line: role.Line},
		"%s: aggregation takes more than %d steps: use fewer different selectors, or narrower ones", role.Source().Object, maxAggregationSteps)
	return located
}

// vertex is a ClusterRole or, without a role, a selector.
type vertex struct {
	role *Role
	next []*vertex
	// reach has the plain roles that it leads to. It is nil until they are known.
	reach *maskedRole
	// order and lowest are those of Tarjan's algorithm, and start at 1.
	order, lowest int
}

// aggregation finds the plain roles whose rules each aggregating ClusterRole ends up with.
// Kubernetes' controller reaches that state by repeating itself. Here Tarjan's algorithm finds
// the sets of roles that select each other, innermost first, and each set gets one list.
type aggregation struct {
	open           []*vertex
	visited, steps int
	// newest is the list that was made last, and listed has its members. The next list may extend
	// it in place, so the roles of a chain share one array, each seeing a longer part of it.
	newest *maskedRole
	listed map[*maskedRole]bool
}

// aggregate replaces each aggregating ClusterRole's entry in masked by its members.
func aggregate(roles []*Role, masked map[roleKey]*maskedRole) error {
	var clusterRoles []*vertex
	for _, role := range roles {
		switch {
		case !role.Cluster:
		case len(role.Aggregates) > 0:
			clusterRoles = append(clusterRoles, &vertex{role: role})
		default:
			clusterRoles = append(clusterRoles, &vertex{role: role, reach: masked[role.key()]})
		}
	}
	slices.SortFunc(clusterRoles, func(a, b *vertex) int { return strings.Compare(a.role.Name, b.role.Name) })

	var g aggregation
	if err := g.link(clusterRoles); err != nil {
		return err
	}
	for _, v := range clusterRoles {
		if v.reach == nil {
			g.visit(v)
		}
		if g.steps > maxAggregationSteps {
			return tooEntangled(v.role)
		}
		masked[v.role.key()] = v.reach
	}
	return nil
}

func (g *aggregation) visit(v *vertex) {
	g.visited++
	v.order, v.lowest = g.visited, g.visited
	start := len(g.open)
	g.open = append(g.open, v)
	for _, next := range v.next {
		if next.reach == nil && next.order == 0 {
			g.visit(next)
		}
		if next.reach == nil {
			v.lowest = min(v.lowest, next.lowest)
		}
	}
	if v.lowest < v.order {
		return
	}

	// All that is open from v on selects each other, and all else that it selects is known.
	var parts []*maskedRole
	for _, member := range g.open[start:] {
		for _, next := range member.next {
			if next.reach != nil && len(next.reach.roles) > 0 {
				parts = append(parts, next.reach)
			}
		}
	}
	reach := g.union(parts)
	for _, member := range g.open[start:] {
		member.reach = reach
	}
	g.open = g.open[:start]
}

// union returns a role with the members of all the parts, each once.
func (g *aggregation) union(parts []*maskedRole) *maskedRole {
	if len(parts) == 0 || g.steps > maxAggregationSteps {
		return new(maskedRole)
	}
	longest := slices.MaxFunc(parts, func(a, b *maskedRole) int { return len(a.roles) - len(b.roles) })
	parts = slices.DeleteFunc(parts, longest.startsWith)
	if len(parts) == 0 {
		return longest
	}
	joined := new(maskedRole)
	if longest == g.newest {
		*joined = *longest
	} else {
		g.listed = make(map[*maskedRole]bool, len(longest.roles)+len(parts))
		g.add(joined, longest)
	}
	for _, part := range parts {
		g.add(joined, part)
	}
	g.newest = joined
	return joined
}

func (g *aggregation) add(joined, part *maskedRole) {
	if g.steps += len(part.roles); g.steps > maxAggregationSteps {
		return
	}
	members := part.members
	if members == nil {
		members = []*maskedRole{part}
	}
	for _, member := range members {
		if !g.listed[member] {
			g.listed[member] = true
			joined.members, joined.roles = append(joined.members, member), append(joined.roles, member.roles[0])
		}
	}
	joined.sum |= part.sum
}

// startsWith tells whether the other's members are the first of r's, in the same array.
func (r *maskedRole) startsWith(other *maskedRole) bool {
	return &r.roles[0] == &other.roles[0] && len(other.roles) <= len(r.roles)
}
