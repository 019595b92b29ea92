//go:build e2e

package e2e_test

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
)

// Linux lets a client connect from any address in 127.0.0.0/8.
const (
	office   = "127.0.0.2"
	outside  = "127.0.0.3"
	balancer = "127.0.0.4"

	unknownAddress = ""
)

const addressHeaderFlag = "--client-address-header=x-authz-client-address"

// addressFlags give ann her own orders from the office, and the other tenant's from anywhere but outside.
func addressFlags(t *testing.T, more ...string) []string {
	const annsOrders = `subjects: [{kind: User, name: ann}], rules: [{apiGroups: [""], resources: [orders], verbs: [list]}]`
	policy := testkit.ClusterRole("orders", `{apiGroups: [""], resources: [orders], verbs: [list]}`) + testkit.Bind("ann", "orders", "b") + `
---
apiVersion: kube-extauthz.github.io/v1
kind: Grant
metadata: {name: office}
spec: {` + annsOrders + `, namespaces: [a], sourceRanges: [` + office + `/32]}
---
apiVersion: kube-extauthz.github.io/v1
kind: DenyRule
metadata: {name: outside}
spec: {` + annsOrders + `, namespaces: [b], sourceRanges: [` + outside + `/32]}
`
	if !slices.ContainsFunc(more, func(flag string) bool { return strings.HasPrefix(flag, "--client-address-header") }) {
		more = append(slices.Clip(more), "--client-address-peer")
	}
	return shopFlags(t, testkit.File(t, "policy.yaml", policy), more...)
}

// client opens a connection.
type client func() net.Conn

// from connects to the proxy from a loopback address.
func (g *gateway) from(source string) client {
	return func() net.Conn {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}}).Dial("tcp", g.address)
		testkit.Check(g.t, err)
		if g.tls != nil {
			return tls.Client(conn, g.tls)
		}
		return conn
	}
}

func (g *gateway) sendAs(connect client, request string, headers ...string) proxyReply {
	g.t.Helper()
	conn := connect()
	defer conn.Close() //nolint:errcheck // The answer is in by then.
	reply, err := (&clientConn{conn, bufio.NewReader(conn)}).exchange(request, "", append([]string{asAnn}, headers...)...)
	testkit.Check(g.t, err)
	return reply
}

// loggedAddress is clientAddress in the decision log's line for a refusal.
func (g *gateway) loggedAddress(reply proxyReply) string {
	g.t.Helper()
	if reply.decisionID() == "" {
		g.t.Fatalf("the answer is not ours: %+v", reply)
	}
	var line struct{ ClientAddress string }
	testkit.Eventually(g.t, "the refusal is logged", func() bool {
		for text := range strings.Lines(g.authz.Stdout.String()) {
			if strings.Contains(text, reply.decisionID()) {
				return json.Unmarshal([]byte(text), &line) == nil
			}
		}
		return false
	})
	return line.ClientAddress
}

// expectAddress holds the log, the Grant and the deny rule of addressFlags to one address, with each of these sets of headers.
func (g *gateway) expectAddress(want string, connect client, attempts ...[]string) {
	g.t.Helper()
	refusals := make([]proxyReply, len(attempts))
	for i, headers := range attempts {
		refusals[i] = g.sendAs(connect, "GET /admin", headers...)
		for target, passes := range map[string]bool{ownOrders: want == office, otherOrders: want != outside && want != unknownAddress} {
			status := http.StatusForbidden
			if passes {
				status = http.StatusOK
			}
			if reply := g.sendAs(connect, "GET "+target, headers...); reply.status != status {
				g.t.Errorf("%s from %q with %q: got %d, want %d", target, want, headers, reply.status, status)
			}
		}
	}
	// Afterwards, so as to wait for the log only once.
	for i, reply := range refusals {
		if got := g.loggedAddress(reply); got != want {
			g.t.Errorf("with %q: the address is %q, want %q", attempts[i], got, want)
		}
	}
}

