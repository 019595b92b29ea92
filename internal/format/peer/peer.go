// Package peer describes a client as Envoy does: by its certificate and its address.
package peer

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"net/netip"
	"net/url"
	"strings"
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

var errNotAnAddress = errors.New(`expected one IP address, such as "10.1.2.3"`)

// ParseAddress reads a client's address, which may have a port as some load balancers write it.
// It refuses a zone, which may be any text, such as the rest of a list of addresses.
func ParseAddress(text string) (netip.Addr, error) {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text += ":0"
	}
	address, err := netip.ParseAddr(text)
	if err != nil {
		var withPort netip.AddrPort
		withPort, err = netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	if err != nil || address.Zone() != "" {
		return netip.Addr{}, errNotAnAddress
	}
	return address.Unmap(), nil
}
