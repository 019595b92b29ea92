//go:build e2e

package e2e_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	gatewayName  = "https://gateway.example.com"
	signedRoutes = `apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- {name: orders, match: {path: /orders}, require: [{resource: orders, namespace: a}], audience: orders}
- {name: other, match: {path: /other}, require: [{resource: orders, namespace: a}], audience: other}
- {name: scoped, match: {path: /scoped}, require: [{resource: orders, namespace: a}], scopes: [pull]}
- {name: trial, match: {path: /trial}, require: [{resource: secrets}], dryRun: true}
- {name: open, match: {path: /open}, public: true}
`
)

// startSigning has a backend that answers with each X-Remote-Identity that it gets, in any spelling.
func startSigning(t *testing.T, start startProxy, key string, flags ...string) *gateway {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, values := range r.Header {
			if strings.HasSuffix(strings.ToLower(name), "identity") {
				_, _ = io.WriteString(w, strings.Join(values, " "))
			}
		}
	}))
	t.Cleanup(backend.Close)
	return start(t, backend.Listener.Addr().String(), append(flags, "--identity-token-issuer="+gatewayName, "--identity-token-key="+testkit.File(t, "key.pem", key),
		"--policy="+testkit.File(t, "rbac.yaml", orderRoles()), "--routes="+testkit.File(t, "routes.yaml", signedRoutes), "--token-auth-file="+testkit.File(t, "tokens.csv", tokens))...)
}

func passOnOnlyOurToken(t *testing.T, start startProxy) {
	// The module signs with such a key off its worker.
	g := startSigning(t, start, testkit.NewSigningKey("", "RS256").PrivatePEM())
	ours := g.send("GET /orders", "", asAnn).body
	if strings.Count(ours, ".") != 2 || g.send("GET /orders", "", asAnn, "Connection: X-Remote-Identity").body != ours {
		t.Fatalf("the backend got %q", ours)
	}
	for request, want := range map[string]string{"GET /orders " + asAnn: ours, "GET /trial " + asAnn: "", "GET /open Accept: */*": ""} {
		words := strings.SplitN(request, " ", 3)
		for _, name := range []string{"X-Remote-Identity", "X_Remote_Identity", "X.Remote.Identity"} {
			reply := g.send(words[0]+" "+words[1], "", words[2], name+": forged", name+": again")
			if reply.status != http.StatusBadRequest && (reply.status != http.StatusOK || reply.body != want) {
				t.Errorf("%s with %s: got %v", request, name, reply)
			}
		}
	}
	reply := g.send("GET /scoped", "", asAnn)
	if challenges := reply.header.Values("WWW-Authenticate"); reply.status != http.StatusForbidden || reply.decisionID() == "" ||
		strings.Join(challenges, "\n") != `Bearer error="insufficient_scope", scope="pull"` {
		t.Errorf("without a scope: got %v", reply)
	}
}

func TestE2EProxiesPassOnOnlyOurToken(t *testing.T) {
	for _, proxy := range forwardProxies() {
		t.Run(proxy.name, func(t *testing.T) { passOnOnlyOurToken(t, proxy.start) })
	}
}

func TestEnvoyPassesOnOnlyOurToken(t *testing.T) {
	eachBootstrap(t, func(t *testing.T, s shipped) { passOnOnlyOurToken(t, s.start) }, sidecar(), httpService(), module())
}
