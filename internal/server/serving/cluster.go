package serving

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/cluster"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
)

// mergePause follows each merge, so that a burst of changes shares a few snapshots.
const mergePause = 20 * time.Millisecond

// follower publishes the last good files together with a cluster's objects.
type follower struct {
	*server
	source *cluster.Follower

	// mu is held from reading the source to publishing, so snapshots go out in order.
	mu     sync.Mutex
	merger snapshot.Merger
	// revision is of the last merge. refusal is why it is not in use, or nil.
	revision string
	refusal  error
	warned   map[problem.Problem]bool
	// steering tells that readiness is ours to set: after start-up, and before shutdown.
	steering, retired bool
}

// startFollower returns once the cluster has been read, or ctx has ended.
func startFollower(ctx context.Context, s *server, graph bool) (*follower, error) {
	options := s.Sources.Cluster
	options.Reloaded = func(errs problem.List) { s.reloaded(telemetry.ClusterFiles, errs) }
	source, err := cluster.Start(ctx, options, s.PollOnly, s.Log)
	if err != nil {
		return nil, err
	}
	source.FollowGraph(graph)
	s.metrics.SetCluster(source)
	s.Log.Info().Msg("waiting for the cluster's policy")
	for {
		if status := source.Status(); status.Synced && !status.Stale {
			event := s.Log.Info()
			for resource, count := range status.Objects {
				event.Int(resource, count)
			}
			event.Msg("read the cluster")
			return &follower{server: s, source: source}, nil
		}
		select {
		case <-source.Changed():
		case <-ctx.Done():
			source.Stop()
			return nil, ctx.Err()
		}
	}
}

// setFiles publishes good files at once. If they add Node to the chain, nodes
// gain their access as the graph arrives: waiting for it would hold up
// whatever else the files revoke.
func (f *follower) setFiles(next *snapshot.Built) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.source.FollowGraph(next.NeedsGraph())
	f.merger.SetFiles(next)
	f.merge(true)
}

func (f *follower) run(ctx context.Context) {
	for {
		f.mu.Lock()
		f.steering = !f.retired
		status := f.merge(false)
		f.mu.Unlock()

		var expiry <-chan time.Time
		if bound := f.Sources.Cluster.MaxStaleness; bound > 0 && !status.Stale {
			expiry = time.After(time.Until(status.LastContact.Add(bound)))
		}
		time.Sleep(mergePause)
		select {
		case <-ctx.Done():
			return
		case <-f.source.Changed():
		case <-expiry:
		}
	}
}

// merge publishes a snapshot if the cluster or its health has changed, or if there are new files.
func (f *follower) merge(newFiles bool) cluster.Status {
	// In this order, so that good health never vouches for changes that were not taken.
	status, update := f.source.Status(), f.source.Take()
	if newFiles || !update.Empty() || status.Stale != errors.Is(f.refusal, errStale) {
		f.merger.Apply(update)
		f.publish(&status, newFiles, update.RBAC != nil)
	}
	if ready := f.refusal == nil; f.steering && ready != f.ready.Load() {
		f.setReady(ready)
	}
	return status
}

var errStale = errors.New("the cluster's policy is older than --policy-max-staleness")

func (f *follower) publish(status *cluster.Status, newFiles, newRBAC bool) {
	next, refusal := f.merger.Merged()
	if status.Stale {
		refusal = errStale
	}
	if refusal != nil {
		next.Authorizer = unavailable{refusal}
	}
	f.metrics.SetSnapshot(next)
	f.console.published(next, f.merger.Warnings(), refusal)
	utilruntime.Must(f.service.Publish(next.Snapshot))

	switch {
	case refusal != nil && f.refusal == nil:
		f.Log.Error().Err(refusal).AnErr("cause", status.Err).Time("lastContact", status.LastContact).Msg("answering 503")
	case refusal == nil && f.refusal != nil:
		f.Log.Info().Msg("the cluster's policy is in use again")
	}
	f.revision, f.refusal = next.Revision, refusal
	if newFiles || newRBAC {
		f.warn(f.merger.Warnings())
	}
	if !newFiles && newRBAC {
		f.Log.Info().Str("revision", f.revision).Msg("the cluster's RBAC objects changed")
	}
}

// warn logs each warning when it appears, and not again with every change.
func (f *follower) warn(warnings problem.List) {
	var fresh problem.List
	standing := make(map[problem.Problem]bool, len(warnings))
	for _, w := range warnings {
		if standing[w] = true; !f.warned[w] {
			fresh = append(fresh, w)
		}
	}
	f.warned = standing
	f.logProblems(fresh, zerolog.WarnLevel)
}

func (f *follower) served() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.revision
}

// retire keeps a cluster that recovers during shutdown from making us ready again.
func (f *follower) retire() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.steering, f.retired = false, true
}

// unavailable stands in for the whole chain, and so every check is a 503.
type unavailable struct{ err error }

func (u unavailable) Authorize(context.Context, *attributes.Attributes) (engines.Decision, error) {
	return engines.Decision{Verdict: engines.NoOpinion, Reason: u.err.Error()}, u.err
}
