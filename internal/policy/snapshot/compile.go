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
	// Problems are all errors and warnings about the files, in file order.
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

// Compile makes a snapshot of the files and a cluster. It takes over each engine that an earlier snapshot,
// which may be nil, built from the same objects. It reads no file, and is safe for concurrent use.
func (f *Files) Compile(cluster Cluster, earlier ...*Built) *Built {
	m := newMerge(f, cluster, earlier)
	chain := m.engines()
	problems := slices.Concat(f.problems, m.problems).Sorted()
	s := &Built{
		Snapshot: extauthz.Snapshot{
			Revision: f.revisionWith(cluster), Authorizer: chain, EmulatedVersion: f.options.Policy.EmulatedVersion,
			DryRun: f.options.DryRun, WholeBodies: f.options.WholeBodies, MaxStreamDuration: cmp.Or(f.options.MaxStreamDuration, -1),
		},
		Files: f, Engines: chain, Identity: f.identity, Routes: f.routes, Modes: f.modes,
		Loaded: f.objects.Loaded, Skipped: f.objects.Skipped, Advice: f.advice,
		Problems: f.judge(problems), Lenient: problems, ClusterWarnings: m.clusterWarnings,
		Refusal: cmp.Or(cluster.Refusal, m.refusal), merged: m.merged,
	}
	f.identity.Fill(&s.Snapshot)
	if f.routes != nil {
		s.Router = f.routes
	}
	if f.candidate != nil {
		s.newer = f.candidate.Compile(cluster, append(slices.Clip(earlier), s)...)
		s.Candidate = &extauthz.Candidate{Authenticator: s.newer.Authenticator, Authorizer: s.newer.Authorizer, Router: s.newer.Router}
		s.Refusal = cmp.Or(s.Refusal, s.newer.Refusal)
	}
	if s.Refusal != nil {
		s.Authorizer = Unavailable{s.Refusal}
	}
	return s
}

func (f *Files) revisionWith(cluster Cluster) string {
	if !f.options.Cluster.Enabled() {
		return f.Revision
	}
	digest := sha256.Sum256(append([]byte(f.Revision), cluster.digest[:]...))
	return hex.EncodeToString(digest[:8])
}

// Unavailable stands in for the whole chain, and so every check is a 503.
type Unavailable struct{ Err error }

// Authorize fails.
func (u Unavailable) Authorize(context.Context, *attributes.Attributes) (engines.Decision, error) {
	return engines.Decision{Verdict: engines.NoOpinion, Reason: u.Err.Error()}, u.Err
}
