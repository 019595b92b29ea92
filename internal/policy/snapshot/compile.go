package snapshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/teams"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// Built is a snapshot, with what it is made of. It is fit for use only if Err is nil.
type Built struct {
	extauthz.Snapshot
	// Files is what it was compiled from.
	Files *Files
	// Engines is the Authorizer, which lists rules too.
	Engines engines.Union
	// Identity is what the Authenticator is made of.
	Identity authn.Set
	// Routes is the Router, or nil.
	Routes *routes.Map
	// Modes are the types of the engines in order, by the flags or by --authorization-config.
	Modes []string
	// Loaded and Skipped count manifests of kinds that we read, and of other kinds.
	Loaded, Skipped int
	// Teams is nil unless there are any, or --policy-crds.
	Teams *teams.Admission
	// Problems are all errors and warnings about the platform's files, in file order.
	Problems problem.List
	// Lenient is Problems as it would be without Strict.
	Lenient problem.List
	// ClusterWarnings are those that depend on a cluster. Strict does not make them
	// errors, or one odd object in the cluster would hold up every revocation.
	ClusterWarnings problem.List
	// Refusal, if set, is why the snapshot answers every check with 503.
	Refusal error
	// Advice is empty unless the options ask for it.
	Advice Advice

	merged merged
	// newer is the snapshot's Candidate, if it has one.
	newer *Built
}

// Newer returns what the files of a failed reload hold, which must allow a request too, or nil.
func (s *Built) Newer() *Built { return s.newer }

// Err returns the errors among the problems, or nil.
func (s *Built) Err() error {
	if errs := s.Problems.Errors(); len(errs) > 0 {
		return errs
	}
	return nil
}

// TeamProblems are those of the teams' folders, and of a cluster's objects of our own kinds. They hold up nothing else.
func (s *Built) TeamProblems() problem.List {
	all := slices.Clone(s.Files.folders.fault)
	if s.Teams != nil {
		for _, status := range s.Teams.All() {
			all = append(all, status.Problems...)
		}
		all = append(all, s.Teams.Others...)
	}
	return all
}

// Compile makes a snapshot of the files and a cluster. It takes over each engine that an earlier snapshot built from the
// same objects. The first of those is the one being served, which has the last good version of what teams wrote. Any
// may be nil. It reads no file, and is safe for concurrent use.
func (f *Files) Compile(cluster Cluster, earlier ...*Built) *Built {
	s := newMerge(f, cluster, earlier).build(false)
	earlier = append(slices.Clip(earlier), s)
	var broken []string
	if f.candidate != nil {
		s.newer = newMerge(f.candidate, cluster, earlier).build(true)
	} else if s.Teams != nil && len(s.Teams.Held) > 0 {
		m := newMerge(f, cluster, earlier)
		m.admitted = s.Teams
		s.newer, broken = m.build(true), s.Teams.Held
	}
	if s.newer != nil {
		s.Candidate = &extauthz.Candidate{Authenticator: s.newer.Authenticator, Authorizer: s.newer.Authorizer, Router: s.newer.Router, Teams: broken}
		s.Refusal = cmp.Or(s.Refusal, s.newer.Refusal)
	}
	if s.Refusal != nil {
		s.Authorizer = Unavailable{s.Refusal}
	}
	return s
}

// build takes each team's last whole folder, or else the newest of its files that are good.
func (m *merge) build(newest bool) *Built {
	f := m.files
	m.admit(newest)
	chain := m.engines()
	problems := slices.Concat(f.problems, m.problems).Sorted()
	s := &Built{
		Snapshot: extauthz.Snapshot{
			Revision: m.revision(), Authorizer: chain, EmulatedVersion: f.options.Policy.EmulatedVersion,
			DryRun: f.options.DryRun, WholeBodies: f.options.WholeBodies, MaxStreamDuration: cmp.Or(f.options.MaxStreamDuration, -1),
		},
		Files: f, Engines: chain, Identity: f.identity, Routes: m.added.Routes, Modes: f.modes, Teams: m.admitted,
		Loaded: f.objects.Loaded, Skipped: f.objects.Skipped, Advice: f.advice,
		Problems: f.judge(problems), Lenient: problems, ClusterWarnings: m.clusterWarnings,
		Refusal: cmp.Or(m.cluster.Refusal, m.refusal), merged: m.merged,
	}
	f.identity.Fill(&s.Snapshot)
	if s.Routes != nil {
		s.Router = s.Routes
	}
	if s.Teams != nil {
		s.TeamOf, s.Loaded = s.Teams.Owner, s.Loaded+s.Teams.Loaded
	}
	return s
}

func (m *merge) revision() string {
	covered := []byte(m.files.Revision)
	if m.files.options.Cluster.Enabled() {
		covered = append(covered, m.cluster.digest[:]...)
	}
	if m.admitted != nil {
		covered = append(covered, m.admitted.Digest[:]...)
	}
	if len(covered) == len(m.files.Revision) {
		return m.files.Revision
	}
	digest := sha256.Sum256(covered)
	return hex.EncodeToString(digest[:8])
}

// Unavailable stands in for the whole chain, and so every check is a 503.
type Unavailable struct{ Err error }

// Authorize fails.
func (u Unavailable) Authorize(context.Context, *attributes.Attributes) (engines.Decision, error) {
	return engines.Decision{Verdict: engines.NoOpinion, Reason: u.Err.Error()}, u.Err
}
