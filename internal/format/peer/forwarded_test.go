package peer_test

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"testing"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/peer"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func forwarded(header, digest string) string {
	return peer.Forwarded(attributes.Headers{{Name: "x-forwarded-client-cert", Value: header}}, digest)
}

func digestOf(der []byte) string { return fmt.Sprintf("%x", sha256.Sum256(der)) }

func FuzzOnlyTheHandshakesCertificateIsTaken(f *testing.F) {
	ca := testkit.NewCA()
	own, other := ca.Client("ann"), ca.Client("root")
	digest, entry := digestOf(own.TLS().Certificate[0]), func(escaped string) string { return `Hash=00;Cert="` + escaped + `";URI=x` }
	for header, isTaken := range map[string]bool{
		entry(own.Escaped()): true,
		entry(other.Escaped()) + "," + entry(own.Escaped()): true,
		entry(other.Escaped()):                              false,
		entry(own.Escaped() + other.Escaped()):              false,
		entry(other.Escaped() + own.Escaped()):              false,
		"Hash=" + digest:                                    false,
		`Cert="%`:                                           false,
	} {
		f.Add(header)
		if got := forwarded(header, digest); (got == own.Escaped()) != isTaken || (got != "") != isTaken {
			f.Errorf("%s: got %q", header, got)
		}
	}
	f.Fuzz(func(t *testing.T, header string) {
		chain, _ := certutil.ParseCertsPEM([]byte(testkit.Must(url.PathUnescape(forwarded(header, digest)))))
		if len(chain) > 1 || len(chain) == 1 && digestOf(chain[0].Raw) != digest {
			t.Errorf("the verifier would find %s", chain[0].Subject)
		}
	})
}
