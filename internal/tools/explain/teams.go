package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// refusalHint is for a request that the routes refuse by themselves.
func refusalHint(t *access.Table, result *decide.Answer) string {
	plan := &result.Plan
	if team := t.Routes.MissingMark(result.Request.Host, plan.Values); team != "" {
		return fmt.Sprintf("the proxy must set the context extension %[1]s=%[2]s on its routes to the team's backends "+
			`(in explain, --context-extension %[1]s=%[2]s; in a PolicyTest, "context: {%[1]s: %[2]s}")`, routes.Mark, team)
	}
	// A request that is refused for a claimed key has no route.
	if team := t.Team(plan.Team); team != nil && plan.Route != "" {
		return "a team's route checks only in the team's namespaces, " + strings.Join(team.Namespaces, ", ") + ", so no grant allows this"
	}
	return "that route claims the key, so no other route may take a request that has it: make the request fit, or add a route that selects on the key too"
}

// grantorOf returns the team that may grant all of the checks, or nothing.
func grantorOf(t *access.Table, checks []*attributes.Attributes) string {
	if len(checks) == 0 {
		return ""
	}
	team := t.Grantor(checks[0])
	if slices.ContainsFunc(checks, func(a *attributes.Attributes) bool { return t.Grantor(a) != team }) {
		return ""
	}
	return team
}

// platformOnlyHint is for checks in a team's namespace that the team cannot grant.
func platformOnlyHint(t *access.Table, checks []*attributes.Attributes) string {
	for _, a := range checks {
		switch team := t.Team(t.Owner(a.Namespace)); {
		case team == nil || t.Grantor(a) != "":
		case a.WithoutTeams:
			return "only the platform can grant this: a team's grant would hold only " + access.WithinTeam(team.Name)
		default:
			return fmt.Sprintf("only the platform can grant this: it is beyond the maxRole of the team %s, ClusterRole %s", team.Name, team.MaxRole)
		}
	}
	return ""
}
