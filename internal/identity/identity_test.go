package identity_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"math/big"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spiffe/go-spiffe/v2/spiffeid"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// expectUser wants a user's name, or part of an error.
func expectUser(t *testing.T, chain *identity.Chain, r attributes.Request, want string) {
	t.Helper()
	if user, err := chain.Authenticate(t.Context(), &r); err == nil && user.Name != want || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%.80s: got %q and %v, want %s", r.Principal, user.Name, err, want)
	}
}

func certificatesOf(ca *testkit.Certificate, proxies ...string) *identity.ClientCertificates {
	return &identity.ClientCertificates{Verifier: testkit.Must(identity.NewVerifier([]byte(ca.PEM))), Proxies: proxies}
}

func TestAProxyIsNeverTheUser(t *testing.T) {
	const gateway, foreign = "spiffe://cluster.local/ns/edge/sa/gateway", "spiffe://other.example/gateway"
	ca, proxies := testkit.NewCA(), []string{gateway, foreign}
	chain := &identity.Chain{Anonymous: true, Sources: []identity.Identifier{
		&identity.FrontProxy{UserHeaders: []string{"x-user"}, AllowedNames: []string{gateway}},
		certificatesOf(ca, proxies...),
		&identity.SPIFFE{Domains: []spiffeid.TrustDomain{spiffeid.RequireTrustDomainFromString("cluster.local")}, Proxies: proxies},
	}}
	named := func(ca *testkit.Certificate) string {
		return ca.Issue(&x509.Certificate{Subject: pkix.Name{CommonName: "gateway"}, URIs: []*url.URL{testkit.Must(url.Parse(gateway))}}).Escaped()
	}
	for _, r := range []attributes.Request{
		{Principal: gateway}, {Principal: foreign}, {Certificate: named(ca)},
		{Principal: gateway, Certificate: named(ca)}, {Principal: gateway, Certificate: named(testkit.NewCA())},
	} {
		expectUser(t, chain, r, attributes.Anonymous)
	}
	expectUser(t, chain, attributes.Request{Principal: gateway, Headers: attributes.Headers{{Name: "x-user", Value: "ann"}}}, "ann")
	expectUser(t, chain, attributes.Request{Principal: gateway + "2"}, "system:serviceaccount:edge:gateway2")
	expectUser(t, chain, attributes.Request{Principal: gateway + strings.Repeat("/a", 1024)}, "longer than 2048 bytes")
}

func TestIntermediatesAreTrustedFromTheAuthorityDown(t *testing.T) {
	below := func(ca *testkit.Certificate, name string) *testkit.Certificate {
		return ca.Issue(&x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true})
	}
	root := testkit.NewCA()
	upper := below(root, "upper")
	lower := below(upper, "lower")
	leaf, stranger := lower.Client("ann").Escaped(), below(testkit.NewCA(), "upper")
	chain := &identity.Chain{Sources: []identity.Identifier{certificatesOf(root)}}
	for certificates, want := range map[string]string{
		leaf + lower.Escaped() + upper.Escaped():                      "ann",
		leaf + upper.Escaped() + stranger.Escaped() + lower.Escaped(): "ann",
		leaf + lower.Escaped() + stranger.Escaped():                   "not valid",
		leaf + strings.Repeat(lower.Escaped(), 10):                    "more than 10 certificates",
		leaf + "%zz": "percent-encoded PEM",
	} {
		expectUser(t, chain, attributes.Request{Certificate: certificates}, want)
	}
}

func TestAFrontProxysGroupsAreBounded(t *testing.T) {
	chain := &identity.Chain{Sources: []identity.Identifier{
		&identity.FrontProxy{UserHeaders: []string{"u"}, GroupHeaders: []string{"g"}, GroupSeparator: ",", AllowedNames: []string{"proxy"}},
	}}
	request := func(principal string, lines int) attributes.Request {
		groups := slices.Repeat(attributes.Headers{{Name: "g", Value: strings.Repeat("a,", 16)}}, lines)
		return attributes.Request{Principal: principal, Headers: append(groups, attributes.Header{Name: "u", Value: "ann"})}
	}
	expectUser(t, chain, request("proxy", 1024), "ann")
	expectUser(t, chain, request("proxy", 1025), "more than 16384 groups")
	expectUser(t, chain, request("stranger", 1025), "not in --requestheader-allowed-names")
}

// BenchmarkStrangersCertificates compares a plain one with one whose own issuer has a key of 128,000 bits.
func BenchmarkStrangersCertificates(b *testing.B) {
	const bits = 128_000
	signer := testkit.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "huge"}, IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour)}
	huge := &rsa.PublicKey{N: new(big.Int).SetBit(big.NewInt(1), bits-1, 1), E: 1<<31 - 1}
	issuer := testkit.Must(x509.CreateCertificate(rand.Reader, template, template, huge, signer))
	// The leaf is signed with a small key. Its signature is then padded to the length that the huge key would check.
	var signed struct {
		Content, Algorithm asn1.RawValue
		Signature          asn1.BitString
	}
	small := testkit.Must(rsa.GenerateKey(rand.Reader, 2048))
	testkit.Must(asn1.Unmarshal(testkit.Must(x509.CreateCertificate(rand.Reader, &x509.Certificate{NotAfter: template.NotAfter}, template, signer.Public(), small)), &signed))
	signed.Signature = asn1.BitString{Bytes: slices.Repeat([]byte{1}, bits/8), BitLength: bits}
	leaf := testkit.Must(asn1.Marshal(signed))
	escape := func(der []byte) string {
		return url.PathEscape(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	}
	source := certificatesOf(testkit.NewCA())
	for name, certificates := range map[string]string{"plain": testkit.NewCA().Client("eve").Escaped(), "huge": escape(leaf) + escape(issuer)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := source.Identify(b.Context(), &attributes.Request{Certificate: certificates}); err == nil || !strings.Contains(err.Error(), "not valid") {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestAnAuthorityThatIsPassedOverDrawsAdvice(t *testing.T) {
	first, second := testkit.NewCA().PEM, testkit.NewCA().PEM
	for between, warnings := range map[string]int{"": 0, "\n# Next\n": 0, "\ufeff": 1, "  ": 1} {
		var advice problem.List
		if identity.CheckBundle("ca.pem", []byte(first+between+second), &advice); len(advice) != warnings {
			t.Errorf("after %q: got %v", between, advice)
		}
	}
}