// forgeries are the ways in which a client may claim an address, or try to lose its own.
func forgeries(claim string) [][]string {
	all := [][]string{nil, {"Forwarded: for=" + claim}}
	for _, name := range []string{"X-Forwarded-For", "X-Real-IP", "X-Envoy-External-Address", "X-Authz-Client-Address"} {
		line := name + ": " + claim
		all = append(all, []string{line}, []string{line, strings.ToLower(line)}, []string{line + ", " + claim}, []string{name + ":"},
			[]string{line + strings.Repeat(", "+claim, 100)}, []string{name + ": nonsense"}, []string{strings.ReplaceAll(line, "-", "_")},
			[]string{"Connection: " + name}, []string{line, "Connection: " + name},
			[]string{line, "Connection: Upgrade, " + name, "Upgrade: websocket"})
	}
	return all
}

// expectNoChoice has two clients claim each other's address. seen gives the address that we must find for each.
func (g *gateway) expectNoChoice(seen func(source string) string) {
	g.t.Helper()
	envoyMayRefuse := regexp.MustCompile(`_|Connection: (X-Forwarded-For|Upgrade)`)
	for source, claim := range map[string]string{office: outside, outside: office} {
		g.expectAddress(seen(source), g.from(source), slices.DeleteFunc(forgeries(claim), func(headers []string) bool {
			// Envoy itself refuses a name with "_", X-Forwarded-For in Connection, and an upgrade that it does not offer.
			if !envoyMayRefuse.MatchString(strings.Join(headers, "\n")) {
				return false
			}
			reply := g.sendAs(g.from(source), "GET /admin", headers...)
			return reply.decisionID() == "" && (reply.status == http.StatusBadRequest || reply.status == http.StatusForbidden)
		})...)
	}
}

func itsOwn(source string) string { return source }

func always(address string) func(string) string { return func(string) string { return address } }

// behindHTTPBalancer puts a second Envoy in front, which appends its client's address to X-Forwarded-For.
func (g *gateway) behindHTTPBalancer() *gateway {
	g.t.Helper()
	return g.behind(`{name: http, typed_config: {
      "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager,
      stat_prefix: front, use_remote_address: true, upgrade_configs: [{upgrade_type: websocket}],
      http_filters: [{name: router, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}],
      route_config: {virtual_hosts: [{name: all, domains: ["*"], routes: [{match: {prefix: /}, route: {cluster: next}}]}]}}}`, "")
}

// behindTCPBalancer puts a second Envoy in front, which passes bytes on, TLS included.
func (g *gateway) behindTCPBalancer(clusterSettings string) *gateway {
	g.t.Helper()
	return g.behind(`{name: tcp, typed_config: {
      "@type": type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy, stat_prefix: front, cluster: next}}`, clusterSettings)
}

// behindProxyProtocol is a TCP balancer that names its client by the PROXY protocol.
func (g *gateway) behindProxyProtocol() *gateway {
	g.t.Helper()
	return g.behindTCPBalancer(`transport_socket: {name: proxy, typed_config: {
      "@type": type.googleapis.com/envoy.extensions.transport_sockets.proxy_protocol.v3.ProxyProtocolUpstreamTransport,
      transport_socket: {name: raw, typed_config: {"@type": type.googleapis.com/envoy.extensions.transport_sockets.raw_buffer.v3.RawBuffer}}}}`)
}

// behind puts an Envoy with this network filter in front. It connects from the address balancer.
func (g *gateway) behind(filter, clusterSettings string) *gateway {
	g.t.Helper()
	front := &gateway{t: g.t, address: testkit.FreeAddress(), tls: g.tls, authz: g.authz}
	front.proxy = envoy.Start(g.t, envoy.Bootstrap(`static_resources:
  listeners:
  - address: {socket_address: {`+envoy.Socket(front.address)+`}}
    filter_chains: [{filters: [`+filter+`]}]
  clusters:
  - name: next
    upstream_bind_config: {source_address: {`+envoy.Socket(balancer+":0")+`}}
    load_assignment: {cluster_name: next, endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {`+envoy.Socket(g.address)+`}}}}]}]}
    `+clusterSettings))
	front.waitUntilItAsks()
	return front
}

// announcing starts each connection with a PROXY protocol line that claims an address.
func (g *gateway) announcing(claim string, connect client) client {
	return func() net.Conn {
		conn := connect()
		_, err := io.WriteString(conn, "PROXY TCP4 "+claim+" 127.0.0.1 1000 8000\r\n")
		testkit.Check(g.t, err)
		return conn
	}
}
