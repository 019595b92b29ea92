//go:build e2e

package e2e_test

import (
	"bufio"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	countingHops     = "use_remote_address: true\nxff_num_trusted_hops: 1"
	trustingBalancer = `original_ip_detection_extensions:
- name: xff
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.http.original_ip_detection.xff.v3.XffConfig
    xff_trusted_cidrs: {cidrs: [{address_prefix: ` + balancer + `, prefix_len: 32}]}`
)

const externalAddressFlag = "--client-address-header=x-envoy-external-address"

// sendingDetectedAddress makes http-service.yaml send the address that Envoy takes for the client's, and not its peer's.
func sendingDetectedAddress() shipped {
	return httpService().with("%DOWNSTREAM_DIRECT_REMOTE_", "%DOWNSTREAM_REMOTE_")
}

// onlyForTheBalancer also admits 127.0.0.1, from which the tests wait for Envoy.
func (s shipped) onlyForTheBalancer() shipped {
	return s.with("    - filters:", `    - filter_chain_match:
        direct_source_prefix_ranges: [{address_prefix: `+balancer+`, prefix_len: 32}, {address_prefix: 127.0.0.1, prefix_len: 32}]
      filters:`)
}

// readingProxyProtocol also serves plain connections, which is how the tests wait for Envoy.
func (s shipped) readingProxyProtocol() shipped {
	return s.with("    filter_chains:", `    listener_filters:
    - name: envoy.filters.listener.proxy_protocol
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol
        allow_requests_without_proxy_protocol: true
    filter_chains:`)
}

func startAddressTest(t *testing.T, start startProxy, flags ...string) *gateway {
	t.Helper()
	backend, _ := startEcho(t)
	return start(t, backend, addressFlags(t, flags...)...)
}

func TestEnvoyLetsNoClientChooseItsAddress(t *testing.T) {
	t.Parallel()
	for _, path := range testkit.Must(filepath.Glob("../../envoy/*.yaml")) {
		s, flags := shipped{file: filepath.Base(path)}, []string(nil)
		t.Run(s.file, func(t *testing.T) {
			switch s.file {
			case "edge.yaml":
				s = edge()
			case "browser.yaml":
				s = browser(t, testkit.NewCA(), testkit.FreeAddress())
			case "mcp-module.yaml":
				s = moduleForMCP()
			case "openai-module.yaml":
				s = moduleForModels()
			case "http-service.yaml":
				flags = []string{addressHeaderFlag}
			}
			g := startAddressTest(t, s.start, flags...)
			g.expectNoChoice(itsOwn)
			if g.tls == nil {
				g.behindHTTPBalancer().expectNoChoice(always(balancer))
			} else {
				g.behindTCPBalancer("").expectNoChoice(always(balancer))
			}
		})
	}
}

func TestEnvoyGivesThePeerAsSourceWhateverItTrusts(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{
		"the remote address": "use_remote_address: true", "a hop": "xff_num_trusted_hops: 1",
		"the remote address and a hop": countingHops, "a range": trustingBalancer,
	} {
		t.Run(name, func(t *testing.T) {
			g := startAddressTest(t, sidecar().inManager(settings).start)
			claims := [][]string{nil, {"X-Forwarded-For: " + office}, {"X-Forwarded-For: " + office + ", " + office}}
			g.expectAddress(outside, g.from(outside), claims...)
			g.expectAddress(balancer, g.behindHTTPBalancer().from(outside), claims...)
		})
	}
}

func TestEnvoyFindsTheClientBehindAnHTTPBalancer(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		envoy shipped
		flag  string
	}{{sidecar(), externalAddressFlag}, {sendingDetectedAddress(), addressHeaderFlag}, {moduleWithNoHops(), externalAddressFlag}} {
		t.Run(test.envoy.file, func(t *testing.T) {
			g := startAddressTest(t, test.envoy.inManager(countingHops).onlyForTheBalancer().start, test.flag)
			g.behindHTTPBalancer().expectNoChoice(itsOwn)
			g.expectNoAnswer(g.from(outside), "X-Forwarded-For: "+office)
		})
	}
}

func TestEnvoyFindsTheClientBehindATCPBalancer(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		envoy shipped
		flags []string
	}{
		{sidecar(), nil},
		{sendingDetectedAddress().inManager("use_remote_address: true"), []string{addressHeaderFlag}},
		{moduleWithNoHops().inManager("use_remote_address: true"), []string{externalAddressFlag}},
	} {
		t.Run(test.envoy.file, func(t *testing.T) {
			g := startAddressTest(t, test.envoy.readingProxyProtocol().onlyForTheBalancer().start, test.flags...)
			g.behindProxyProtocol().expectNoChoice(itsOwn)
			g.expectNoAnswer(g.announcing(office, g.from(outside)))
		})
	}
}

func (g *gateway) expectNoAnswer(connect client, headers ...string) {
	g.t.Helper()
	conn := connect()
	defer conn.Close() //nolint:errcheck // Envoy has closed it.
	if reply, err := (&clientConn{conn, bufio.NewReader(conn)}).exchange("GET "+ownOrders, "", append(headers, asAnn)...); err == nil {
		g.t.Errorf("a client that goes around the balancer got %+v", reply)
	}
}

