package snapshot

import (
	"github.com/kube-extauthz/kube-extauthz/engines/webhook"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokenreview"
)

// client asks another server. Retire closes it without failing the requests
// that an older snapshot is still deciding.
type client interface{ Retire() }

// pool holds every client that a Builder has made and not closed. A load with
// the same settings gets the same client, with its cache, connections and counts.
type pool struct {
	webhooks clients[webhookKey, *webhook.Authorizer]
	// reviewers go by their connection alone, since flags do not change.
	reviewers clients[files.Digest, *tokenreview.Reviewer]
	keys      clients[keyOrigin, *keyset.Store]
}

func (p *pool) closeExcept(used inUse) {
	p.webhooks.closeExcept(used)
	p.reviewers.closeExcept(used)
	p.keys.closeExcept(used)
}

// clients holds those of one type, by all that they were made from.
type clients[K comparable, C client] map[K]C

// get returns the client that is there under a key, else the fresh one. A fresh
// client holds nothing until it is asked, so a spare one needs no closing.
func (all *clients[K, C]) get(key K, fresh C) C {
	if c, ok := (*all)[key]; ok {
		return c
	}
	if *all == nil {
		*all = clients[K, C]{}
	}
	(*all)[key] = fresh
	return fresh
}

func (all *clients[K, C]) closeExcept(used inUse) {
	for key, c := range *all {
		if !used[c] {
			c.Retire()
			delete(*all, key)
		}
	}
}

// inUse is the clients that are served, or that a later load may fall back on.
type inUse map[client]bool

func (used inUse) addSnapshot(s *Built) {
	if s == nil {
		return
	}
	for _, engine := range s.Webhooks() {
		used[engine] = true
	}
	used[s.identity.review.reviewer] = true
	for _, issuer := range s.identity.issuers {
		if fetched, ok := issuer.Keys.(*keyset.Remote); ok {
			used[fetched.Store] = true
		}
	}
	used.addSnapshot(s.newer)
}

// CloseUnused closes what the accepted load has replaced, and what discarded
// loads made. Call it only once the accepted load is published. It takes any
// load that has not been accepted for a discarded one.
func (k *Keeper) CloseUnused() {
	used := inUse{}
	used.addSnapshot(k.state.served)
	used.addSnapshot(k.state.whole)
	k.builder.pool.closeExcept(used)
}

// Close ends what FollowKeys started, and closes the clients of all snapshots.
// Requests that those are still deciding get their answers.
func (b *Builder) Close() {
	b.tokens.follower.stop()
	b.pool.closeExcept(nil)
}
