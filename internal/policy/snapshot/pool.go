package snapshot

import (
	"slices"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// clients are those that a snapshot asks, or none for nil.
func (s *Built) clients() (used []remote.Retirer) {
	if s == nil {
		return nil
	}
	for _, engine := range s.Webhooks() {
		used = append(used, engine)
	}
	return slices.Concat(used, s.Identity.Clients(), s.newer.clients())
}

// CloseUnused closes what the accepted load has replaced, and what discarded
// loads made. Call it only once the accepted load is published. It takes any
// load that has not been accepted for a discarded one.
func (k *Keeper) CloseUnused() {
	k.builder.pool.RetireExcept(append(k.state.served.clients(), k.state.whole.clients()...))
}

// Follow is for a server to call as it publishes a snapshot. It starts that one's
// background work, such as fetching keys, and ends that of the one before.
func (b *Builder) Follow(s *Built, log zerolog.Logger) {
	b.stopFollowing()
	b.stopFollowing = s.Identity.Follow(log)
}

// Close ends what Follow started, and closes the clients of all snapshots.
// Requests that those are still deciding get their answers.
func (b *Builder) Close() {
	b.stopFollowing()
	b.pool.RetireExcept(nil)
}
