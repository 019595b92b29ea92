//go:build e2e

package e2e_test

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
)

// idTokenLifetime is shorter than the access token's, by which Envoy times a session.
const idTokenLifetime = 10 * time.Minute

// startSignIn serves the two endpoints of the authorization code flow, with PKCE. It signs in whoever asks, as alice.
func startSignIn(t *testing.T, issuer *testkit.Issuer) (address string) {
	var challenges sync.Map
	mux := http.NewServeMux()
	mux.HandleFunc("GET /authorize", func(w http.ResponseWriter, r *http.Request) {
		challenges.Store(r.FormValue("code_challenge"), true)
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {"a-code"}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
	})
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		proof := sha256.Sum256([]byte(r.FormValue("code_verifier")))
		_, asked := challenges.LoadAndDelete(base64.RawURLEncoding.EncodeToString(proof[:]))
		if granted := asked && r.FormValue("code") == "a-code" || r.FormValue("refresh_token") == "opaque-refresh"; !granted ||
			r.FormValue("client_id") != testkit.Audience || r.FormValue("client_secret") != "the-client-secret" {
			http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
			return
		}
		_, _ = fmt.Fprintf(w, `{"token_type": "Bearer", "expires_in": 3600, "access_token": "opaque-access", "refresh_token": "opaque-refresh", "id_token": %q}`,
			issuer.Token(testkit.Claims{"exp": time.Now().Add(idTokenLifetime).Unix()}))
	})
	server := httptest.NewUnstartedServer(mux)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{issuer.CA.Server().TLS()}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// browser is browser.yaml, with an issuer at signIn that has a certificate from ca.
func browser(t *testing.T, ca *testkit.Certificate, signIn string) shipped {
	secrets := t.TempDir()
	testkit.Write(t, filepath.Join(secrets, "client-secret"), "the-client-secret")
	testkit.Write(t, filepath.Join(secrets, "cookie-secret"), strings.Repeat("0123456789abcdef", 4))
	return shipped{file: "browser.yaml", ca: ca}.with("/etc/envoy/oauth2", secrets, envoy.Socket("login.example.com:443"), envoy.Socket(signIn),
		"sni: login.example.com", "sni: localhost", "/etc/ssl/certs/ca-certificates.crt", testkit.File(t, "ca.crt", ca.PEM))
}

