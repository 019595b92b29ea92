// Package jwt takes identity from JSON Web Tokens that we verify, and from the
// claims of those that Envoy has verified.
package jwt

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-jose/go-jose/v4"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokencache"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// cacheBytes holds about 32,000 users with a few groups each. The module looks up every open stream's token again and again.
const cacheBytes = 16 << 20

// Verifier is a token source. Its cache ends with it, so no user outlives the
// configuration that mapped it. It is safe for concurrent use.
type Verifier struct {
	issuers  Issuers
	last     bool
	cache    *remote.Cache[verified]
	counters *remote.Lookups
}

// verified is a token that stays good until it expires or its key goes.
type verified struct {
	user   attributes.User
	issuer *Issuer
	key    *keyset.Key
}

// NewVerifier returns a Verifier. If it is the last token source, it says
// that a token's issuer is unknown instead of leaving the token to the next.
func NewVerifier(issuers Issuers, last bool, counters *remote.Lookups) *Verifier {
	return &Verifier{issuers: issuers, last: last, cache: remote.NewCache[verified](cacheBytes), counters: counters}
}

// Stats describe the cache.
func (v *Verifier) Stats() remote.CacheStats { return v.counters.Stats(v.cache.Len()) }

// IdentifyToken implements identity.TokenSource.
func (v *Verifier) IdentifyToken(ctx context.Context, token string) (attributes.User, error) {
	hash := tokencache.KeyOf(token)
	if known, ok := v.cache.Get(hash); ok {
		keys, err := known.issuer.Keys.Keys(ctx)
		if err != nil {
			return attributes.User{}, known.issuer.blame(unavailable(err))
		}
		if keys.Holds(known.key) {
			v.counters.Hits.Add(1)
			return known.user, nil
		}
	}

	set, isJWT := UnverifiedClaims(token)
	if !isJWT {
		return attributes.User{}, nil
	}
	issuer, err := v.issuers.of(set)
	if err != nil {
		if !v.last {
			err = nil
		}
		return attributes.User{}, err
	}
	v.counters.Misses.Add(1)
	user, err := v.verify(ctx, issuer, token, set, hash)
	return user, issuer.blame(err)
}

func (v *Verifier) verify(ctx context.Context, issuer *Issuer, token string, set claims.Set, hash remote.Key) (attributes.User, error) {
	// This comes first so that a token which is bad anyway costs no signature check, and no fetch.
	expires, err := issuer.admit(set)
	if err != nil {
		return attributes.User{}, err
	}
	key, err := signer(ctx, issuer.Keys, token)
	if err != nil {
		return attributes.User{}, err
	}
	user, err := issuer.user(ctx, set, expires)
	if err == nil {
		v.cache.Put(hash, verified{user, issuer, key}, tokencache.UserBytes(&user), expires)
	}
	return user, err
}

func signer(ctx context.Context, source keyset.Provider, token string) (*keyset.Key, error) {
	if err := CheckHeader(token); err != nil {
		return nil, err
	}
	signed, err := jose.ParseSignedCompact(token, keyset.Algorithms())
	if errors.As(err, new(*jose.ErrUnexpectedSignatureAlgorithm)) {
		return nil, fmt.Errorf("the algorithm is not one of %v", keyset.Algorithms())
	} else if err != nil {
		return nil, errMalformed
	}
	keys, err := source.Keys(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	if key, err := keys.Verify(signed, nil); err == nil {
		return key, nil
	}
	newer, err := source.Refetched(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	return newer.Verify(signed, keys)
}

func unavailable(err error) error { return fmt.Errorf("%w: %w", decide.ErrUnavailable, err) }
