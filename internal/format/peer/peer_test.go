package peer_test

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"net/url"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/peer"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// The order is that of AttributeContext.Peer.principal in Envoy's API. RFC 2253 writes a subject last part first.
func TestThePrincipalIsTheFirstURIOrDNSNameOrTheSubject(t *testing.T) {
	uris := []*url.URL{{Scheme: "spiffe", Host: "example.org", Path: "/web"}, {Scheme: "spiffe", Host: "example.org", Path: "/db"}}
	hosts, ann := []string{"web.example.org", "db.example.org"}, pkix.Name{CommonName: "ann, admin"}
	commonName, organization := asn1.ObjectIdentifier{2, 5, 4, 3}, asn1.ObjectIdentifier{2, 5, 4, 10}
	ordered := pkix.Name{ExtraNames: []pkix.AttributeTypeAndValue{{Type: organization, Value: "dev"}, {Type: commonName, Value: "ann"}, {Type: organization, Value: "ops"}}}
	ca := testkit.NewCA()
	for want, template := range map[string]*x509.Certificate{
		"spiffe://example.org/web": {URIs: uris, DNSNames: hosts, Subject: ann},
		"web.example.org":          {DNSNames: hosts, Subject: ann},
		`CN=ann\, admin`:           {EmailAddresses: []string{"ann@example.org"}, Subject: ann},
		"O=ops,CN=ann,O=dev":       {Subject: ordered},
	} {
		if got := peer.Principal(ca.Issue(template).TLS().Leaf); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyAVerifiedClientHasAPrincipal(t *testing.T) {
	ca := testkit.NewCA()
	ann := ca.Client("ann")
	chain := []*x509.Certificate{ann.TLS().Leaf, ca.TLS().Leaf}
	for name, c := range map[string]struct {
		connection     *tls.ConnectionState
		principal, pem string
	}{
		"no TLS":         {},
		"no certificate": {connection: &tls.ConnectionState{}},
		"unverified":     {&tls.ConnectionState{PeerCertificates: chain}, "", ann.PEM + ca.PEM},
		"verified":       {&tls.ConnectionState{PeerCertificates: chain[:1], VerifiedChains: [][]*x509.Certificate{chain}}, "CN=ann", ann.PEM},
	} {
		principal, escaped := peer.Describe(c.connection)
		if pem, err := url.PathUnescape(escaped); principal != c.principal || pem != c.pem || err != nil || strings.ContainsAny(escaped, " \n") {
			t.Errorf("%s: got %q, %q", name, principal, escaped)
		}
	}
}
