// Package peer describes a client as Envoy does: by its certificate and its address.
package peer

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"net/url"
)

// Describe returns the principal and the percent-encoded certificates of a
// connection's client. There is a principal only if the handshake verified it.
func Describe(connection *tls.ConnectionState) (principal, certificates string) {
	if connection == nil {
		return "", ""
	}
	if len(connection.VerifiedChains) > 0 {
		principal = Principal(connection.VerifiedChains[0][0])
	}
	var chain []byte
	for _, certificate := range connection.PeerCertificates {
		chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}
	return principal, url.PathEscape(string(chain))
}

// Principal is the first URI, else the first DNS name, else the subject.
func Principal(leaf *x509.Certificate) string {
	switch {
	case len(leaf.URIs) > 0:
		return leaf.URIs[0].String()
	case len(leaf.DNSNames) > 0:
		return leaf.DNSNames[0]
	}
	// Subject.String would regroup the attributes; Envoy keeps their order.
	var subject pkix.RDNSequence
	if _, err := asn1.Unmarshal(leaf.RawSubject, &subject); err != nil {
		return ""
	}
	return subject.String()
}
