package signed

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"

	"github.com/go-jose/go-jose/v4"
	"k8s.io/client-go/util/keyutil"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
)

var errNoKey = errors.New("expected an unencrypted PEM key: EC (P-256, P-384 or P-521), Ed25519, or RSA of at least 2048 bits; " +
	"make one with: openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256")

// ParseKeys reads private and public keys in PEM. A key's id is its thumbprint of RFC 7638, so replicas agree on it.
func ParseKeys(file string, text []byte, problems *problem.List) (keys []jose.JSONWebKey) {
	blocks := 0
	for offset, block := range keyset.PEMBlocks(text) {
		blocks++
		key, err := parseKey(block)
		if err != nil {
			problems.Errorf(problem.Position{File: file, Line: 1 + bytes.Count(text[:offset], []byte("\n"))}, "%v", err)
			return nil
		}
		keys = append(keys, key)
	}
	if blocks == 0 {
		problems.Errorf(problem.Position{File: file, Line: 1}, "%v", errNoKey)
	}
	return keys
}

func parseKey(block []byte) (key jose.JSONWebKey, err error) {
	if key.Key, err = keyutil.ParsePrivateKeyPEM(block); err != nil {
		public, _ := pem.Decode(block)
		if public == nil {
			return key, errNoKey
		}
		if key.Key, err = x509.ParsePKIXPublicKey(public.Bytes); err != nil {
			return key, errNoKey
		}
	}
	switch public := key.Public().Key.(type) {
	case *ecdsa.PublicKey:
		key.Algorithm = map[string]string{"P-256": "ES256", "P-384": "ES384", "P-521": "ES512"}[public.Params().Name]
	case ed25519.PublicKey:
		key.Algorithm = string(jose.EdDSA)
	case *rsa.PublicKey:
		if public.N.BitLen() >= keyset.MinRSABits {
			key.Algorithm = string(jose.RS256)
		}
	}
	thumbprint, err := key.Thumbprint(crypto.SHA256)
	if err != nil || key.Algorithm == "" {
		return key, errNoKey
	}
	key.KeyID, key.Use = base64.RawURLEncoding.EncodeToString(thumbprint), "sig"
	return key, nil
}
