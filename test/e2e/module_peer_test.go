//go:build e2e

package e2e_test

import (
	"fmt"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestEnvoyModuleTakesNoAddressFromAHeader(t *testing.T) {
	t.Parallel()
	none, one, two := []string(nil), []string{"X-Forwarded-For: " + office}, []string{"X-Forwarded-For: " + office + ", " + office}
	// Where Envoy believes the header, the peer is not the client, and the header may be forged.
	for name, test := range map[string]struct {
		settings          string
		ignored, believed [][]string
	}{
		"Envoy's defaults":             {"", [][]string{none}, [][]string{one, two}},
		"the remote address":           {"use_remote_address: true", [][]string{none, one, two}, nil},
		"a hop":                        {"xff_num_trusted_hops: 1", [][]string{none, one}, [][]string{two}},
		"the remote address and a hop": {countingHops, [][]string{none}, [][]string{one, two}},
		"a range":                      {trustingBalancer, [][]string{none}, [][]string{one, two}},
	} {
		t.Run(name, func(t *testing.T) {
			g := startAddressTest(t, moduleWithNoHops().inManager(test.settings).start)
			g.expectAddress(balancer, g.from(balancer), test.ignored...)
			g.expectAddress(unknownAddress, g.from(balancer), test.believed...)
		})
	}
}

func TestEnvoyModuleKnowsNoAddressUnderTheProxyProtocol(t *testing.T) {
	t.Parallel()
	claims := [][]string{nil, {"X-Forwarded-For: " + office}, {"X-Forwarded-For: " + balancer}}
	eachBootstrap(t, func(t *testing.T, s shipped) {
		g := startAddressTest(t, s.readingProxyProtocol().start)
		g.expectAddress(office, g.from(office), nil)
		g.expectAddress(unknownAddress, g.announcing(office, g.from(balancer)), claims...)
		g.expectAddress(unknownAddress, g.behindProxyProtocol().from(office), claims...)
	}, module(), moduleWithNoHops(), moduleWithNoHops().inManager("use_remote_address: true"))
}

func TestEnvoyModuleKnowsNoAddressOnAPipe(t *testing.T) {
	g, socket := startOnPipe(t, module())
	t.Chdir(t.TempDir())
	for _, name := range []string{"", office, office + ":80"} {
		g.expectAddress(unknownAddress, g.fromPipe(socket, name), nil, []string{"X-Forwarded-For: " + office})
	}
}

func TestEnvoyModuleTakesNoCertificateFromAHeader(t *testing.T) {
	t.Parallel()
	const anonymous, bob, cartsID = "system:anonymous in system:unauthenticated", "bob in system:authenticated", "spiffe://cluster.local/ns/shop/sa/cart"
	// Unless Envoy writes bob's certificate in the header, the module does not have it.
	for mode, withHisOwn := range map[string]string{
		"SANITIZE_SET": bob, "APPEND_FORWARD": bob, "SANITIZE": "401", "FORWARD_ONLY": "401", "ALWAYS_FORWARD_ONLY": "401",
	} {
		t.Run(mode, func(t *testing.T) {
			s := moduleWithTLS().with("SANITIZE_SET", mode)
			start := func(flags ...string) *gateway {
				return s.start(t, startIdentityEcho(t), append(flags, "--authorization-mode=AlwaysAllow")...)
			}
			g := start("--client-ca-file=" + testkit.File(t, "ca.crt", s.ca.PEM))
			bobs, roots := s.ca.Client("bob"), s.ca.Client("root", "system:masters")
			forged := forwardedCertificate(roots)
			for _, headers := range [][]string{
				nil, {forged}, {forged, forged}, {forged + `;Subject="CN=root"`}, {forged + `;Cert="`},
				{forwardedCertificate(bobs), forged},
				{fmt.Sprintf(`X-Forwarded-Client-Cert: Cert="%s%s"`, bobs.Escaped(), roots.Escaped())},
				{fmt.Sprintf(`X-Forwarded-Client-Cert: Cert="%s%s"`, roots.Escaped(), bobs.Escaped())},
			} {
				g.expectCaller(anonymous, "GET /", headers...)
				g.presenting(bobs).expectCaller(withHisOwn, "GET /", headers...)
			}

			g = start("--spiffe-trust-domains=cluster.local", "--spiffe-proxies=none")
			const adminsID = "spiffe://cluster.local/ns/kube-system/sa/admin"
			for _, headers := range [][]string{nil, {forwardedCertificate(workload(s.ca, adminsID)) + ";URI=" + adminsID}} {
				g.expectCaller(anonymous, "GET /", headers...)
				g.presenting(workload(s.ca, cartsID)).expectCaller(
					"system:serviceaccount:shop:cart in system:serviceaccounts,system:serviceaccounts:shop,system:authenticated", "GET /", headers...)
			}
		})
	}
}
