//go:build e2e

package e2e_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
)

const moduleLibrary = "../../bin/libkube_extauthz.so"

func module() shipped { return shipped{file: "module.yaml"} }

func (s shipped) isModule() bool { return strings.HasSuffix(s.file, module().file) }

// moduleWithTLS ends TLS as the edge does, so a client may bring a certificate.
func moduleWithTLS() shipped {
	s := module().inPlaceOf("- filters:", `- transport_socket:
    name: tls
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
      require_client_certificate: false
      common_tls_context:
        alpn_protocols: [h2, http/1.1]
        tls_certificates: [{certificate_chain: {filename: /etc/envoy/tls/tls.crt}, private_key: {filename: /etc/envoy/tls/tls.key}}]
        validation_context: {trusted_ca: {filename: /etc/envoy/tls/client-ca.crt}}
  filters:`)
	s.ca = testkit.NewCA()
	return s
}

// moduleWithNoHops leaves it to a test to say what Envoy makes of X-Forwarded-For.
func moduleWithNoHops() shipped { return module().with("xff_num_trusted_hops: 1000000", "") }

// inModule adds settings beside the module's flags.
func (s shipped) inModule(lines string) shipped { return s.inPlaceOf("flags:", lines+"\nflags:") }

// withFlags gives the module just these flags.
func (s shipped) withFlags(flags ...string) shipped {
	if !s.punctual {
		s = s.inModule("timeout: 20s")
	}
	return s.with("- --policy=/etc/kube-extauthz/policy", "", "- --token-auth-file=/etc/kube-extauthz/tokens.csv", "",
		"flags:", "flags: "+string(testkit.Must(json.Marshal(flags))))
}

// onOneWorker has all connections share a thread.
func (s shipped) onOneWorker() shipped {
	s.args = []string{"--concurrency", "1"}
	return s
}

func (s shipped) startModule(t *testing.T, backend string, flags ...string) *gateway {
	t.Helper()
	g, admin := s.newGateway(t), "unix:"+testkit.SocketDir(t)+"/admin"
	g.host(s.withFlags(append([]string{"--admin-addr=" + admin}, flags...)...).render(g, backend), s.args...)
	g.authz.AdminAddress = admin
	return g
}

// host runs the gateway's Envoy, with the module in it.
func (g *gateway) host(bootstrap envoy.Bootstrap, args ...string) {
	g.t.Helper()
	g.proxy, g.authz = envoy.StartWithModule(g.t, moduleLibrary, bootstrap, args...)
	g.waitUntilItAsks()
}

// moduleSnippet returns the YAML in docs/module.md that starts so.
func moduleSnippet(start string) string {
	_, rest, found := strings.Cut(string(testkit.Must(os.ReadFile("../../docs/module.md"))), "```yaml\n"+start)
	if !found {
		panic("docs/module.md has no YAML that starts with " + start)
	}
	rest, _, _ = strings.Cut(rest, "\n```")
	return start + rest
}
