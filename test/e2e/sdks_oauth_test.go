//go:build e2e

package e2e_test

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestSDKsForJWTsVerifyOurTokenByTheKeysAddressAlone(t *testing.T) {
	t.Parallel()
	edwards := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testkit.Must(x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, 32))))})
	stranger := startSigning(t, sidecar().start, testkit.NewSigningKey("", "ES256").PrivatePEM()).send("GET /orders", "", asAnn).body
	for _, key := range []string{testkit.NewSigningKey("", "ES256").PrivatePEM(), testkit.NewSigningKey("", "RS256").PrivatePEM(), string(edwards)} {
		g := startSigning(t, sidecar().start, key, "--admin-addr=127.0.0.1:0")
		args := []string{
			"http://" + g.authz.Address("--admin-addr") + "/.well-known/jwks.json", gatewayName, "orders",
			g.send("GET /orders", "", asAnn).body, g.send("GET /other", "", asAnn).body, stranger,
		}
		for _, verifier := range []string{"PYTHONPATH=LIBRARIES/mcp2 python SOURCES/verify.py", "node SOURCES/verify.mts"} {
			if output, err := exec.CommandContext(t.Context(), "env", withSDKs(t, verifier, args...)...).CombinedOutput(); string(output) != "ann\nrefused\nrefused\n" {
				t.Errorf("%s: %v\n%s", verifier, err, output)
			}
		}
	}
}

// oauthIssuer is npm's oidc-provider.
type oauthIssuer struct {
	url    string
	ca     *testkit.Certificate
	client http.Client
}

func startOAuthIssuer(t *testing.T) *oauthIssuer {
	address, ca := testkit.FreeAddress(), testkit.NewCA()
	_, port, _ := net.SplitHostPort(address)
	i := &oauthIssuer{"https://" + address, ca, http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}}}}
	certificate := ca.Server()
	testkit.StartDaemon(t, "env", withSDKs(t, "node SOURCES/issuer.mts", port, testkit.File(t, "tls.crt", certificate.PEM), testkit.File(t, "tls.key", certificate.KeyPEM))...).
		WaitUntil("gives tokens", func() bool { return i.token("urn:opaque", "pull") != "" })
	return i
}

func (i *oauthIssuer) post(path string, form url.Values) (token string) {
	response, err := i.client.PostForm(strings.Replace(i.url, "//", "//builder:builder-secret@", 1)+path, form)
	if err != nil {
		return ""
	}
	defer response.Body.Close() //nolint:errcheck // It was only read.
	var answer struct {
		Token string `json:"access_token"`
	}
	_ = json.NewDecoder(response.Body).Decode(&answer) // A revocation has no answer.
	return answer.Token
}

func (i *oauthIssuer) token(resource, scope string) string {
	return i.post("/token", url.Values{"grant_type": {"client_credentials"}, "resource": {resource}, "scope": {scope}})
}

func TestSDKsIssuersTokensAreHeldToTheirScopes(t *testing.T) {
	t.Parallel()
	issuer := startOAuthIssuer(t)
	backend, _ := startEcho(t)
	config := testkit.AuthenticationConfig(fmt.Sprintf(`- {issuer: {url: %q, audiences: ["urn:opaque", "urn:jwt"], audienceMatchPolicy: MatchAny, certificateAuthority: %q},
  claimMappings: {username: {claim: client_id, prefix: ""}}}`, issuer.url, issuer.ca.PEM))
	flags := []string{
		"--authentication-config=" + testkit.File(t, "authn.yaml", config), "--token-introspection=" + issuer.url + "=" + testkit.File(t, "client", "gateway:a+b/c%d:e\n"),
		"--policy=" + testkit.File(t, "rbac.yaml", testkit.ClusterRole("all", `{apiGroups: [""], resources: [images], verbs: ["*"]}`)+testkit.Bind("builder", "all", "")),
		"--routes=" + testkit.File(t, "routes.yaml", `{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [
  {name: pull, match: {methods: [GET]}, require: [{resource: images}], scopes: [pull]}, {name: push, match: {methods: [PUT]}, require: [{resource: images}], scopes: [push]}]}`),
	}
	revoked := issuer.token("urn:opaque", "pull")
	issuer.post("/token/revocation", url.Values{"token": {revoked}})
	eachBootstrap(t, func(t *testing.T, s shipped) {
		g := s.start(t, backend, flags...)
		for resource, dots := range map[string]int{"urn:opaque": 0, "urn:jwt": 2} {
			puller, pusher := issuer.token(resource, "pull"), issuer.token(resource, "pull push")
			if puller == "" || strings.Count(puller, ".") != dots {
				t.Fatalf("the issuer gave %q for %s", puller, resource)
			}
			g.awaitStatus(http.StatusOK, "GET /a", testkit.Bearer(puller))
			g.awaitStatus(http.StatusOK, "PUT /a", testkit.Bearer(pusher))
			if reply := g.send("PUT /a", "", testkit.Bearer(puller)); reply.status != http.StatusForbidden || !strings.Contains(reply.header.Get("WWW-Authenticate"), `"insufficient_scope", scope="push"`) {
				t.Errorf("%s: a token that may pull got %v", resource, reply)
			}
		}
		for _, token := range []string{revoked, issuer.token("urn:other", "pull"), issuer.token("urn:other:jwt", "pull"), "unknown"} {
			if reply := g.send("GET /a", "", testkit.Bearer(token)); reply.status != http.StatusUnauthorized || !strings.Contains(reply.header.Get("WWW-Authenticate"), "invalid_token") {
				t.Errorf("%s got %v", token, reply)
			}
		}
	}, sidecar(), module())
}
