//go:build e2e

package e2e_test

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const sendingBodies = "with_request_body: {max_request_bytes: 1048576, pack_as_bytes: true}"

func (s shipped) sendsBodies() bool {
	return strings.Contains(strings.Join(s.edits, ""), sendingBodies)
}

// envoyCases is the table of the other proxies. The shipped bootstraps refuse a name with "_" before
// they ask us, so a row that has one goes twice: as it is, and without those headers.
func envoyCases(s shipped) []proxyCase {
	var all []proxyCase
	for _, c := range cases(proxyRows()...) {
		plain := slices.DeleteFunc(slices.Clone(c.headers), func(line string) bool { return strings.Contains(line, "_") })
		switch {
		case len(plain) < len(c.headers):
			all = append(all, proxyCase{proxyRow{c.name + ", with underscores", c.request, c.body, c.headers, http.StatusBadRequest, ""}, true})
			c.headers = plain
		case c.name == "encoded slash", c.name == "preflight" && s.file == "edge.yaml":
			c.byProxy = true
		case c.name == "impersonation of an extra" && !s.overHTTP():
			c.status = http.StatusBadRequest // Over gRPC impersonation is read, and this one names no user.
		case strings.HasPrefix(c.name, "second tenant in ") && c.body != "" && (s.isModule() || s.sendsBodies()):
			c.status = http.StatusForbidden // The body is read, and names a tenant that is not ann's.
		}
		all = append(all, c)
	}
	return all
}

func TestEnvoyPassesTheTableOfTheOtherProxies(t *testing.T) {
	eachBootstrap(t, func(t *testing.T, s shipped) {
		passTheTable(t, s.withItsTimeout().start, envoyCases(s), http.StatusServiceUnavailable)
	}, sidecar(), edge(), httpService(), sidecar().inFilter(sendingBodies), module(), moduleWithTLS())
}

func TestEnvoyPassesOnAnOutage(t *testing.T) {
	eachBootstrap(t, func(t *testing.T, s shipped) {
		status := http.StatusServiceUnavailable
		if s.overHTTP() {
			status = http.StatusFailedDependency
		}
		// Even this setting must not let the request through, as the check itself has not failed.
		passOnAnOutage(t, s.with("failure_mode_allow: false", "failure_mode_allow: true").start, status)
	}, sidecar(), httpService())
}

func TestEnvoyModulePassesOnAnOutage(t *testing.T) {
	t.Parallel()
	passOnAnOutage(t, module().start, http.StatusServiceUnavailable)
}

// When a call that looks like gRPC fails, Envoy makes up a 200 with a grpc-status. Over HTTP, a 200 is an allow.
func TestEnvoyNeverTakesAFailedCheckForAnAllow(t *testing.T) {
	eachBootstrap(t, func(t *testing.T, s shipped) {
		g := startInputTest(t, s.withItsTimeout())
		nothingPasses := func(state string, contentTypes ...string) {
			for _, contentType := range contentTypes {
				if reply, got := g.send("POST "+ownOrders, "{}", "Content-Type: "+contentType), g.arrived(); got != (arrival{}) {
					t.Errorf("%s, with the server %s: got %+v, and the backend got %+v", contentType, state, reply, got)
				}
			}
		}
		g.authz.Signal(syscall.SIGSTOP)
		nothingPasses("stalled", "application/grpc")
		g.authz.Signal(syscall.SIGCONT)
		g.authz.Stop()
		nothingPasses("stopped", "application/grpc", "application/grpc+proto", "application/grpc-web", "application/connect+proto", "application/json")
	}, sidecar(), httpService())
}
