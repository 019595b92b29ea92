package reload

import (
	"context"
	"errors"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
)

// mergePause follows each merge, so that a burst of changes shares a few snapshots.
const mergePause = 20 * time.Millisecond

var errStale = errors.New("the cluster's policy is older than --policy-max-staleness")

// clusterOverlay joins the last good files with a cluster's objects.
type clusterOverlay struct {
	follower     *cluster.Follower
	merger       snapshot.Merger
	maxStaleness time.Duration
}

// followCluster returns once the cluster has been read, or ctx has ended.
func followCluster(ctx context.Context, o *Options, graph bool) (*clusterOverlay, error) {
	options := o.Sources.ClusterOptions()
	options.Reloaded = func(errs problem.List) { o.Reloaded(ClusterFiles, errs) }
	follower, err := cluster.Start(ctx, options, o.PollOnly, o.Log)
	if err != nil {
		return nil, err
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
			return &clusterOverlay{follower: follower, maxStaleness: options.MaxStaleness}, nil
		}
		select {
		case <-follower.Changed():
		case <-ctx.Done():
			follower.Stop()
			return nil, ctx.Err()
		}
	}
}

// run calls publish whenever the cluster or its health may have changed.
func (c *clusterOverlay) run(ctx context.Context, publish func()) {
	for {
		// Read first, so that an expiry during publish is not missed.
		status := c.follower.Status()
		publish()
		var expiry <-chan time.Time
		if c.maxStaleness > 0 && !status.Stale {
			expiry = time.After(time.Until(status.LastContact.Add(c.maxStaleness)))
		}
		time.Sleep(mergePause)
		select {
		case <-ctx.Done():
			return
		case <-c.follower.Changed():
		case <-expiry:
		}
	}
}

// merge returns the next snapshot, or the zero value if nothing has changed.
// New files that add Node to the chain go out at once, and nodes gain their access
// as the graph arrives: waiting for it would hold up whatever else the files revoke.
func (c *clusterOverlay) merge(newFiles *snapshot.Built, wasStale bool) Published {
	if newFiles != nil {
		c.follower.FollowGraph(newFiles.NeedsGraph())
		c.merger.SetFiles(newFiles)
	}
	// In this order, so that a healthy status never covers changes that were not taken.
	status, update := c.follower.Status(), c.follower.Take()
	if newFiles == nil && update.Empty() && status.Stale == wasStale {
		return Published{}
	}
	c.merger.Apply(update)
	merged, refusal := c.merger.Merged()
	if status.Stale {
		refusal = errStale
	}
	if refusal != nil {
		merged.Authorizer = Unavailable{refusal}
	}
	return Published{merged, c.merger.Warnings(), refusal, status, update.RBAC != nil}
}

// Unavailable stands in for the whole chain, and so every check is a 503.
type Unavailable struct{ Err error }

// Authorize fails.
func (u Unavailable) Authorize(context.Context, *attributes.Attributes) (engines.Decision, error) {
	return engines.Decision{Verdict: engines.NoOpinion, Reason: u.Err.Error()}, u.Err
}
