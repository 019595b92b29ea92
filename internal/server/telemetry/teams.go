package telemetry

import (
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/teams"
)

// collectTeams has the empty team for what is no team's, such as a cluster's object in a namespace without one.
func collectTeams(s scrape, current *snapshot.Built) {
	if current.Teams == nil {
		return
	}
	held := s.gauge("team_held", "Whether the team's folder has an error, so that its last good version is in use.", "team")
	closed := s.gauge("team_closed", "Whether some of the team's namespaces or hosts refuse everyone, for want of a good version.", "team")
	closed.set(oneIf(current.Teams.Closes("")), "")
	counts := map[string]int{"": len(current.Teams.Others.Errors()) + len(current.Files.FoldersErr())}
	for _, status := range current.Teams.All() {
		// A folder that is no Team's may have any name.
		counts[strings.ToValidUTF8(status.Name, "\uFFFD")] += len(status.Problems.Errors())
		if status.State != teams.Unknown {
			held.set(oneIf(status.State == teams.Held), status.Name)
			closed.set(oneIf(current.Teams.Closes(status.Name)), status.Name)
		}
	}
	errs := s.gauge("team_errors", "Errors in the team's folder, and in the cluster's objects in its namespaces.", "team")
	for team, count := range counts {
		errs.set(float64(count), team)
	}
}
