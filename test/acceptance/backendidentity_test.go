package acceptance_test

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	gatewayName   = "https://gateway.example.com"
	backendRoutes = `apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- name: orders
  match: {path: "/{tenant}/orders"}
  require: [{resource: orders, namespace: "{tenant}"}]
  setHeaders: {x-name: "{user.name}", x-uid: "{user.uid}", x-mail: "{user.extra.example.com/mail}", x-account: "{tenant}/{user.name}"}
- {name: named, match: {path: /named}, require: [{resource: orders, namespace: a}], audience: "urn:orders"}
- {name: trial, match: {path: /trial}, require: [{resource: secrets}], dryRun: true}
- {name: open, match: {path: /open}, public: true, setHeaders: {x-name: "{user.name}"}}
`
	mailMapping = `claimMappings: {username: {claim: sub, prefix: ""}, groups: {claim: groups, prefix: ""}, uid: {expression: "claims.?oid.orValue('') + claims.?oid.orValue('')"},
  extra: [{key: example.com/mail, valueExpression: "claims.?mail.orValue('')"}]}`
)

// signingServer has a key file, and alice may use the orders of the tenant a.
type signingServer struct {
	*testkit.Server
	t       *testing.T
	issuer  *testkit.Issuer
	keyFile string
}

func startSigning(t *testing.T, keys string, flags ...string) signingServer {
	s := signingServer{t: t, issuer: testkit.StartIssuer(t), keyFile: testkit.File(t, "keys.pem", keys)}
	policy := testkit.ClusterRole("clerk", `{apiGroups: [""], resources: [orders], verbs: ["*"]}`) + testkit.Bind("alice", "clerk", "a") +
		testkit.ClusterRole("support", `{apiGroups: [""], resources: [users], verbs: [impersonate]}`) + testkit.Bind("support", "support", "")
	s.Server = testkit.Start(t, append(flags, "--identity-token-key="+s.keyFile, "--identity-token-issuer="+gatewayName, "--admin-addr=127.0.0.1:0",
		"--client-address-header=x-address", "--policy="+testkit.File(t, "rbac.yaml", policy), "--routes="+testkit.File(t, "routes.yaml", backendRoutes),
		"--authentication-config="+testkit.File(t, "authn.yaml", testkit.AuthenticationConfig(s.issuer.Entry(mailMapping))))...)
	s.AdminAddress = s.Address("--admin-addr")
	return s
}

func (s signingServer) get(path string, claims testkit.Claims, headers ...string) testkit.Answer {
	return s.Send(testkit.Request("GET", path, append(headers, testkit.Bearer(s.issuer.Token(claims)))...))
}

func (s signingServer) publicKeys() (keys jose.JSONWebKeySet) {
	response := testkit.Must(http.Get("http://" + s.AdminAddress + "/.well-known/jwks.json")) //nolint:bodyclose // The next line does.
	defer response.Body.Close()                                                               //nolint:errcheck // It was only read.
	testkit.Check(s.t, json.NewDecoder(response.Body).Decode(&keys))
	if slices.ContainsFunc(keys.Keys, func(key jose.JSONWebKey) bool { return !key.IsPublic() }) {
		s.t.Fatal("a private key is published")
	}
	return keys
}

func claimsIn(answer testkit.Answer, keys jose.JSONWebKeySet) (claims testkit.Claims, _ error) {
	token, err := jwt.ParseSigned(answer.Headers["x-remote-identity"], []jose.SignatureAlgorithm{jose.ES256, jose.RS256})
	if err != nil {
		return nil, err
	}
	return claims, token.Claims(keys, &claims)
}

func newPrivateKey() string { return testkit.NewSigningKey("", "ES256").PrivatePEM() }

