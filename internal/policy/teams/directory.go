package teams

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
)

// Directory is Teams of which no two share a namespace or a host.
type Directory struct {
	teams       []*objects.Team
	byName      map[string]*objects.Team
	byNamespace policyrule.Namespaces[*objects.Team]
	byHost      hosts.Table[*objects.Team]
	// sorted has the names and patterns of namespaces in lower case, so that those with one start are together.
	sorted []ownedNamespace
	// root is the namespace that no team may own, if there is one.
	root string
}

type ownedNamespace struct {
	text string
	team *objects.Team
}

// NewDirectory leaves out each Team that overlaps an earlier one, and reports it.
func NewDirectory(teams []*objects.Team, rootNamespace string, problems *problem.List) *Directory {
	d := &Directory{byName: map[string]*objects.Team{}, root: rootNamespace}
	for _, team := range teams {
		// A name that is defined twice has been reported.
		if d.byName[team.Name] == nil && d.withoutOverlaps(team, problems) == team {
			d.add(team)
		}
	}
	return d
}

// Owner returns the name of a namespace's team, or nothing.
func (d *Directory) Owner(namespace string) string {
	if found := d.byNamespace.Matching(namespace); len(found) > 0 && policyrule.PatternsGrant(found[0].Namespaces, namespace) {
		return found[0].Name
	}
	return ""
}

// withoutOverlaps returns the team itself if it overlaps no other, and else a copy without what does.
func (d *Directory) withoutOverlaps(team *objects.Team, problems *problem.List) *objects.Team {
	overlaps := func(what string, other *objects.Team) bool {
		if other == nil {
			return false
		}
		problems.Conflictf(objects.PositionOf(team.Source()), other.File, "Team %s: %s overlaps one of Team %s %s: give it to only one", team.Name, what, other.Name, placeOf(other.Source()))
		return true
	}
	rest := *team
	rest.Namespaces = slices.DeleteFunc(slices.Clone(team.Namespaces), func(pattern string) bool {
		if policyrule.PatternsDeny([]string{pattern}, d.root) {
			problems.Errorf(objects.PositionOf(team.Source()), "Team %s: %q takes in --policy-root-namespace, whose objects are the platform's: leave it out", team.Name, pattern)
			return true
		}
		return overlaps(fmt.Sprintf("the namespace %q", pattern), d.sharing(pattern))
	})
	rest.Hosts = slices.DeleteFunc(slices.Clone(team.Hosts), func(pattern string) bool {
		other := d.byHost.Find(pattern)
		return other != nil && overlaps("the host "+pattern, other.Owner)
	})
	if len(rest.Namespaces)+len(rest.Hosts) == len(team.Namespaces)+len(team.Hosts) {
		return team
	}
	return &rest
}

// sharing returns a team that owns a namespace which the name or pattern matches too, in any letter case.
func (d *Directory) sharing(pattern string) *objects.Team {
	if found := d.byNamespace.Matching(pattern); len(found) > 0 {
		return found[0]
	}
	start, isPattern := strings.CutSuffix(strings.ToLower(pattern), "*")
	if i := d.place(start); isPattern && i < len(d.sorted) && strings.HasPrefix(d.sorted[i].text, start) {
		return d.sorted[i].team
	}
	return nil
}

func (d *Directory) place(text string) int {
	i, _ := slices.BinarySearchFunc(d.sorted, text, func(n ownedNamespace, text string) int { return strings.Compare(n.text, text) })
	return i
}

func (d *Directory) add(team *objects.Team) {
	d.teams, d.byName[team.Name] = append(d.teams, team), team
	d.byNamespace.Add(team.Namespaces, team)
	for _, pattern := range team.Namespaces {
		text := strings.ToLower(pattern)
		d.sorted = slices.Insert(d.sorted, d.place(text), ownedNamespace{text, team})
	}
	for _, host := range team.Hosts {
		d.byHost.Add(host, team)
	}
}
