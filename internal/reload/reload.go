// Package reload keeps a service's snapshot in step with its sources: the files
// that the flags name, and a cluster if they name one. The server,
// load.Start and load.Watch all reload through it.
package reload

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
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
	Publish func(Published)
	// Reloaded is told of each load of some files, which has no errors if it succeeded.
	Reloaded func(files Files, errs problem.List)
	// Following is given the cluster's follower, before the wait for its first answer.
	Following func(*cluster.Follower)
}

// Published is a snapshot to serve.
type Published struct {
	*snapshot.Built
	// ClusterWarnings are about the cluster's objects.
	ClusterWarnings problem.List
	// Refusal, if set, is why the snapshot answers every check with 503.
	Refusal error

	status cluster.Status
	// newRBAC tells that the cluster's RBAC objects have changed.
	newRBAC bool
}

// Reloader follows the sources. Call Start, then Run, and Close at the end.
type Reloader struct {
	options Options
	builder *snapshot.Builder
	keeper  *snapshot.Keeper
	watcher files.Watcher[*snapshot.Reload]
	// logged is the last load that the log has told of, and modes are those of the last good one.
	logged loadSummary
	modes  []string

	// mu is held from reading the cluster to publishing, so snapshots go out in order.
	mu sync.Mutex
	// cluster is nil without one.
	cluster *clusterOverlay
	current Published
}

// New checks the options. It reads no file.
func New(options Options) (*Reloader, error) {
	builder, err := snapshot.NewBuilder(options.Sources)
	if err != nil {
		return nil, err
	}
	r := &Reloader{options: options, builder: builder, keeper: snapshot.NewKeeper(builder)}
	r.watcher = files.Watcher[*snapshot.Reload]{Load: r.load, PollOnly: options.PollOnly, Log: options.Log}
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
		r.cluster, err = followCluster(ctx, &r.options, first.Served.NeedsGraph())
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

func (r *Reloader) loadFirst(ctx context.Context) (*snapshot.Reload, error) {
	loaded, err := r.watcher.First(ctx)
	if err == nil && loaded.Read.Err() != nil {
		return nil, loaded.Read.Problems
	}
	return loaded, err
}

// Run publishes each change until ctx ends. A signal on force reads all files again.
func (r *Reloader) Run(ctx context.Context, force <-chan struct{}) {
	var following sync.WaitGroup
	if r.cluster != nil {
		following.Go(func() { r.cluster.run(ctx, func() { r.publish(nil) }) })
	}
	r.watcher.Run(ctx, force, r.apply)
	following.Wait()
}

// Close ends all requests to other servers, except that a check still gets the
// answer that it waits for. Start and Run must have returned.
func (r *Reloader) Close() {
	if r.cluster != nil {
		r.cluster.follower.Stop()
	}
	r.builder.Close()
}

// load first closes what the last load made, if the watcher discarded it:
// files that never rest would otherwise pile up clients.
func (r *Reloader) load(reader *files.Reader) *snapshot.Reload {
	r.keeper.CloseUnused()
	return r.keeper.Load(reader)
}

// apply publishes a whole load, or the last one beside the candidate of a failed one.
func (r *Reloader) apply(reload *snapshot.Reload, forced bool) {
	lifted := r.keeper.Accept(reload)
	r.builder.Follow(reload.Served, r.options.Log)
	// Even at the same revision: a file may have a new name, and decisions name files.
	revision := r.publish(reload.Served)
	r.keeper.CloseUnused()
	r.logLoad(reload, revision, lifted, forced)
}

// publish is the one way by which a snapshot goes out. newFiles is nil if only
// the cluster may have changed. It returns the revision that decisions now carry.
func (r *Reloader) publish(newFiles *snapshot.Built) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := Published{Built: newFiles}
	if r.cluster != nil {
		next = r.cluster.merge(newFiles, errors.Is(r.current.Refusal, errStale))
	}
	if next.Built != nil {
		r.options.Publish(next)
		r.logCluster(&r.current, &next, newFiles != nil)
		r.current = next
	}
	return r.current.Revision
}
