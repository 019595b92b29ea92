package reload

import (
	"context"
	"errors"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
)

// mergePause follows each merge, so that a burst of changes shares a few snapshots.
const mergePause = 20 * time.Millisecond

var errStale = errors.New("the cluster's policy is older than --policy-max-staleness")

// awaitCluster starts the follower. It returns once the cluster has been read, or ctx has ended.
func (r *Reloader) awaitCluster(ctx context.Context, graph bool) error {
	o := &r.options
	options := o.Sources.ClusterOptions()
	options.Reloaded = func(errs problem.List) { o.Reloaded(ClusterFiles, errs) }
	follower, err := cluster.Start(ctx, options, o.PollOnly, o.Log)
	if err != nil {
		return err
	}
	follower.FollowGraph(graph)
	o.Following(follower)
	o.Log.Info().Msg("waiting for the cluster's policy")
	for {
		if status := follower.Status(); status.Synced && !status.Stale {
			event := o.Log.Info()
			for resource, count := range status.Objects {
				event.Int(resource, count)
			}
			event.Msg("read the cluster")
			r.follower = follower
			return nil
		}
		select {
		case <-follower.Changed():
		case <-ctx.Done():
			follower.Stop()
			return ctx.Err()
		}
	}
}

// followCluster publishes each change of the cluster or its health, until ctx ends.
func (r *Reloader) followCluster(ctx context.Context) {
	maxStaleness := r.options.Sources.Cluster.MaxStaleness
	for {
		// Read first, so that an expiry during publishCluster is not missed.
		status := r.follower.Status()
		r.publishCluster()
		var expiry <-chan time.Time
		if maxStaleness > 0 && !status.Stale {
			expiry = time.After(time.Until(status.LastContact.Add(maxStaleness)))
		}
		time.Sleep(mergePause)
		select {
		case <-ctx.Done():
			return
		case <-r.follower.Changed():
		case <-expiry:
		}
	}
}

func (r *Reloader) publishCluster() {
	r.mu.Lock()
	defer r.mu.Unlock()
	wasStale := r.cluster.Refusal != nil
	update, stale := r.takeCluster()
	if update.Empty() && stale == wasStale {
		return
	}
	r.publish(r.current.Files.Compile(r.cluster, r.current))
	if update.RBAC != nil {
		r.options.Log.Info().Str("revision", r.current.Revision).Msg("the cluster's RBAC objects changed")
	}
	if update.Own != nil {
		r.options.Log.Info().Str("revision", r.current.Revision).Msg("the cluster's Teams, Grants, DenyRules or RouteMaps changed")
	}
}

// takeCluster brings r.cluster up to date. The caller holds mu.
func (r *Reloader) takeCluster() (update cluster.Update, stale bool) {
	// In this order, so that a healthy status never covers changes that were not taken.
	stale = r.follower.Status().Stale
	update = r.follower.Take()
	r.cluster = r.cluster.With(update)
	r.cluster.Refusal = nil
	if stale {
		r.cluster.Refusal = errStale
	}
	return update, stale
}
