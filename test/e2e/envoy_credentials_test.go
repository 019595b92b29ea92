//go:build e2e

package e2e_test

import (
	"cmp"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// startCredentialEcho returns the address of a backend that accepts every upgrade. The header X-Echo
// of its answer has the user, and each header that could hold a token.
func startCredentialEcho(t *testing.T) string {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		echo := r.Header.Get("X-Remote-User")
		for _, name := range []string{"Authorization", "X-Api-Key", "Cookie", "Sec-Websocket-Protocol", "X-Own-Key", "Tenant"} {
			for _, value := range r.Header[name] {
				echo += " [" + value + "]"
			}
		}
		w.Header().Set("X-Echo", echo)
		if protocol := r.Header.Get("Upgrade"); protocol != "" {
			w.Header().Set("Connection", "Upgrade")
			w.Header().Set("Upgrade", protocol)
			w.WriteHeader(http.StatusSwitchingProtocols)
		}
	}))
	t.Cleanup(backend.Close)
	return backend.Listener.Addr().String()
}

// echoed returns what that backend saw, or else the status. Envoy cuts off the body of a refused upgrade.
func (g *gateway) echoed(request string) string {
	g.t.Helper()
	conn := g.connect()
	_, err := io.WriteString(conn, request)
	testkit.Check(g.t, err)
	response, err := http.ReadResponse(conn.answers, nil)
	testkit.Check(g.t, err)
	defer response.Body.Close() //nolint:errcheck // The body is not needed.
	return cmp.Or(response.Header.Get("X-Echo"), strconv.Itoa(response.StatusCode))
}

func tokenPlaceFlags(t *testing.T) []string {
	return []string{
		"--authorization-mode=AlwaysAllow", "--anonymous-auth=false", "--api-keys=" + testkit.File(t, "keys.yaml", testkit.APIKey("secret", "ann")),
		"--token-basic-auth", "--token-websocket", "--token-headers=x-api-key,x-own-key", "--token-cookies=session",
		"--routes=" + testkit.File(t, "routes.yaml", `{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [
  {name: usual, match: {path: /}, require: [{nonResourceURL: /}]},
  {name: keep, match: {path: /keep}, require: [{nonResourceURL: /}], credential: keep},
  {name: tenant, match: {path: /tenant}, require: [{nonResourceURL: /}], setHeaders: {tenant: a}}]}`),
	}
}

// tryTokenPlaces wants the tokens to reach the backend only on the route that keeps them.
func tryTokenPlaces(g *gateway) {
	g.t.Helper()
	const handshake = "Connection: Upgrade\nUpgrade: websocket\nSec-WebSocket-Version: 13\n"
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("git:secret"))
	for _, c := range []struct{ request, lines, hidden, shown string }{
		{"POST /", "Authorization: " + basic, "ann", "ann [" + basic + "]"},
		{"POST /", "Authorization: Bearer secret\nCookie: a=1", "ann [a=1]", "ann [Bearer secret] [a=1]"},
		{"POST /", "X-API-Key: secret\nOrigin: https://other.example", "ann", "ann [secret]"},
		{"POST /", "Cookie: a=1; session=secret; b=2\nOrigin: https://shop.example.com", "ann [a=1; b=2]", "ann [a=1; session=secret; b=2]"},
		{"GET /", "Cookie: session=secret\nSec-Fetch-Site: cross-site", "ann", "ann [session=secret]"},
		{"GET /", handshake + "Sec-WebSocket-Protocol: v2, " + testkit.Subprotocol("secret") + ", v1", "ann [v2, v1]", "ann [v2, " + testkit.Subprotocol("secret") + ", v1]"},
		{"POST /", "Cookie: session=secret\nSec-Fetch-Site: same-site", "403", "403"},
		{"POST /", "Authorization: " + basic + "\nOrigin: https://other.example", "403", "403"},
		{"GET /", handshake + "Cookie: session=secret\nOrigin: https://other.example", "403", "403"},
		{"GET /", "Cookie: session=secret\nCookie: session=secret", "401", "401"},
	} {
		for request, want := range map[string]string{c.request: c.hidden, c.request + "keep": c.shown} {
			if got := g.echoed(head(request, strings.Split(c.lines, "\n")...)); got != want {
				g.t.Errorf("%s %q: got %s, want %s", request, c.lines, got, want)
			}
		}
	}
	// A header that the proxy's configuration does not list would reach the backend as the client sent it.
	if reply := g.send("GET /tenant", "", "X-API-Key: secret", "Tenant: b", "X-Authz-Copied-Headers: *"); reply.status != http.StatusBadRequest ||
		!strings.Contains(g.logged(reply).Reason, "the client's tenant") {
		if got := g.echoed(head("GET /tenant", "X-API-Key: secret", "Tenant: b")); got != "ann [a]" {
			g.t.Errorf("a header that a route sets: got %+v, and the backend saw %s", reply, got)
		}
	}
	if got := g.echoed(head("GET /", "X-Own-Key: secret")); got != "ann" && got != "400" {
		g.t.Errorf("a token in a header of one's own: got %s", got)
	}
	if got := g.send("GET /", "").header.Get("WWW-Authenticate"); got != `Basic realm="kube-extauthz", Bearer realm="kube-extauthz"` {
		g.t.Errorf("a 401 offers %q", got)
	}
}

func TestEnvoyTakesATokenFromEachPlace(t *testing.T) {
	t.Parallel()
	eachBootstrap(t, func(t *testing.T, s shipped) {
		g := s.start(t, startCredentialEcho(t), tokenPlaceFlags(t)...)
		tryTokenPlaces(g)
		// Over HTTP, Envoy joins the lines with commas.
		want := "ann [a=1; b=2]"
		if s.overHTTP() {
			want = "401"
		}
		if got := g.echoed(head("GET /", "Cookie: a=1", "Cookie: session=secret", "Cookie: b=2")); got != want {
			t.Errorf("with three Cookie lines: got %s, want %s", got, want)
		}
	}, sidecar(), httpService(), module())
}

func TestE2EOtherProxiesTakeATokenFromEachPlace(t *testing.T) {
	t.Parallel()
	for _, p := range forwardProxies() {
		t.Run(p.name, func(t *testing.T) { tryTokenPlaces(p.start(t, startCredentialEcho(t), tokenPlaceFlags(t)...)) })
	}
}
