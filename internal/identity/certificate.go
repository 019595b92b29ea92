package identity

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/utils/lru"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/credential"
	"github.com/kube-extauthz/kube-extauthz/internal/format/peer"
)

const (
	// verifiedCertificates is how many are remembered: checking a signature
	// costs several times what the rest of a request does.
	verifiedCertificates = 8192
	// maxCertificateBytes bounds the percent-encoded PEM. A leaf takes about 2 KiB.
	maxCertificateBytes = 64 << 10
	// maxChainLength bounds the certificates of one client. Envoy sends one, and a TLS client up to about four.
	maxChainLength = 10
)

var (
	errNotPEM   = errors.New("the client certificate is not a certificate in percent-encoded PEM")
	errWithheld = errors.New("the client has a certificate that Envoy did not pass on: " +
		"set forward_client_cert_details to SANITIZE_SET, and cert in set_current_client_cert_details")
)

// Verifier checks client certificates against a set of authorities.
type Verifier struct {
	authorities []*x509.Certificate
	roots       *x509.CertPool
	verified    *lru.Cache
}

type verifiedCertificate struct {
	user      attributes.User
	principal string
}

// NewVerifier reads a PEM bundle. Envoy sends only the leaf, so the bundle
// must hold the authority that signed it, even if that is an intermediate.
func NewVerifier(bundle []byte) (*Verifier, error) {
	authorities, err := certutil.ParseCertsPEM(bundle)
	if err != nil {
		return nil, fmt.Errorf("expected CA certificates in PEM form: %w", err)
	}
	roots := x509.NewCertPool()
	for _, authority := range authorities {
		roots.AddCert(authority)
	}
	return &Verifier{authorities, roots, lru.New(verifiedCertificates)}, nil
}

// Authorities returns none for a nil Verifier.
func (v *Verifier) Authorities() []*x509.Certificate {
	if v == nil {
		return nil
	}
	return v.authorities
}

// ClientCertificates takes the user from a certificate's subject: CN is the name, each O a group.
type ClientCertificates struct {
	Verifier *Verifier
	Proxies  Proxies
}

// Identify implements Identifier.
func (c *ClientCertificates) Identify(_ context.Context, r *attributes.Request) (attributes.User, error) {
	// A mesh's authority need not be among ours.
	if c.Proxies.Has(r.Principal) {
		return attributes.User{}, nil
	}
	verified, err := c.Verifier.verify(r)
	switch {
	case verified == nil || c.Proxies.Has(verified.principal):
		return attributes.User{}, err
	case verified.user.Name == "":
		return attributes.User{}, errNamesNobody
	case credential.MayBeForged(r):
		// A browser presents its certificate whichever site asks for the request.
		return attributes.User{}, decide.ErrCrossOrigin
	}
	return verified.user, nil
}

// verify returns nil without an error if the request has no certificate.
func (v *Verifier) verify(r *attributes.Request) (*verifiedCertificate, error) {
	if r.CertificateWithheld {
		return nil, errWithheld
	}
	if r.Certificate == "" {
		return nil, nil
	}
	if len(r.Certificate) > maxCertificateBytes {
		return nil, fmt.Errorf("the client certificate is larger than %d bytes", maxCertificateBytes)
	}
	if cached, ok := v.verified.Get(r.Certificate); ok {
		if verified, ok := cached.(*verifiedCertificate); ok && time.Now().Before(verified.user.Expires) {
			return verified, nil
		}
	}

	presented, err := parseChain(r.Certificate)
	if err != nil {
		return nil, err
	}
	chains, err := presented[0].Verify(x509.VerifyOptions{
		Roots: v.roots, Intermediates: v.trustedAmong(presented[1:]), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return nil, fmt.Errorf("the client certificate is not valid: %w", err)
	}
	verified, err := describeChain(chains[0])
	if err == nil {
		// The key is cloned because it points into a whole CheckRequest.
		v.verified.Add(strings.Clone(r.Certificate), verified)
	}
	return verified, err
}

func parseChain(escaped string) ([]*x509.Certificate, error) {
	decoded, err := url.PathUnescape(escaped)
	if err != nil {
		return nil, errNotPEM
	}
	if strings.Count(decoded, "-----BEGIN") > maxChainLength {
		return nil, fmt.Errorf("the client sent more than %d certificates", maxChainLength)
	}
	chain, err := certutil.ParseCertsPEM([]byte(decoded))
	if err != nil {
		return nil, errNotPEM
	}
	return chain, nil
}

// trustedAmong returns the intermediates that lead to an authority. It works
// from the authorities down, so no signature is checked with a stranger's key,
// which can be made large enough to take seconds.
func (v *Verifier) trustedAmong(intermediates []*x509.Certificate) *x509.CertPool {
	trusted := x509.NewCertPool()
	options := x509.VerifyOptions{Roots: v.roots, Intermediates: trusted, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	for left := 0; left != len(intermediates); {
		left = len(intermediates)
		intermediates = slices.DeleteFunc(intermediates, func(certificate *x509.Certificate) bool {
			_, err := certificate.Verify(options)
			if err == nil {
				trusted.AddCert(certificate)
			}
			return err == nil
		})
	}
	return trusted
}

func describeChain(chain []*x509.Certificate) (*verifiedCertificate, error) {
	leaf := chain[0]
	fingerprint := sha256.Sum256(leaf.Raw)
	verified := &verifiedCertificate{
		user: attributes.User{
			Name:    leaf.Subject.CommonName,
			Groups:  leaf.Subject.Organization,
			Expires: leaf.NotAfter,
			Extra:   map[string][]string{"authentication.kubernetes.io/credential-id": {"X509SHA256=" + hex.EncodeToString(fingerprint[:])}},
		},
		principal: peer.Principal(leaf),
	}
	for _, certificate := range chain {
		if certificate.NotAfter.Before(verified.user.Expires) {
			verified.user.Expires = certificate.NotAfter
		}
	}
	kubernetesUID := asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57683, 2}
	for _, name := range leaf.Subject.Names {
		if name.Type.Equal(kubernetesUID) {
			uid, isText := name.Value.(string)
			if !isText || uid == "" || verified.user.UID != "" {
				return nil, errors.New("the client certificate has an empty or repeated UID")
			}
			verified.user.UID = uid
		}
	}
	return verified, nil
}
