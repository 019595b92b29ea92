package reload

import (
	"slices"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/teams"
)

// maxLoggedProblems bounds the log lines of one load.
const maxLoggedProblems = 100

// loadSummary tells one load of the files from another.
type loadSummary struct {
	revision string
	problems problem.List
}

// logLoad follows the publishing of a load. served is the revision that decisions now carry.
func (r *Reloader) logLoad(loaded *outcome, served string, lifted []*deny.Rule, forced bool) {
	read := loaded.read
	if !forced && read.Files.Revision == r.logged.revision && slices.Equal(read.Problems, r.logged.problems) {
		return
	}
	r.logged = loadSummary{read.Files.Revision, read.Problems}
	log, errs := &r.options.Log, read.Problems.Errors()
	r.options.Reloaded(PolicyFiles, errs)
	if len(errs) > 0 {
		r.logProblems(errs, zerolog.ErrorLevel)
		log.Error().Int("errors", len(errs)).Strs("broken", loaded.held[:min(len(loaded.held), maxLoggedProblems)]).Str("revision", served).
			Msg("reload failed; keeping the last good policy, less what the files that load take away")
		return
	}
	r.warnOfModes(read.Modes)
	r.logProblems(read.Problems, zerolog.WarnLevel)
	r.logLifted(lifted)
	log.Info().Str("revision", served).Int("objects", read.Loaded).Int("skipped", read.Skipped).
		Int("warnings", len(read.Problems)).Msg("policy loaded")
}

// liftedBy returns the deny rules whose names are gone.
func liftedBy(last, next []*deny.Rule) []*deny.Rule {
	remains := map[[2]string]bool{}
	for _, rule := range next {
		remains[[2]string{rule.Team, rule.Name}] = true
	}
	return slices.DeleteFunc(slices.Clone(last), func(rule *deny.Rule) bool { return remains[[2]string{rule.Team, rule.Name}] || rule.AnySubject })
}

// logLifted leaves a trace of a deny file that was absent or empty for a moment.
func (r *Reloader) logLifted(lifted []*deny.Rule) {
	for _, rule := range lifted[:min(len(lifted), maxLoggedProblems)] {
		r.options.Log.Warn().Str("rule", rule.Name).Str("file", rule.File).Int("removed", len(lifted)).
			Msgf("this reload removed the deny rule %s: what it denied may now be allowed", rule.Name)
	}
}

// warnOfModes warns of a risky mode as it joins the chain, which
// --authorization-config lets it do at any reload.
func (r *Reloader) warnOfModes(next []string) {
	joins := func(mode string) bool { return slices.Contains(next, mode) && !slices.Contains(r.modes, mode) }
	if joins(authzconfig.TypeAlwaysAllow) {
		r.options.Log.Warn().Msg("AlwaysAllow lets every request through that reaches it")
	}
	if sources := &r.options.Sources; joins(authzconfig.TypeRBAC) && len(sources.Policy.Paths) == 0 && !sources.Cluster.Enabled() {
		r.options.Log.Warn().Msg("there is no --policy, so RBAC allows nothing")
	}
	r.modes = next
}

// logCluster tells what has changed about the cluster between two snapshots. Without a cluster nothing has.
func (r *Reloader) logCluster(last, next *snapshot.Built) {
	log := &r.options.Log
	switch {
	case next.Refusal != nil && last.Refusal == nil:
		status := r.follower.Status()
		log.Error().Err(next.Refusal).AnErr("cause", status.Err).Time("lastContact", status.LastContact).Msg("answering 503")
	case next.Refusal == nil && last.Refusal != nil:
		log.Info().Msg("the cluster's policy is in use again")
	}
	// Each warning is logged when it appears, and not again with every change.
	if !slices.Equal(last.ClusterWarnings, next.ClusterWarnings) {
		warned := sets.New(last.ClusterWarnings...)
		r.logProblems(slices.DeleteFunc(slices.Clone(next.ClusterWarnings), warned.Has), zerolog.WarnLevel)
	}
}

// logTeams tells of each problem when it appears, and of each team whose files now count otherwise.
func (r *Reloader) logTeams(last, next *snapshot.Built) {
	if last.Teams == next.Teams && slices.Equal(last.Files.FoldersErr(), next.Files.FoldersErr()) {
		return
	}
	log, known, told := &r.options.Log, sets.New(last.TeamProblems()...), map[string]int{}
	for _, p := range next.TeamProblems() {
		if known.Has(p) || told[p.Team] == maxLoggedProblems {
			continue
		}
		told[p.Team]++
		level := zerolog.ErrorLevel
		if p.Warning {
			level = zerolog.WarnLevel
		}
		log.WithLevel(level).Str("team", p.Team).Str("file", p.File).Int("line", p.Line).Msg(p.String())
	}
	if last.Teams != nil && next.Teams != nil {
		r.logLifted(liftedBy(last.Teams.Served.DenyRules, next.Teams.Served.DenyRules))
	}
	before := map[string]teams.Status{}
	for _, status := range last.Teams.All() {
		before[status.Name] = status
	}
	for _, status := range next.Teams.All() {
		switch was, known := before[status.Name]; {
		case was.State == status.State && (status.State != teams.Whole || was.Folder == status.Folder):
		case status.State == teams.Whole && known:
			log.Info().Str("team", status.Name).Str("revision", next.Revision).Msg("the team's policy loaded")
		case status.State == teams.Held:
			log.Error().Str("team", status.Name).Msg("keeping the team's last good policy, less what its files that load take away")
		case status.State == teams.Closed:
			log.Error().Str("team", status.Name).Msg("the team has no good policy, so its namespaces and hosts are closed")
		}
	}
}

func (r *Reloader) logProblems(problems problem.List, level zerolog.Level) {
	for _, p := range problems[:min(len(problems), maxLoggedProblems)] {
		r.options.Log.WithLevel(level).Str("file", p.File).Int("line", p.Line).Msg(p.String())
	}
}