// The manual warns of each of these. They also show that the other tests would notice a forgery that works.
func TestEnvoySettingsThatLetAClientChooseItsAddress(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		envoy        shipped
		flag, forged string
	}{
		"a header that nothing sets":         {sidecar(), addressHeaderFlag, "X-Authz-Client-Address"},
		"Envoy's own header, not at an edge": {sidecar(), externalAddressFlag, "X-Envoy-External-Address"},
		"the detected address":               {sendingDetectedAddress(), addressHeaderFlag, "X-Forwarded-For"},
		"a hop that the client goes around":  {sidecar().inManager(countingHops), externalAddressFlag, "X-Forwarded-For"},
	} {
		t.Run(name, func(t *testing.T) {
			g := startAddressTest(t, test.envoy.start, test.flag)
			g.expectAddress(office, g.from(outside), []string{test.forged + ": " + office})
		})
	}
	t.Run("a trusted range, and a long list", func(t *testing.T) {
		g := startAddressTest(t, sendingDetectedAddress().inManager(trustingBalancer).start, addressHeaderFlag).behindHTTPBalancer()
		g.expectAddress(outside, g.from(outside), []string{"X-Forwarded-For: " + office})
		g.expectAddress(balancer, g.from(outside), []string{"X-Forwarded-For: " + office + strings.Repeat(", "+office, 100)})
	})
	t.Run("a balancer that appends nothing", func(t *testing.T) {
		g := startAddressTest(t, sidecar().inManager(countingHops).onlyForTheBalancer().start, externalAddressFlag)
		g.expectAddress(balancer, g.from(balancer), nil)
		g.expectAddress(office, g.from(balancer), []string{"X-Forwarded-For: " + office})
	})
	t.Run("the PROXY protocol from anyone", func(t *testing.T) {
		g := startAddressTest(t, sidecar().readingProxyProtocol().start)
		g.expectAddress(office, g.announcing(office, g.from(outside)), nil)
	})
}

func TestEnvoyKnowsNoAddressOnAPipe(t *testing.T) {
	overGRPC, grpcSocket := startOnPipe(t, sidecar())
	overHTTP, httpSocket := startOnPipe(t, httpService(), addressHeaderFlag)
	t.Chdir(t.TempDir())
	claims := []string{"X-Forwarded-For: " + office, "X-Authz-Client-Address: " + office}
	// A client may give its own socket a name, even one that reads like an address.
	for _, name := range []string{"", office} {
		overGRPC.expectAddress(unknownAddress, overGRPC.fromPipe(grpcSocket, name), nil, claims)
		overHTTP.expectAddress(unknownAddress, overHTTP.fromPipe(httpSocket, name), nil, claims)
	}
}

// startOnPipe gives the listener a Unix socket beside its port.
func startOnPipe(t *testing.T, s shipped, flags ...string) (g *gateway, socket string) {
	socket = testkit.SocketDir(t) + "/in.sock"
	return startAddressTest(t, s.with("    filter_chains:", "    additional_addresses: [{address: {pipe: {path: "+socket+"}}}]\n    filter_chains:").start, flags...), socket
}

func (g *gateway) fromPipe(socket, name string) client {
	return func() net.Conn {
		var own *net.UnixAddr
		if name != "" {
			own = &net.UnixAddr{Name: name}
			defer os.Remove(name) //nolint:errcheck // The next dial would fail.
		}
		conn, err := net.DialUnix("unix", own, &net.UnixAddr{Name: socket})
		testkit.Check(g.t, err)
		return conn
	}
}

func TestEnvoyLeavesTheAddressUnknown(t *testing.T) {
	t.Parallel()
	claims := [][]string{nil, {"X-Forwarded-For: " + office, "X-Authz-Client-Address: " + office}}
	t.Run("over HTTP without the flag", func(t *testing.T) {
		g := startAddressTest(t, httpService().start)
		g.expectAddress(unknownAddress, g.from(office), claims...)
	})
	t.Run("for a SPIFFE proxy", func(t *testing.T) {
		const id = "spiffe://cluster.local/ns/edge/sa/"
		s := edge()
		g := startAddressTest(t, s.start, "--spiffe-trust-domains=cluster.local", "--spiffe-proxies="+id+"gateway")
		g.expectAddress(unknownAddress, g.presenting(workload(s.ca, id+"gateway")).from(office), claims...)
	})
	t.Run("for a header that is not one address", func(t *testing.T) {
		const name = "X-Authz-Client-Address: "
		attempts := [][]string{nil, {name}, {name + office, name + office}, {name + office + ", " + office}, {name + office + ":http"}, {name + "fe80::1%eth0"}}
		for _, s := range []shipped{sidecar(), sidecar().joiningHeaders()} {
			g := startAddressTest(t, s.start, addressHeaderFlag)
			g.expectAddress(unknownAddress, g.from(office), attempts...)
		}
	})
}
