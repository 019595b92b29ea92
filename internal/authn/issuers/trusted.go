package issuers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/authnconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/jwt"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
)

// trusted are the issuers of one load.
type trusted struct {
	source  *Source
	config  authnconfig.Config
	issuers jwt.Issuers
	opaque  introspected
	// isLast has a token of any other issuer refused here, with that cause.
	isLast bool
	*jwt.Verifier
}

func (t trusted) loaded() authn.Loaded {
	t.Verifier = jwt.NewVerifier(t.issuers, t.isLast, &t.source.lookups)
	loaded := authn.Loaded{Tokens: &t, Anonymous: t.config.Anonymous, WithSecretsOf: t.withKeysOf, Credentials: t.credentials, Follow: t.follow, Count: t.count}
	// The chain asks this after the tokens, so that claims cannot cover for a bad token beside them.
	if key := t.source.envoyClaimsKey; key != "" {
		loaded.Identifier = &jwt.EnvoyClaims{Issuers: t.issuers, Key: key}
	}
	for _, issuer := range t.issuers {
		if fetched, ok := issuer.Keys.(*keyset.Remote); ok {
			loaded.Clients = append(loaded.Clients, fetched.Store)
		}
	}
	if t.opaque.Introspector != nil {
		loaded.Clients = append(loaded.Clients, t.opaque.Introspector)
	}
	return loaded
}

// IdentifyToken implements identity.TokenSource.
func (t *trusted) IdentifyToken(ctx context.Context, token string) (attributes.User, error) {
	user, err := t.Verifier.IdentifyToken(ctx, token)
	if err != nil || user.Name != "" || t.opaque.Introspector == nil {
		return user, err
	}
	return t.opaque.IdentifyToken(ctx, token)
}

func (t trusted) withKeysOf(newer *authn.Loaded) authn.Loaded {
	if now, ok := newer.Tokens.(*trusted); ok {
		t.issuers = t.issuers.WithKeysOf(now.issuers)
		// Our secret may be renewed, but another entry could admit anybody.
		if now.opaque.entry == t.opaque.entry {
			t.opaque = now.opaque
		}
	}
	return t.loaded()
}

func (t trusted) count(stats *authn.Stats) {
	if stats.Verified = t.Stats(); t.opaque.Introspector != nil {
		stats.Introspection = new(t.opaque.Stats())
	}
	for name, issuer := range t.issuers {
		stats.Issuers[name] = issuer.Keys.Stats()
	}
}

func (t trusted) credentials() (all []authn.Credential) {
	for _, issuer := range t.config.Issuers {
		all = append(all, authn.Credential{Name: "Issuer " + issuer.URL, Text: issuer.Written})
	}
	for name, issuer := range t.issuers {
		if fixed, ok := issuer.Keys.(keyset.Set); ok {
			for _, key := range fixed {
				all = append(all, authn.Credential{Name: "Key of the issuer " + name, Text: "the public key " + key.Fingerprint()})
			}
		}
	}
	if name, _ := t.source.introspectedIssuer(); t.opaque.Introspector != nil {
		all = append(all, authn.Credential{Name: "Introspection", Text: "by " + name})
	}
	if a := t.config.Anonymous; a != nil {
		all = append(all, authn.Credential{Name: "Anonymous access", Text: fmt.Sprintf("enabled: %t, paths: %s", a.Enabled, cmp.Or(strings.Join(slices.Sorted(slices.Values(a.Paths)), " "), "all"))})
	}
	return all
}

// follow fetches the issuers' keys, now and whenever they are due.
func (t trusted) follow(ctx context.Context, log zerolog.Logger) {
	var running guard.Group
	defer running.Wait()
	if t.opaque.Introspector != nil {
		running.Go(func() { t.opaque.discover(ctx, log) })
	}
	var followed []*keyset.Remote
	for _, name := range slices.Sorted(maps.Keys(t.issuers)) {
		// A cluster's several names share their keys.
		if keys, ok := t.issuers[name].Keys.(*keyset.Remote); ok && !slices.Contains(followed, keys) {
			followed = append(followed, keys)
			running.Go(func() { keys.Follow(ctx, func(stats keyset.Stats) { logKeys(&log, name, stats) }) })
		}
	}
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
