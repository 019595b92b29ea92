// Package signed makes and reads the JWT in which a backend finds who its caller is.
package signed

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/jwt"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

const (
	lifetime = 5 * time.Minute
	// reuse is how long a caller's requests share a token, since signing costs more than all the rest of a check.
	reuse = 2 * time.Minute
	// maxTokenBytes leaves room for the other headers in the 128 KiB of the shipped bootstraps.
	maxTokenBytes = 48 << 10
	// cacheBytes holds the tokens of about 20,000 callers.
	cacheBytes, entryBytes = 16 << 20, 200
)

// claims has the issuer first, which Issuer.owns counts on.
type claims struct {
	Issuer        string              `json:"iss"`
	Subject       string              `json:"sub"`
	Audience      string              `json:"aud"`
	IssuedAt      int64               `json:"iat"`
	Expires       int64               `json:"exp"`
	Groups        []string            `json:"groups"`
	UID           string              `json:"uid,omitempty"`
	Extra         map[string][]string `json:"extra,omitempty"`
	Scope         string              `json:"scope,omitempty"`
	ClientAddress netip.Addr          `json:"clientAddress,omitzero"`
	// Actor is that of RFC 8693.
	Actor struct {
		Subject string `json:"sub"`
	} `json:"act,omitzero"`
}

// Cache keeps tokens from load to load.
type Cache = remote.Cache[string]

// NewCache returns an empty one.
func NewCache() *Cache { return remote.NewCache[string](cacheBytes) }

// Issuer implements decide.Identities.
type Issuer struct {
	name   string
	first  jose.JSONWebKey
	signer jose.Signer
	public jose.JSONWebKeySet
	cache  *Cache
	// start is how the payload of each of its tokens begins, once encoded.
	start string
}

// NewIssuer signs with the first of the keys.
func NewIssuer(name string, keys []jose.JSONWebKey, cache *Cache) (*Issuer, error) {
	if len(keys) == 0 || keys[0].IsPublic() {
		return nil, errors.New("the first key signs, so it must be a private one")
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(keys[0].Algorithm), Key: keys[0]}, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return nil, err
	}
	quoted, err := json.Marshal(name)
	start := append([]byte(`{"iss":`), quoted...)
	i := &Issuer{name: name, first: keys[0], signer: signer, cache: cache, start: base64.RawURLEncoding.EncodeToString(start[:len(start)/3*3])}
	for _, key := range keys {
		if len(i.public.Key(key.KeyID)) == 0 {
			i.public.Keys = append(i.public.Keys, key.Public())
		}
	}
	return i, err
}

// PublicKeys are all that a token may be signed with.
func (i *Issuer) PublicKeys() jose.JSONWebKeySet { return i.public }

// Sign implements decide.Identities.
func (i *Issuer) Sign(ctx context.Context, identity *decide.Identity, now time.Time) (string, error) {
	key := i.keyOf(identity)
	if token, ok := i.cache.Get(key); ok {
		return token, nil
	}
	// The others take some tens of microseconds, and these up to several milliseconds.
	if alg := jose.SignatureAlgorithm(i.first.Algorithm); alg != jose.ES256 && alg != jose.EdDSA && !remote.MayWait(ctx) {
		return "", errors.New("signing takes too long for this thread")
	}
	user, expires := &identity.User, now.Add(lifetime)
	if !user.Expires.IsZero() && user.Expires.Before(expires) {
		expires = user.Expires
	}
	c := claims{
		Issuer: i.name, Subject: user.Name, Audience: identity.Audience, IssuedAt: now.Unix(), Expires: expires.Unix(),
		Groups: user.Groups, UID: user.UID, Extra: user.Extra, Scope: strings.Join(user.Scopes, " "), ClientAddress: identity.ClientAddress,
	}
	c.Actor.Subject = identity.Impersonator
	token, err := i.sign(&c)
	if err == nil {
		i.cache.Put(key, token, entryBytes+len(token), now.Add(reuse))
	}
	return token, err
}

func (i *Issuer) sign(c *claims) (string, error) {
	// JSON has no way to write other bytes, so two users would get one name.
	payload, err := json.Marshal(c, json.Deterministic(true))
	if err != nil {
		return "", errors.New("the caller's name, groups or extra are not UTF-8")
	}
	signature, err := i.signer.Sign(payload)
	if err != nil {
		return "", err
	}
	token, err := signature.CompactSerialize()
	if len(token) > maxTokenBytes {
		return "", fmt.Errorf("the caller's groups and extra would make it longer than %d KiB", maxTokenBytes>>10)
	}
	return token, err
}

// keyOf covers all that a token says but its time.
func (i *Issuer) keyOf(identity *decide.Identity) remote.Key {
	user, text := &identity.User, make([]byte, 0, 512)
	add := func(texts ...string) {
		text = binary.AppendUvarint(text, uint64(len(texts)))
		for _, one := range texts {
			text = append(binary.AppendUvarint(text, uint64(len(one))), one...)
		}
	}
	add(i.first.KeyID, user.Name, user.UID, identity.Audience, identity.Impersonator)
	add(user.Groups...)
	add(user.Scopes...)
	text = binary.AppendUvarint(binary.AppendVarint(text, user.Expires.Unix()), uint64(len(user.Extra)))
	if len(user.Extra) > 0 {
		for _, key := range slices.Sorted(maps.Keys(user.Extra)) {
			add(key)
			add(user.Extra[key]...)
		}
	}
	return sha256.Sum256(identity.ClientAddress.AppendTo(text))
}

var errNotOurs = errors.New("the identity token is not one that this server's keys have signed")

// Verify implements decide.Identities.
func (i *Issuer) Verify(token string, now time.Time) (decide.Identity, error) {
	if len(token) > maxTokenBytes || !i.owns(token) {
		return decide.Identity{}, errNotOurs
	}
	signature, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.ES256, jose.ES384, jose.ES512, jose.EdDSA, jose.RS256})
	if err != nil {
		return decide.Identity{}, errNotOurs
	}
	var c claims
	if payload, err := signature.Verify(i.public); err != nil || json.Unmarshal(payload, &c) != nil || c.Issuer != i.name || c.Subject == "" {
		return decide.Identity{}, errNotOurs
	}
	expires := time.Unix(c.Expires, 0).UTC()
	if !now.Before(expires) {
		return decide.Identity{}, fmt.Errorf("the identity token expired at %s", expires.Format(time.RFC3339))
	}
	return decide.Identity{
		User:         attributes.User{Name: c.Subject, UID: c.UID, Groups: c.Groups, Extra: c.Extra, Scopes: strings.Fields(c.Scope), Expires: expires},
		Impersonator: c.Actor.Subject, Audience: c.Audience, ClientAddress: c.ClientAddress,
	}, nil
}

// owns tells whether a token names this issuer. It may miss one whose signature cannot be ours.
func (i *Issuer) owns(token string) bool {
	if _, payload, _ := strings.Cut(token, "."); !strings.HasPrefix(payload, i.start) {
		return false
	}
	set, _ := jwt.UnverifiedClaims(token)
	name, err := set.Text("iss")
	return err == nil && name == i.name && jwt.CheckHeader(token) == nil
}

// IdentifyToken refuses the issuer's own tokens, or a backend could act as its callers. It comes
// before every other source, so that none is asked about one.
func (i *Issuer) IdentifyToken(_ context.Context, token string) (attributes.User, error) {
	if i.owns(token) {
		return attributes.User{}, errors.New("the token is one that this gateway made for a backend, and is no credential")
	}
	return attributes.User{}, nil
}
