//go:build e2e

package e2e_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// startIdentityEcho returns the address of a backend that answers "USER in GROUPS".
func startIdentityEcho(t *testing.T) string {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.Header.Get("X-Remote-User"), " in ", r.Header.Get("X-Remote-Group"))
	}))
	t.Cleanup(backend.Close)
	return backend.Listener.Addr().String()
}

// expectCaller wants the backend to see this identity, or the status of a refusal.
func (g *gateway) expectCaller(want, request string, headers ...string) {
	g.t.Helper()
	reply := g.send(request, "", headers...)
	got := reply.body
	if reply.status != http.StatusOK {
		got = fmt.Sprint(reply.status)
	}
	if got != want {
		g.t.Errorf("%s %.80q: got %d %.200s, want %.200s", request, headers, reply.status, reply.body, want)
	}
}

// presenting is the gateway, for a client with this certificate.
func (g gateway) presenting(certificate *testkit.Certificate) *gateway {
	g.tls = g.tls.Clone()
	g.tls.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return new(certificate.TLS()), nil }
	return &g
}

func workload(ca *testkit.Certificate, id string) *testkit.Certificate {
	return ca.Issue(&x509.Certificate{URIs: []*url.URL{testkit.Must(url.Parse(id))}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
}

func TestEnvoyPassesOnANodesCertificate(t *testing.T) {
	t.Parallel()
	eachBootstrap(t, func(t *testing.T, s shipped) {
		g := s.start(t, startIdentityEcho(t), "--policy="+testkit.Must(filepath.Abs("../../examples/policy")), "--client-ca-file="+testkit.File(t, "ca.crt", s.ca.PEM))
		const secrets = "GET /api/v1/namespaces/dev/secrets/"
		node := s.ca.Client("system:node:node-1", "system:nodes")
		g.presenting(node).expectCaller("system:node:node-1 in system:nodes,system:authenticated", secrets+"web-tls")
		g.presenting(node).expectCaller("403", secrets+"database")
		g.presenting(s.ca.Client("system:node:node-2", "system:nodes")).expectCaller("403", secrets+"web-tls")
		g.expectCaller("403", secrets+"web-tls", forwardedCertificate(node))
		if reply, err := g.presenting(testkit.NewCA().Client("system:node:node-1", "system:nodes")).try(secrets+"web-tls", ""); err == nil {
			t.Errorf("another authority's certificate got %+v, want no connection", reply)
		}
	}, edge(), moduleWithTLS())
}

func TestEnvoyPassesOnASPIFFEID(t *testing.T) {
	t.Parallel()
	eachBootstrap(t, func(t *testing.T, s shipped) {
		g := s.start(t, startIdentityEcho(t), "--spiffe-trust-domains=cluster.local", "--spiffe-proxies=none", "--token-auth-file="+testkit.File(t, "tokens.csv", tokens),
			"--policy="+testkit.File(t, "rbac.yaml", testkit.Bind("system:serviceaccount:shop:cart", "view", "shop")))
		const pods = "GET /api/v1/namespaces/shop/pods"
		cart := g.presenting(workload(s.ca, "spiffe://cluster.local/ns/shop/sa/cart"))
		cart.expectCaller("system:serviceaccount:shop:cart in system:serviceaccounts,system:serviceaccounts:shop,system:authenticated", pods)
		cart.expectCaller("401", pods, "Authorization: Bearer unknown")
		g.presenting(workload(s.ca, "spiffe://cluster.local/ns/shop/sa/other")).expectCaller("403", pods)
		g.presenting(workload(s.ca, "spiffe://elsewhere.example/ns/shop/sa/cart")).expectCaller("401", pods)
	}, edge(), moduleWithTLS())
}

func TestEnvoyBehindAGatewayDoesNotLendOutItsID(t *testing.T) {
	t.Parallel()
	eachBootstrap(t, func(t *testing.T, s shipped) {
		const ingress, cart = "spiffe://cluster.local/ns/istio-system/sa/ingress", "spiffe://cluster.local/ns/shop/sa/cart"
		g := s.start(t, startIdentityEcho(t), "--spiffe-trust-domains=cluster.local", "--spiffe-proxies="+ingress, "--authorization-mode=AlwaysAllow",
			"--client-ca-file="+testkit.File(t, "ca.crt", s.ca.PEM), "--token-auth-file="+testkit.File(t, "tokens.csv", "t,tom,1"))
		passedOn := g.presenting(workload(s.ca, ingress))
		passedOn.expectCaller("system:anonymous in system:unauthenticated", "GET /")
		passedOn.expectCaller("tom in system:authenticated", "GET /", testkit.Bearer("t"))
		passedOn.expectCaller("401", "GET /", testkit.Bearer("unknown"))
		g.presenting(workload(s.ca, cart)).expectCaller("system:serviceaccount:shop:cart in system:serviceaccounts,system:serviceaccounts:shop,system:authenticated", "GET /")
	}, edge(), moduleWithTLS())
}

func TestEnvoyPassesOnAFrontProxysWord(t *testing.T) {
	t.Parallel()
	eachBootstrap(t, func(t *testing.T, s shipped) {
		g := s.start(t, startIdentityEcho(t), "--authorization-mode=AlwaysAllow", "--anonymous-auth=false",
			"--requestheader-username-headers=x-remote-user", "--requestheader-group-headers=x-remote-group",
			"--requestheader-allowed-names=CN=proxy", "--requestheader-client-ca-file="+testkit.File(t, "ca.crt", s.ca.PEM))
		word := testkit.As("ann", "dev")
		g.presenting(s.ca.Client("proxy")).expectCaller("ann in dev,system:authenticated", "GET /", word...)
		g.presenting(s.ca.Client("bob")).expectCaller("401", "GET /", word...)
		g.expectCaller("401", "GET /", append(word, forwardedCertificate(s.ca.Client("proxy")))...)
	}, edge(), moduleWithTLS())
}

func forwardedCertificate(c *testkit.Certificate) string {
	return `X-Forwarded-Client-Cert: Cert="` + c.Escaped() + `"`
}

func TestEnvoyPassesOnTokensThatNeedAnotherServer(t *testing.T) {
	t.Parallel()
	reviews := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review authenticationv1.TokenReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		review.Status = authenticationv1.TokenReviewStatus{Authenticated: review.Spec.Token == "good", User: authenticationv1.UserInfo{Username: "rita"}}
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(reviews.Close)
	eachBootstrap(t, func(t *testing.T, s shipped) {
		issuer := testkit.StartIssuer(t)
		g := s.start(t, startIdentityEcho(t), "--authorization-mode=AlwaysAllow", "--issuer-keys-refresh-interval=1s",
			"--authentication-config="+testkit.File(t, "authn.yaml", testkit.AuthenticationConfig(issuer.Entry(testkit.PlainMapping))),
			"--authentication-token-webhook-config-file="+kubeconfigOf(t, reviews))
		next := testkit.NewSigningKey("next", "ES256")
		first, second := testkit.Bearer(issuer.Token(testkit.Claims{"groups": "dev"})), testkit.Bearer(next.Sign(testkit.NewClaims(issuer.URL, nil)))
		// The second time, the answer is cached.
		for range 2 {
			g.expectCaller("alice in dev,system:authenticated", "GET /", first)
			g.expectCaller("401", "GET /", second)
			g.expectCaller("rita in system:authenticated", "GET /", testkit.Bearer("good"))
			g.expectCaller("401", "GET /", testkit.Bearer("bad"))
		}
		issuer.Publish(next)
		g.awaitStatus(http.StatusOK, "GET /", second)
		g.expectCaller("401", "GET /", first)
	}, sidecar(), module())
}

// verifyingTokens puts jwt_authn before the check, as docs/tokens.md and docs/module.md say.
func (s shipped) verifyingTokens(issuer string, key testkit.SigningKey) shipped {
	if s.isModule() {
		s = s.below("http_filters:", moduleSnippet("- name: claims"))
	} else {
		s = s.inFilter("metadata_context_namespaces: [envoy.filters.http.jwt_authn]")
	}
	return s.below("http_filters:", fmt.Sprintf(`- name: envoy.filters.http.jwt_authn
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
    providers:
      login: {issuer: %q, local_jwks: {inline_string: %q}, payload_in_metadata: claims}
    rules:
    - {match: {prefix: /}, requires: {requires_any: {requirements: [{provider_name: login}, {allow_missing_or_failed: {}}]}}}`, issuer, testkit.JWKS(key)))
}

func TestEnvoyPassesOnClaimsThatItVerified(t *testing.T) {
	t.Parallel()
	eachBootstrap(t, func(t *testing.T, s shipped) {
		issuer := testkit.StartIssuer(t)
		// We hold no key, so whoever is let in was verified by Envoy.
		g := s.verifyingTokens(issuer.URL, issuer.Key).start(t, startIdentityEcho(t),
			"--jwt-authn-metadata-key=claims", "--issuer-key-file="+issuer.URL+"="+testkit.File(t, "keys.json", testkit.JWKS()),
			"--authentication-config="+testkit.File(t, "authn.yaml", testkit.AuthenticationConfig(issuer.Entry(testkit.PlainMapping))),
			"--policy="+testkit.File(t, "rbac.yaml", testkit.Bind("alice", "view", "")))
		for _, c := range []struct{ want, token string }{
			{"alice in dev,ops,system:authenticated", issuer.Token(testkit.Claims{"groups": []string{"dev", "ops"}})},
			{"403", issuer.Token(testkit.Claims{"sub": "bob"})},
			{"401", issuer.Token(testkit.Claims{"aud": "another"})},
			{"401", issuer.Token(testkit.Claims{"exp": nil})},
			{"401", issuer.Token(testkit.Claims{"exp": 1})},
			{"401", issuer.Token(testkit.Claims{"groups": []string{"system:masters"}})},
			{"401", testkit.NewSigningKey("first", "RS256").Sign(testkit.NewClaims(issuer.URL, nil))},
		} {
			g.expectCaller(c.want, "GET /api/v1/pods", testkit.Bearer(c.token))
		}
		g.expectCaller("403", "GET /api/v1/pods")
	}, sidecar(), module())
}

func TestEnvoyCarriesTheLargestIdentity(t *testing.T) {
	t.Parallel()
	eachBootstrap(t, func(t *testing.T, s shipped) { carryTheLargestIdentity(t, s.start) }, sidecar(), edge(), httpService(), module())
}