func TestTheBackendGetsASignedIdentity(t *testing.T) {
	t.Parallel()
	s, soon := startSigning(t, "\ufeff"+strings.ReplaceAll(newPrivateKey(), "\n", "\r\n")), time.Now().Unix()+100
	for _, c := range []struct {
		path    string
		claims  testkit.Claims
		headers []string
		want    string
	}{
		{"/a/orders", testkit.Claims{"oid": "7", "mail": "a@example.com", "groups": []string{"dev"}, "scp": []string{"a", "b c"}}, []string{"x-address: 10.1.2.3"},
			`{"aud":"api.example.com","clientAddress":"10.1.2.3","extra":{"example.com/mail":["a@example.com"]},"groups":["dev","system:authenticated"],"scope":"a","sub":"alice","uid":"77"}`},
		{"/named", testkit.Claims{"exp": soon}, nil, `{"aud":"urn:orders","groups":["system:authenticated"],"sub":"alice"}`},
		{"/named", testkit.Claims{"exp": soon, "sub": "support", "scope": "a"}, []string{"impersonate-user: alice"},
			`{"act":{"sub":"support"},"aud":"urn:orders","groups":["system:authenticated"],"scope":"a","sub":"alice"}`},
		{"/open", testkit.Claims{"sub": "bob"}, nil, `{"aud":"api.example.com","groups":["system:authenticated"],"sub":"bob"}`},
	} {
		claims, err := claimsIn(s.get(c.path, c.claims, append(c.headers, "x-remote-identity: forged")...), s.publicKeys())
		testkit.Check(t, err)
		wantEnd := claims["iat"].(float64) + 300
		if c.claims["exp"] != nil {
			wantEnd = float64(soon)
		}
		if claims["exp"] != wantEnd || claims["iss"] != gatewayName {
			t.Errorf("%s: got %v", c.path, claims)
		}
		for _, name := range []string{"iss", "iat", "exp"} {
			delete(claims, name)
		}
		if got := string(testkit.Must(json.Marshal(claims))); got != c.want {
			t.Errorf("%s: got %s, want %s", c.path, got, c.want)
		}
	}
	for what, answer := range map[string]testkit.Answer{"a dry run": s.get("/trial", nil), "an anonymous caller": s.Send(testkit.Request("GET", "/open"))} {
		if answer.Status != http.StatusOK || answer.Headers["x-remote-identity"] != "" || !slices.Contains(answer.Removed, "x-remote-identity") {
			t.Errorf("%s: got %+v", what, answer)
		}
	}
	tooLong := s.get("/named", testkit.Claims{"oid": strings.Repeat("7", 20<<10)})
	if line := s.Logged(tooLong); tooLong.Status != http.StatusServiceUnavailable || line.Allowed || !strings.Contains(line.Reason, "could not be signed") || line.Error == "" {
		t.Errorf("got %d, and the log has %.300v", tooLong.Status, line.Reason)
	}
	if strings.Contains(s.Stdout.String()+s.Stderr.String(), "eyJ") {
		t.Error("a token is in a log")
	}
}

func TestAUsersValuesStayTextInAHeader(t *testing.T) {
	t.Parallel()
	s := startSigning(t, newPrivateKey())
	answer := s.get("/a/orders", testkit.Claims{"mail": []string{"a\r\nx-admin: 1", " é,100%"}}, "x-uid: 0", "x_uid: 0")
	for name, want := range map[string]string{"x-name": "alice", "x-account": "a/alice", "x-mail": "a%0D%0Ax-admin: 1,%20%C3%A9%2C100%25", "x-uid": "", "x_uid": ""} {
		if answer.Headers[name] != want || slices.Contains(answer.Removed, name) != (want == "") {
			t.Errorf("%s: got %q, and %q are removed", name, answer.Headers[name], answer.Removed)
		}
	}
	for what, answer := range map[string]testkit.Answer{"another route": s.get("/named", nil), "an anonymous caller": s.Send(testkit.Request("GET", "/open"))} {
		if answer.Headers["x-name"] != "" || !slices.Contains(answer.Removed, "x-name") {
			t.Errorf("%s: got %+v", what, answer)
		}
	}
	if answer := s.get("/a/orders", testkit.Claims{"mail": strings.Repeat("x", 9000)}); answer.Status != http.StatusUnauthorized {
		t.Errorf("a long value got %d", answer.Status)
	}
}

