package console

import (
	"cmp"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/teams"
)

// maxTeamProblems is lower than maxProblems, since the page fetches those of all teams every second.
const maxTeamProblems = 10

// teamStatus has no name for what is no team's, such as a cluster's object in a namespace without one.
type teamStatus struct {
	Name  string      `json:"name"`
	State teams.State `json:"state,omitempty"`
	// Closes tells that some of its namespaces or hosts are closed, which one object in a cluster can do in any State.
	Closes     bool     `json:"closes"`
	Namespaces []string `json:"namespaces,omitempty"`
	Hosts      []string `json:"hosts,omitempty"`
	MaxRole    string   `json:"maxRole,omitempty"`
	Errors     problems `json:"errors"`
	Warnings   problems `json:"warnings"`
}

func teamsOf(s *snapshot.Built) (all []teamStatus) {
	if s.Teams == nil {
		return nil
	}
	add := func(team teamStatus, found problem.List) {
		var errs, warnings problem.List
		for _, p := range found {
			if p.Team = ""; p.Warning {
				warnings = append(warnings, p)
			} else {
				errs = append(errs, p)
			}
		}
		team.Closes, team.Errors, team.Warnings = s.Teams.Closes(team.Name), problemsOf(errs, maxTeamProblems), problemsOf(warnings, maxTeamProblems)
		all = append(all, team)
	}
	if others := slices.Concat(s.Files.FoldersErr(), s.Teams.Others); len(others) > 0 {
		add(teamStatus{}, others)
	}
	for _, status := range s.Teams.All() {
		team := cmp.Or(status.Team, new(objects.Team))
		add(teamStatus{Name: status.Name, State: status.State, Namespaces: team.Namespaces, Hosts: team.Hosts, MaxRole: team.MaxRole}, status.Problems)
	}
	return all
}
