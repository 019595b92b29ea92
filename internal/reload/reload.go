// Package reload keeps a service's snapshot in step with its sources: the files
// that the flags name, and a cluster if they name one. The server,
// load.Start and load.Watch all reload through it.
package reload

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
)

// Files names a set of files that reload together.
type Files string

// The sets of files that a Reloader follows.
const (
	// PolicyFiles are all that bear on a decision.
	PolicyFiles Files = "policy"
	// ClusterFiles are the credentials for the cluster.
	ClusterFiles Files = "cluster"
)

// Options configure a Reloader.
type Options struct {
	Sources snapshot.Options
	// PollOnly turns file events off.
	PollOnly bool
	Log      zerolog.Logger
	// Publish is given each snapshot to serve. Calls do not overlap.
	Publish func(*snapshot.Built)
	// Reloaded is told of each load of some files, which has no errors if it succeeded.
	Reloaded func(files Files, errs problem.List)
	// Following is given the cluster's follower, before the wait for its first answer.
	Following func(*cluster.Follower)
}

// Reloader follows the sources. Call Start, then Run, and Close at the end.
type Reloader struct {
	options Options
	keeper  keeper
	watcher files.Watcher[*outcome]
	// tried is the last snapshot that a load has compiled, until the next is published with its engines.
	tried *snapshot.Built
	// stopFetching ends the background work of the published identity sources, such as fetching keys.
	stopFetching func()
	// logged is the last load that the log has told of, and modes are those of the last good one.
	logged loadSummary
	modes  []string
	// follower is nil without a cluster.
	follower *cluster.Follower

	// mu is held from reading the cluster to publishing, so snapshots go out in order.
	mu      sync.Mutex
	cluster snapshot.Cluster
	current *snapshot.Built
}

// New checks the options. It reads no file.
func New(options Options) (*Reloader, error) {
	builder, err := snapshot.NewBuilder(options.Sources)
	if err != nil {
		return nil, err
	}
	r := &Reloader{options: options, stopFetching: func() {}}
	r.keeper = keeper{builder: builder, compile: r.try}
	r.watcher = files.Watcher[*outcome]{Load: r.load, PollOnly: options.PollOnly, Log: options.Log}
	for _, warning := range builder.Warnings() {
		options.Log.Warn().Msg(warning)
	}
	return r, nil
}

// Start publishes the first snapshot, or returns all that is wrong with it.
// It waits for a cluster until ctx ends.
func (r *Reloader) Start(ctx context.Context) error {
	first, err := r.loadFirst(ctx)
	if err == nil && r.options.Sources.Cluster.Enabled() {
		loaded := time.Now()
		err = r.awaitCluster(ctx, first.served.NeedsGraph())
		// The files may have revoked something during a long wait.
		if err == nil && time.Since(loaded) > time.Second {
			first, err = r.loadFirst(ctx)
		}
	}
	if err == nil {
		r.apply(first, true)
	}
	return err
}

func (r *Reloader) loadFirst(ctx context.Context) (*outcome, error) {
	loaded, err := r.watcher.First(ctx)
	if err == nil && loaded.read.Err() != nil {
		return nil, loaded.read.Problems
	}
	if err == nil && loaded.read.Files.FoldersErr() != nil {
		return nil, loaded.read.Files.FoldersErr()
	}
	return loaded, err
}

// Run publishes each change until ctx ends. A signal on force reads all files again.
func (r *Reloader) Run(ctx context.Context, force <-chan struct{}) {
	var following guard.Group
	if r.follower != nil {
		following.Go(func() { r.followCluster(ctx) })
	}
	r.watcher.Run(ctx, force, r.apply)
	following.Wait()
}

// Close ends all requests to other servers, except that a check still gets the
// answer that it waits for. Start and Run must have returned.
func (r *Reloader) Close() {
	if r.follower != nil {
		r.follower.Stop()
	}
	r.stopFetching()
	r.keeper.builder.Close()
}

// load first closes what the last load made, if the watcher discarded it:
// files that never rest would otherwise pile up clients.
func (r *Reloader) load(reader *files.Reader) *outcome {
	r.keeper.closeUnused()
	return r.keeper.load(reader)
}

// try compiles a load beside the cluster as it was last published. It does not hold up the cluster's changes meanwhile.
func (r *Reloader) try(read *snapshot.Files) *snapshot.Built {
	r.mu.Lock()
	cluster, current := r.cluster, r.current
	r.mu.Unlock()
	r.tried = read.Compile(cluster, current, r.tried)
	return r.tried
}

// apply serves a load, and hands the background work over to it.
func (r *Reloader) apply(loaded *outcome, forced bool) {
	r.stopFetching()
	r.stopFetching = r.serve(loaded, forced).Identity.Follow(r.options.Log)
}

// serve publishes a whole load, or the last one beside the candidate of a failed one.
// It does so even at the same revision: a file may have a new name, and decisions name files.
func (r *Reloader) serve(loaded *outcome, forced bool) *snapshot.Built {
	lifted := r.keeper.accept(loaded)
	published := r.publishFiles(loaded.served)
	r.keeper.closeUnused()
	r.logLoad(loaded, published.Revision, lifted, forced)
	return published
}

func (r *Reloader) publishFiles(served *snapshot.Files) *snapshot.Built {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.follower != nil {
		// Files that add Node to the chain go out at once, and nodes gain their access as
		// the graph arrives: waiting for it would hold up whatever else the files revoke.
		r.follower.FollowGraph(served.NeedsGraph())
		r.takeCluster()
	}
	r.publish(served.Compile(r.cluster, r.current, r.tried))
	r.tried = nil
	return r.current
}

// publish is the one way by which a snapshot goes out. The caller holds mu.
func (r *Reloader) publish(next *snapshot.Built) {
	r.options.Publish(next)
	last := cmp.Or(r.current, &snapshot.Built{Files: new(snapshot.Files)})
	r.logCluster(last, next)
	r.logTeams(last, next)
	r.current = next
}
