package keyset

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// The defaults of a Remote.
const (
	DefaultRefresh = time.Minute
	DefaultMaxAge  = time.Hour
)

const (
	// A failed fetch is repeated after firstRetry, which doubles so many times.
	firstRetry     = 250 * time.Millisecond
	retryDoublings = 4
	// jitter is the share of a pause that may be cut, to keep replicas out of step.
	jitter = 0.1
)

// Remote is the Provider of keys that are fetched. It is safe for concurrent use.
type Remote struct {
	*Store
	Fetch Fetch
	// Refresh bounds how long a withdrawn key is trusted while the issuer
	// answers, and MaxAge how long while it does not.
	Refresh, MaxAge time.Duration
}

// Keys implements Provider. It waits only if there are no keys in force.
func (r *Remote) Keys(ctx context.Context) (Set, error) {
	now := r.state.Load()
	if !r.inForce(now) {
		return r.Refetched(ctx)
	}
	// Withdrawal must not depend on someone having called Follow.
	if time.Since(now.attempted) > r.Refresh {
		r.calls.Start(remote.Key{}, r.admit, r.fetch)
	}
	return now.set, nil
}

// Refetched implements Provider.
func (r *Remote) Refetched(ctx context.Context) (Set, error) {
	_, err := r.calls.Do(ctx, remote.Key{}, r.admit, r.fetch)
	switch now := r.state.Load(); {
	case r.inForce(now):
		return now.set, nil
	case now.fetched.IsZero():
		return nil, fmt.Errorf("its keys have never loaded: %w", cmp.Or(now.err, err, errTooSoon))
	default:
		return nil, fmt.Errorf("its keys are older than %s: %w", r.MaxAge, cmp.Or(now.err, err, errTooSoon))
	}
}

// fetch leaves its outcome in the Store, where those who did not wait find it too.
func (r *Remote) fetch(ctx context.Context) (struct{}, error) {
	began := time.Now()
	set, ignored, err := r.Fetch(ctx)
	r.record(began, set, ignored, err)
	return struct{}{}, nil
}

func (r *Remote) inForce(s *state) bool {
	return !s.fetched.IsZero() && time.Since(s.fetched) < r.MaxAge
}

// Follow fetches whenever that is due, until ctx ends. It calls changed with
// the stats when fetches start to fail or to succeed, find another number of keys, or leave out others.
func (r *Remote) Follow(ctx context.Context, changed func(Stats)) {
	for told := r.Stats(); ; {
		last := r.state.Load()
		if !remote.Sleep(ctx, time.Until(last.attempted.Add(r.pause(last)))) {
			return
		}
		// A request may have caused a fetch meanwhile.
		if r.state.Load() == last {
			if _, err := r.calls.Do(ctx, remote.Key{}, nil, r.fetch); err != nil {
				if ctx.Err() == nil {
					changed(Stats{Err: err}) // From here on, only requests fetch keys.
				}
				return
			}
		}
		if now := r.Stats(); (now.Err == nil) != (told.Err == nil) || now.Keys != told.Keys ||
			!slices.Equal(now.Ignored, told.Ignored) || told.Succeeded+told.Failed == 0 {
			told = now
			changed(now)
		}
	}
}

func (r *Remote) pause(last *state) time.Duration {
	pause := r.Refresh
	if last.streak > 0 {
		pause = min(pause, firstRetry<<min(last.streak-1, retryDoublings))
	}
	return wait.Jitter(time.Duration(float64(pause)*(1-jitter)), jitter)
}
