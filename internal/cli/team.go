package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/teams"
)

// addTeamFlag is not for replay and unused, which would take other teams' requests for refused.
func (o *offline) addTeamFlag(cmd *cobra.Command) {
	cmd.Flags().Func("team", "read only this team's folder beside the platform's policy: the one in --teams, or the one at PATH (`NAME[=PATH]`)", func(text string) error {
		name, path, hasPath := strings.Cut(text, "=")
		if name == "" || hasPath && path == "" {
			return errors.New("expected NAME or NAME=PATH")
		}
		o.options.Teams.Only, o.options.Teams.Path = name, path
		return nil
	})
}

// keepToTeam leaves the platform's errors, without which nothing can be checked, and the problems that the team can mend in its folder.
func keepToTeam(s *snapshot.Built, team string, strict bool) {
	s.Problems = slices.DeleteFunc(s.Problems, func(p problem.Problem) bool { return p.Warning && (p.Team != team || p.File == "") })
	for i := range s.Problems {
		s.Problems[i].Warning = s.Problems[i].Warning && !strict
	}
}

// checkTeam keeps a slip in --team from passing for a clean folder.
func (o *offline) checkTeam(policy *access.Table) error {
	// After an error of the platform's, the Team may be in the file that did not load.
	if policy.OnlyTeam == "" || slices.ContainsFunc(policy.Problems, func(p problem.Problem) bool { return !p.Warning && p.Team == "" }) {
		return nil
	}
	if policy.Team(policy.OnlyTeam) == nil {
		return errNoTeam(policy)
	}
	if _, err := os.Stat(folderOf(&o.options.Teams)); err != nil {
		return fmt.Errorf("--team: %w", err)
	}
	return nil
}

func errNoTeam(policy *access.Table) error {
	var names []string
	for _, status := range policy.Teams.All() {
		if status.Team != nil {
			names = append(names, status.Name)
		}
	}
	return fmt.Errorf("--team: the policy has no Team %q%s", policy.OnlyTeam, problem.Suggest(policy.OnlyTeam, names))
}

// folderOf returns that of the one team.
func folderOf(o *snapshot.TeamOptions) string { return o.Folder(o.Only).Path() }

// requireTeamsPolicy fails for a folder without any, which is most likely the wrong one.
func (o *offline) requireTeamsPolicy(policy *access.Table) error {
	if policy.OnlyTeam == "" || policy.Teams.Loaded > 0 {
		return nil
	}
	return fmt.Errorf("no policy found: %s holds no object of a kind that is read", folderOf(&o.options.Teams))
}

// foldersIn returns the paths of the teams' folders that have been read.
func foldersIn(policy *access.Table) (paths []string) {
	for _, status := range policy.Teams.All() {
		if status.Folder != nil {
			paths = append(paths, status.Folder.Path)
		}
	}
	return paths
}

// warnOfUnreadTeams is for a forgotten --teams, with which a server would not start.
func warnOfUnreadTeams(cmd *cobra.Command, options *snapshot.Options, policies ...*access.Table) {
	hasTeams := func(policy *access.Table) bool { return len(policy.Teams.All()) > 0 }
	if !options.Teams.Enabled() && !options.Cluster.CRDs && slices.ContainsFunc(policies, hasTeams) {
		cmd.PrintErrln("warning: the policy has Teams, but no folder is read as theirs: give --teams")
	}
}

// warnOfOtherTeams is for an answer that may be about any team's namespaces.
func warnOfOtherTeams(cmd *cobra.Command, policy *access.Table) {
	if policy.OnlyTeam != "" && slices.ContainsFunc(policy.Teams.All(), func(s teams.Status) bool { return s.Name != policy.OnlyTeam }) {
		cmd.PrintErrf("warning: only the folder of the team %s is read, so the answer lacks what other teams grant, deny and route\n", policy.OnlyTeam)
	}
}
