// Package keyset holds the public keys of a token issuer: read from a file, or
// fetched and kept fresh.
package keyset

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

// MinRSABits is from RFC 7518, section 3.3.
const MinRSABits = 2048

// Algorithms are those that kube-apiserver takes. All are asymmetric.
func Algorithms() []jose.SignatureAlgorithm {
	return append(rsaAlgorithms(), jose.ES256, jose.ES384, jose.ES512)
}

func rsaAlgorithms() []jose.SignatureAlgorithm {
	return []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512}
}

// Key is a public key that is fit to verify signatures.
type Key struct {
	// id is empty for a key that is tried whatever key a token names.
	id         string
	algorithms []jose.SignatureAlgorithm
	public     crypto.PublicKey
	// digest covers all of the above, and so stays the same from fetch to fetch.
	digest [sha256.Size]byte
}

// Fingerprint tells keys apart for a person.
func (k *Key) Fingerprint() string {
	return strings.TrimSpace(fmt.Sprintf("%s %x", k.id, k.digest[:8]))
}

// newKey takes the algorithm that the key is meant for, if that is known.
func newKey(id string, algorithm jose.SignatureAlgorithm, public crypto.PublicKey) (*Key, error) {
	key := &Key{id: id, public: public}
	switch public := public.(type) {
	case *rsa.PublicKey:
		if public.N.BitLen() < MinRSABits {
			return nil, fmt.Errorf("an RSA key needs at least %d bits", MinRSABits)
		}
		key.algorithms = rsaAlgorithms()
	case *ecdsa.PublicKey:
		byCurve := map[string][]jose.SignatureAlgorithm{"P-256": {jose.ES256}, "P-384": {jose.ES384}, "P-521": {jose.ES512}}
		key.algorithms = byCurve[public.Params().Name]
	}
	encoded, err := x509.MarshalPKIXPublicKey(public)
	if err != nil || key.algorithms == nil {
		return nil, errors.New("expected the public half of an RSA, P-256, P-384 or P-521 key")
	}
	if algorithm != "" {
		if !slices.Contains(key.algorithms, algorithm) {
			return nil, fmt.Errorf("alg: expected one of %v for this key", key.algorithms)
		}
		key.algorithms = []jose.SignatureAlgorithm{algorithm}
	}
	key.digest = sha256.Sum256(fmt.Appendf(encoded, "%q %q", id, algorithm))
	return key, nil
}

// Provider has an issuer's keys.
type Provider interface {
	// Keys returns the keys in force. An error means that there is no telling which those are.
	Keys(ctx context.Context) (Set, error)
	// Refetched is Keys for a token that none of them verifies: the issuer may have a new one.
	Refetched(ctx context.Context) (Set, error)
	Stats() Stats
}

// Set is some keys. As a Provider it never changes.
type Set []*Key

// Keys implements Provider.
func (s Set) Keys(context.Context) (Set, error) { return s, nil }

// Refetched implements Provider.
func (s Set) Refetched(context.Context) (Set, error) { return s, nil }

// Stats implements Provider.
func (s Set) Stats() Stats { return Stats{Keys: len(s)} }

// Holds tells whether a key, perhaps of an earlier set, is in this one.
func (s Set) Holds(key *Key) bool {
	return slices.ContainsFunc(s, func(k *Key) bool { return k.digest == key.digest })
}

// Verify returns the key that made a token's one signature, and skips those
// in ruledOut. Keys that the token itself carries or points to are never used.
func (s Set) Verify(token *jose.JSONWebSignature, ruledOut Set) (*Key, error) {
	header := token.Signatures[0].Header
	fault := "no key of the issuer has the token's key id and algorithm"
	for _, key := range s {
		if key.id != "" && header.KeyID != "" && key.id != header.KeyID || !slices.Contains(key.algorithms, jose.SignatureAlgorithm(header.Algorithm)) {
			continue
		}
		if !ruledOut.Holds(key) {
			if _, err := token.Verify(key.public); err == nil {
				return key, nil
			}
		}
		fault = "the signature is wrong"
	}
	return nil, errors.New(fault)
}