func TestEnvoySignsABrowserIn(t *testing.T) {
	t.Parallel()
	issuer := testkit.StartIssuer(t)
	signIn := startSignIn(t, issuer)
	s := browser(t, issuer.CA, signIn).
		below("use_refresh_token: true", `allow_failed_matcher: [{name: ":path", string_match: {prefix: /static/}}]`)
	routes := testkit.File(t, "routes.yaml", `apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- {name: static, match: {path: "/static/{file...}"}, public: true}
- {name: pods, match: {path: "/api/v1/namespaces/{namespace}/pods"}, require: [{resource: pods, namespace: "{namespace}"}]}
`)
	g := s.start(t, startCredentialEcho(t), "--token-cookies=__Host-id-token", "--routes="+routes,
		"--authentication-config="+testkit.File(t, "authn.yaml", testkit.AuthenticationConfig(issuer.Entry(testkit.PlainMapping))),
		"--policy="+testkit.File(t, "rbac.yaml", testkit.Bind("alice", "edit", "dev")))

	// The browser finds the bootstrap's two sites on loopback.
	sites := map[string]string{"app.example.com:443": g.address, "login.example.com:443": signIn}
	transport := &http.Transport{TLSClientConfig: g.tls.Clone(), ForceAttemptHTTP2: true, DialContext: func(ctx context.Context, network, site string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, sites[site])
	}}
	defer transport.CloseIdleConnections()
	browser := &http.Client{Transport: transport, Jar: testkit.Must(cookiejar.New(nil)), Timeout: testkit.Patience}
	const app, pods = "https://app.example.com", "/api/v1/namespaces/dev/pods"
	user := "system:anonymous"
	expect := func(want int, method, path string, headers ...string) string {
		t.Helper()
		request := testkit.Must(http.NewRequest(method, app+path, nil))
		for _, line := range headers {
			name, value, _ := strings.Cut(line, ": ")
			request.Header.Add(name, value)
		}
		response, err := browser.Do(request)
		testkit.Check(t, err)
		defer response.Body.Close() //nolint:errcheck // It has been read.
		body := cmp.Or(response.Header.Get("X-Echo"), string(testkit.Must(io.ReadAll(response.Body))))
		if response.StatusCode != want || want == http.StatusOK && !strings.HasPrefix(body, user) {
			t.Fatalf("%s %s %q: got %d %s, want %d", method, path, headers, response.StatusCode, body, want)
		}
		return body
	}
	const fetch, navigate = "Sec-Fetch-Mode: cors", "Sec-Fetch-Mode: navigate"

	expect(200, http.MethodGet, "/static/logo.png", navigate)
	expect(401, http.MethodGet, pods, fetch)
	expect(401, http.MethodGet, pods) // As curl and git ask.
	user = "alice"
	expect(200, http.MethodGet, pods, testkit.Bearer(issuer.Token(nil)))
	expect(401, http.MethodGet, pods, testkit.Bearer("unknown"))

	var tokenCookie http.Cookie
	browser.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		for _, cookie := range next.Response.Cookies() {
			if cookie.Name == "__Host-id-token" {
				tokenCookie = *cookie
			}
		}
		if len(earlier) > 3 {
			return errors.New("the sign-in goes round in circles")
		}
		return nil
	}
	browser.Jar.SetCookies(testkit.Must(url.Parse(app)), []*http.Cookie{{Name: "theme", Value: "dark"}})
	expectNoToken := func(got string) {
		t.Helper()
		if !strings.Contains(got, "theme=dark") || strings.Contains(got, "opaque") || strings.Contains(got, "eyJ") || strings.Contains(strings.ToLower(got), "token=") {
			t.Errorf("the application must get its own cookie and no token, but got %s", got)
		}
	}
	expectNoToken(expect(200, http.MethodGet, pods+"?limit=1", navigate))
	if !strings.HasPrefix(tokenCookie.Value, "gcm.") {
		t.Errorf("the token's cookie is not encrypted in GCM mode: %.20s", tokenCookie.Value)
	}
	// A script goes on once the ID token's cookie has expired, though it is not sent to the sign-in page.
	browser.Jar.SetCookies(testkit.Must(url.Parse(app)), []*http.Cookie{{Name: tokenCookie.Name, Path: "/", MaxAge: -1}})
	expectNoToken(expect(200, http.MethodGet, pods, fetch))
	expectNoToken(expect(200, http.MethodGet, pods, fetch))
	expectNoToken(expect(200, http.MethodGet, "/static/logo.png", navigate))
	// Go's jar does not enforce what browsers ask of a __Host- cookie. One that outlived its token would leave the user with 401.
	if c := tokenCookie; !c.Secure || !c.HttpOnly || c.Path != "/" || c.Domain != "" || c.SameSite != http.SameSiteLaxMode ||
		c.MaxAge <= 0 || c.MaxAge > int(idTokenLifetime.Seconds()) {
		t.Errorf("the token's cookie is %s", &c)
	}
	expect(200, http.MethodGet, "/static/logo.png", navigate)
	expect(403, http.MethodGet, "/api/v1/namespaces/prod/pods", fetch)
	expect(200, http.MethodPost, pods, fetch, "Sec-Fetch-Site: same-origin")
	expect(403, http.MethodPost, pods, navigate, "Sec-Fetch-Site: same-site")
	expect(403, http.MethodPost, pods, "Origin: https://other.example.com")

	var cookies []string
	for _, cookie := range browser.Jar.Cookies(testkit.Must(url.Parse(app))) {
		cookies = append(cookies, cookie.String())
	}
	for origin, want := range map[string]string{app: "alice", "https://other.example.com": "403"} {
		handshake := head("GET "+pods, "Connection: Upgrade", "Upgrade: websocket", "Origin: "+origin, "Cookie: "+strings.Join(cookies, "; "))
		if got := g.echoed(strings.Replace(handshake, "shop.example.com", "app.example.com", 1)); !strings.HasPrefix(got, want) {
			t.Errorf("a WebSocket from %s got %s, want %s", origin, got, want)
		}
	}

	browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	expect(302, http.MethodGet, "/oauth2/signout", navigate)
	expect(401, http.MethodGet, pods, fetch)
}
