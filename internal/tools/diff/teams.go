package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
)

// TeamChange is a change in what a team may write, whether or not it has yet.
type TeamChange struct {
	Team string `json:"team"`
	// Part is a key of the Team's spec. It is empty if the Team was added or removed.
	Part string `json:"part,omitempty"`
	// Change is wider, narrower, changed, added or removed.
	Change string `json:"change"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

func diffTeams(before, after *access.Table) (changes []TeamChange) {
	names := sets.New[string]()
	for _, status := range slices.Concat(before.Teams.All(), after.Teams.All()) {
		if status.Team != nil {
			names.Insert(status.Name)
		}
	}
	for _, name := range sets.List(names) {
		switch old, next := before.Team(name), after.Team(name); {
		case old == nil:
			changes = append(changes, TeamChange{Team: name, Change: "added", After: describeTeam(next)})
		case next == nil:
			changes = append(changes, TeamChange{Team: name, Change: "removed", Before: describeTeam(old)})
		default:
			for _, change := range []TeamChange{
				diffList("namespaces", old.Namespaces, next.Namespaces, policyrule.Within),
				diffList("hosts", old.Hosts, next.Hosts, hosts.Within),
				diffMaxRole(old, next, before.MaxRules(old), after.MaxRules(next)),
				diffList("allowRoutes", old.Allowed, next.Allowed, func(item string, list []string) bool { return slices.Contains(list, item) }),
				{
					Part: "proxyRoutesByHost", Change: widening(!old.RoutedByHost || next.RoutedByHost, old.RoutedByHost || !next.RoutedByHost),
					Before: strconv.FormatBool(old.RoutedByHost), After: strconv.FormatBool(next.RoutedByHost),
				},
			} {
				if change.Team = name; change.Change != "" {
					changes = append(changes, change)
				}
			}
		}
	}
	return changes
}

func listed(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }

func describeTeam(t *objects.Team) string {
	return fmt.Sprintf("namespaces: %s; hosts: %s; maxRole: %s; allowRoutes: %s; proxyRoutesByHost: %t",
		listed(t.Namespaces), listed(t.Hosts), cmp.Or(t.MaxRole, "none"), listed(t.Allowed), t.RoutedByHost)
}

func diffList(part string, old, next []string, within func(item string, list []string) bool) TeamChange {
	covered := func(inner, outer []string) bool {
		return !slices.ContainsFunc(inner, func(item string) bool { return !within(item, outer) })
	}
	return TeamChange{Part: part, Change: widening(covered(old, next), covered(next, old)), Before: listed(old), After: listed(next)}
}

// diffMaxRole goes by the roles' rules, since an edit to one that is bound to nobody shows nowhere else.
func diffMaxRole(old, next *objects.Team, oldRules, nextRules *access.Rules) TeamChange {
	side := func(team, other *objects.Team, rules, others *access.Rules) (text string, covered bool) {
		if team.MaxRole == "" || other.MaxRole == "" {
			return cmp.Or(team.MaxRole, "none"), other.MaxRole == ""
		}
		var beyond []string
		for rule := range rules.All() {
			if !hasWhole(others, &rule.PolicyRule) {
				beyond = append(beyond, access.DescribeRule(&rule.PolicyRule))
			}
		}
		if len(beyond) == 0 {
			return team.MaxRole, true
		}
		return team.MaxRole + ", with " + strings.Join(beyond, " and "), false
	}
	oldText, keepsAll := side(old, next, oldRules, nextRules)
	nextText, addsNone := side(next, old, nextRules, oldRules)
	change := TeamChange{Part: "maxRole", Change: widening(keepsAll, addsNone), Before: oldText, After: nextText}
	if change.Change == "" && old.MaxRole != next.MaxRole {
		change.Change = "changed" // Others may be able to edit the new one.
	}
	return change
}

// mayBeImpersonation tells whether a sample stands for acting as a ServiceAccount, among whatever else.
func mayBeImpersonation(a *attributes.Attributes) bool {
	return (a.Verb == other || impersonate.NamesIdentity(a.Verb)) && (a.Resource == other || a.Resource == "serviceaccounts") && a.Subresource == ""
}

const beyondTeams = "for impersonation beyond the team's namespaces"

// termsToShow adds to a row's terms how far an impersonation holds.
func termsToShow(row *access.Row, a *attributes.Attributes) string {
	limit := ""
	if a.WithoutTeams {
		limit = beyondTeams
	} else if row.LimitsImpersonation(a) {
		limit = access.WithinTeam(row.Team())
	}
	if row.Terms() == "" || limit == "" {
		return row.Terms() + limit
	}
	return row.Terms() + ", " + limit
}
