package snapshot

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
)

// keyFollower keeps the keys of one snapshot at a time fresh.
type keyFollower struct {
	mu      sync.Mutex
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// FollowKeys is for a server to call as it publishes a snapshot. It fetches the
// issuers' keys in the background, now and whenever they are due, until it is
// called on another snapshot of the same Builder or that Builder is closed.
// Without it, keys are fetched only as requests come.
func (s *Built) FollowKeys(log zerolog.Logger) {
	f := s.identity.follower
	f.mu.Lock()
	defer f.mu.Unlock()
	f.halt()
	var ctx context.Context
	ctx, f.cancel = context.WithCancel(context.Background())
	var followed []*keyset.Remote
	for _, name := range slices.Sorted(maps.Keys(s.identity.issuers)) {
		// A cluster's several names share their keys.
		if keys, ok := s.identity.issuers[name].Keys.(*keyset.Remote); ok && !slices.Contains(followed, keys) {
			followed = append(followed, keys)
			f.running.Go(func() { keys.Follow(ctx, func(stats keyset.Stats) { logKeys(&log, name, stats) }) })
		}
	}
}

// halt needs mu. It lets fetches in flight go on, since the next snapshot may want them.
func (f *keyFollower) halt() {
	if f.cancel != nil {
		f.cancel()
	}
	f.running.Wait()
}

func (f *keyFollower) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.halt()
}

func logKeys(log *zerolog.Logger, issuer string, stats keyset.Stats) {
	if stats.Err != nil {
		log.Error().Err(stats.Err).Str("issuer", issuer).Int("keys", stats.Keys).Msg("cannot fetch signing keys; retrying")
		return
	}
	for _, key := range stats.Ignored {
		log.Warn().Str("issuer", issuer).Str("kid", key.ID).Str("cause", key.Cause).Msg("a key of the issuer is ignored")
	}
	if stats.Keys == 0 {
		log.Warn().Str("issuer", issuer).Msg("the issuer has no usable signing key")
	} else {
		log.Info().Str("issuer", issuer).Int("keys", stats.Keys).Msg("signing keys loaded")
	}
}