func TestSigningKeysRotateWithNoFailedRequest(t *testing.T) {
	t.Parallel()
	old, fresh := testkit.NewSigningKey("", "ES256"), testkit.NewSigningKey("", "RS256")
	s := startSigning(t, old.PrivatePEM())
	// The backend's copy of the keys is one step behind, and may come from another replica.
	known := startSigning(t, old.PrivatePEM()).publicKeys()
	reloads := func() float64 {
		sum, _ := s.Scrape().Sum("reloads_total")
		return sum
	}
	for _, step := range []string{old.PrivatePEM() + fresh.PrivatePEM(), "broken", fresh.PrivatePEM() + old.PEM(), fresh.PrivatePEM()} {
		before, inFlight := reloads(), s.get("/named", nil)
		testkit.Write(t, s.keyFile, step)
		testkit.Eventually(t, "the keys are read", func() bool {
			_, err := claimsIn(s.get("/named", nil), known)
			testkit.Check(t, err)
			return reloads() > before
		})
		known = s.publicKeys()
		_, err := claimsIn(inFlight, known)
		testkit.Check(t, err)
	}
	testkit.Eventually(t, "only the new key is left", func() bool { keys := s.publicKeys().Keys; return len(keys) == 1 && keys[0].Algorithm == "RS256" })
}

func TestOurOwnTokenIsNoCredential(t *testing.T) {
	t.Parallel()
	reviews, _, calls := startTokenReviews(t)
	s := startSigning(t, newPrivateKey(), reviews)
	answer := s.Send(testkit.Request("GET", "/open", testkit.Bearer(s.get("/named", nil).Headers["x-remote-identity"])))
	if answer.Status != http.StatusUnauthorized || calls.Load() > 0 || !strings.Contains(s.Logged(answer).Reason, "no credential") {
		t.Errorf("got %d after %d reviews", answer.Status, calls.Load())
	}

	key, name := "--identity-token-key="+s.keyFile, "--identity-token-issuer="+s.issuer.URL
	for want, flags := range map[string][]string{
		"is the --identity-token-issuer":     {key, name, issuersFlag(t, s.issuer)},
		"also a --service-account-issuer":    {key, name, "--service-account-issuer=" + s.issuer.URL, "--api-audiences=a"},
		"need each other":                    {key},
		"must be a URL":                      {key, "--identity-token-issuer=gateway"},
		"must be a private one":              {name, "--identity-token-key=" + testkit.File(t, "a.pem", s.issuer.Key.PEM())},
		"b.pem:3:1: expected an unencrypted": {name, "--identity-token-key=" + testkit.File(t, "b.pem", "\n\n"+strings.Replace(newPrivateKey(), "\nM", "\nN", 1))},
	} {
		if stdout, stderr, code := testkit.Run(t, append(flags, "lint", "--authorization-mode=AlwaysAllow")...); code == 0 || !strings.Contains(stdout+stderr, want) {
			t.Errorf("want %q, got %d: %s%s", want, code, stdout, stderr)
		}
	}
}

func TestDiffShowsANewSigningKey(t *testing.T) {
	t.Parallel()
	old, added := newPrivateKey(), testkit.NewSigningKey("", "ES256").PEM()
	before, after := t.TempDir(), t.TempDir()
	for dir, keys := range map[string]string{before: old, after: old + added} {
		testkit.Write(t, filepath.Join(dir, "rbac.yaml"), testkit.Bind("alice", "view", "a"))
		testkit.Write(t, filepath.Join(dir, "keys.pem"), keys)
	}
	stdout, stderr, _ := testkit.Run(t, "diff", before, after, "--identity-token-key=keys.pem", "--identity-token-issuer="+gatewayName)
	if strings.Count(stdout, "Key of the identity token") != 1 || !strings.Contains(stdout, "added") {
		t.Errorf("got %s%s", stdout, stderr)
	}
}
