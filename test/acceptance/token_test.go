package acceptance_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/types/known/structpb"
	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const signedInAlice = "alice system:authenticated"

func issuersFlag(t testing.TB, issuers ...*testkit.Issuer) string {
	var entries []string
	for _, issuer := range issuers {
		entries = append(entries, issuer.Entry(testkit.PlainMapping))
	}
	return "--authentication-config=" + testkit.File(t, "authentication.yaml", testkit.AuthenticationConfig(entries...))
}

func tokenCase(name, token, want string) identityCase {
	return identityCase{name: name, headers: []string{testkit.Bearer(token)}, want: want}
}

// startTokenReviews knows tokens that start with "good", and quotes the others in its error.
func startTokenReviews(t *testing.T) (flag string, server *httptest.Server, calls *atomic.Int64) {
	calls = new(atomic.Int64)
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		var review authenticationv1.TokenReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.APIVersion != "authentication.k8s.io/v1beta1" {
			t.Errorf("got a review of %q: %v", review.APIVersion, err)
		}
		review.Status.Error = "no such token as " + review.Spec.Token
		if strings.HasPrefix(review.Spec.Token, "good") {
			review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, User: authenticationv1.UserInfo{Username: "system:reviewed"}}
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	kubeconfig := testkit.File(t, "kubeconfig", fmt.Sprintf("clusters: [{cluster: {server: %q}}]", server.URL))
	return "--authentication-token-webhook-config-file=" + kubeconfig, server, calls
}

func TestTokenSourcesInOrder(t *testing.T) {
	t.Parallel()
	plain, trusted, filed := testkit.StartIssuer(t), testkit.StartIssuer(t), testkit.StartIssuer(t)
	cluster := testkit.NewSigningKey("c", "ES256")
	account := func(changes testkit.Claims) string {
		changes["kubernetes.io"] = testkit.Claims{"namespace": "n", "serviceaccount": testkit.Claims{"name": "a"}}
		return cluster.Sign(testkit.NewClaims("cluster", changes))
	}
	reviewFlag, reviews, calls := startTokenReviews(t)
	server := testkit.Start(t, "--authorization-mode=AlwaysAllow", issuersFlag(t, plain, trusted, filed), "--system-issuers="+trusted.URL,
		"--issuer-key-file="+filed.URL+"="+testkit.File(t, "keys.json", testkit.JWKS(filed.Key)),
		"--token-auth-file="+testkit.File(t, "tokens.csv", "good-static,bob,1"), reviewFlag)
	masters := testkit.Claims{"groups": "system:masters"}
	checkIdentities(t, server, []identityCase{
		tokenCase("static", "good-static", "bob system:authenticated"),
		tokenCase("JWT", plain.Token(testkit.Claims{"groups": []string{"dev"}}), "alice dev,system:authenticated"),
		tokenCase("keys in a file", filed.Token(nil), signedInAlice),
		tokenCase("a system issuer", trusted.Token(masters), "alice system:masters,system:authenticated"),
		tokenCase("another issuer", plain.Token(masters), "401"),
		tokenCase("one issuer's key under another's name", plain.Key.Sign(testkit.NewClaims(trusted.URL, nil)), "401"),
		tokenCase("a wrong audience", plain.Token(testkit.Claims{"aud": "other"}), "401"),
		{name: "no token", want: anonymous},
	})
	if calls.Load() != 0 || filed.Fetches.Load() != 0 {
		t.Errorf("%d tokens were sent for review, and keys of a file fetched %d times", calls.Load(), filed.Fetches.Load())
	}
	reviewed := tokenCase("reviewed", "good", "system:reviewed system:authenticated")
	checkIdentities(t, server, []identityCase{reviewed, tokenCase("refused", "bad", "401")})
	if got := server.Send(testkit.Request("GET", "/", testkit.Bearer("bad"))).Headers["www-authenticate"]; got != "Bearer" || calls.Load() != 2 {
		t.Errorf("WWW-Authenticate is %q, after %d reviews of two tokens", got, calls.Load())
	}
	reviews.Close()
	server.Signal(syscall.SIGHUP)
	testkit.Eventually(t, "it reloads", func() bool { return strings.Count(server.Stderr.String(), "policy loaded") > 1 })
	checkIdentities(t, server, []identityCase{reviewed, tokenCase("nobody to ask", "good-too", "503")})

	checkIdentities(t, testkit.Start(t, "--authorization-mode=AlwaysAllow", "--service-account-issuer=cluster", "--api-audiences=cluster",
		"--service-account-key-file="+testkit.File(t, "sa.pub", cluster.PEM())), []identityCase{
		tokenCase("a ServiceAccount", account(testkit.Claims{"aud": "cluster"}), "system:serviceaccount:n:a system:serviceaccounts,system:serviceaccounts:n,system:authenticated"),
		tokenCase("for another audience", account(testkit.Claims{}), "401"),
	})
}

func TestKeysFollowRotationAndWithdrawal(t *testing.T) {
	t.Parallel()
	issuer, next := testkit.StartIssuer(t), testkit.NewSigningKey("next", "ES256")
	old, rotated := testkit.Bearer(issuer.Token(nil)), testkit.Bearer(next.Sign(testkit.NewClaims(issuer.URL, nil)))
	keyFile := testkit.File(t, "keys.pem", issuer.Key.PEM())
	start := func(flag string) *testkit.Server {
		server := testkit.Start(t, "--authorization-mode=AlwaysAllow", issuersFlag(t, issuer), flag)
		if got := server.Status("GET", "/", old); got != 200 {
			t.Fatalf("%s: the first request got %d", flag, got)
		}
		return server
	}
	rarely, often, filed := start("--issuer-keys-refresh-interval=30m"), start("--issuer-keys-refresh-interval=1s"), start("--issuer-key-file="+issuer.URL+"="+keyFile)
	issuer.Publish(next)
	testkit.Write(t, keyFile, next.PEM())
	if got := rarely.Status("GET", "/", rotated); got != 200 {
		t.Errorf("the first token with a new key got %d", got)
	}
	for _, server := range []*testkit.Server{rarely, often, filed} {
		waitForStatus(t, server, 401, old)
		waitForStatus(t, server, 200, rotated)
	}
}

func TestAnIssuersOutageIsBoundedAndItsOwn(t *testing.T) {
	t.Parallel()
	failing, late, steady := testkit.StartIssuer(t), testkit.StartIssuer(t), testkit.StartIssuer(t)
	routes := testkit.File(t, "routes.yaml", `apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- {name: health, match: {path: /healthz}, public: true}
- {name: rest, match: {path: "/{rest...}"}, kubernetes: {}}
`)
	late.Down.Store(true)
	flags := []string{"--authorization-mode=AlwaysAllow", "--routes=" + routes, issuersFlag(t, failing, late, steady), "--issuer-keys-refresh-interval=1s"}
	patient, strict := testkit.Start(t, flags...), testkit.Start(t, append(flags, "--issuer-keys-max-age=3s")...)
	expect := func(server *testkit.Server, target, token string, want int) {
		t.Helper()
		if answer := server.Send(testkit.Request("GET", target, testkit.Bearer(token))); answer.Status != want {
			t.Errorf("%s: got %+v, want %d", target, server.Logged(answer), want)
		}
	}
	for _, server := range []*testkit.Server{patient, strict} {
		expect(server, pods, failing.Token(nil), 200)
		expect(server, pods, late.Token(nil), 503)
		expect(server, "/healthz", late.Token(nil), 200)
	}

	failing.Down.Store(true)
	waitForStatus(t, strict, 503, testkit.Bearer(failing.Token(nil)))
	expect(patient, pods, failing.Token(testkit.Claims{"sub": "newcomer"}), 200)
	waitForStatus(t, strict, 200, testkit.Bearer(steady.Token(nil)))

	failing.Down.Store(false)
	late.Down.Store(false)
	waitForStatus(t, strict, 200, testkit.Bearer(failing.Token(nil)))
	waitForStatus(t, patient, 200, testkit.Bearer(late.Token(nil)))
}

func TestTokensReachNoLogRefusalOrBackend(t *testing.T) {
	t.Parallel()
	const marker = "MARKER"
	issuer, down := testkit.StartIssuer(t), testkit.StartIssuer(t)
	down.Down.Store(true)
	reviewFlag, _, _ := startTokenReviews(t)
	server := testkit.Start(t, "--policy", testkit.File(t, "policy.yaml", testkit.Bind("alice", "view", "")),
		"--log-level=debug", issuersFlag(t, issuer, down), reviewFlag)
	tokens := map[string]int{
		issuer.Token(nil): 200, issuer.Token(testkit.Claims{"sub": "bob"}): 403, issuer.Token(testkit.Claims{"aud": marker}): 401,
		issuer.Token(nil) + marker: 401, marker + issuer.Token(nil): 401, down.Token(nil): 503, marker: 401, "good" + marker: 403,
	}
	var told string
	for token, want := range tokens {
		answer := server.Send(testkit.Request("GET", pods+"?access_token="+token, testkit.Bearer(token), "cookie: session="+token))
		if answer.Status != want || want == 200 && !slices.Contains(answer.Removed, "authorization") {
			t.Errorf("%s: got %d and the removal of %v, want %d", token, answer.Status, answer.Removed, want)
		}
		server.Logged(answer)
		told += answer.String()
	}
	server.Stop()
	told += server.Stdout.String() + server.Stderr.String()
	for token := range tokens {
		for _, secret := range append(strings.Split(token, "."), marker) {
			if strings.Contains(told, secret) {
				t.Fatalf("%s is in:\n%s", secret, told)
			}
		}
	}
}

func TestClaimsFromEnvoyAreOptIn(t *testing.T) {
	t.Parallel()
	issuer := testkit.StartIssuer(t)
	// Envoy has the keys, and we need none.
	issuer.Down.Store(true)
	flags := []string{"--authorization-mode=AlwaysAllow", issuersFlag(t, issuer)}
	off, on := testkit.Start(t, flags...), testkit.Start(t, append(flags, "--jwt-authn-metadata-key=claims")...)
	expect := func(server *testkit.Server, changes testkit.Claims, want string, headers ...string) {
		t.Helper()
		request := testkit.Request("GET", "/", headers...)
		request.Attributes.MetadataContext = &corev3.Metadata{FilterMetadata: map[string]*structpb.Struct{
			"envoy.filters.http.jwt_authn": testkit.Must(structpb.NewStruct(map[string]any{"claims": map[string]any(testkit.NewClaims(issuer.URL, changes))})),
		}}
		answer := server.Send(request)
		if got := fmt.Sprint(answer.Status, " ", answer.Headers["x-remote-user"]); got != want {
			t.Errorf("%v with %v: got %q, want %q", changes, headers, got, want)
		}
	}
	expect(off, nil, "200 system:anonymous")
	expect(on, nil, "200 alice")
	expect(on, testkit.Claims{"aud": "other"}, "401 ")
	expect(on, nil, "401 ", testkit.Bearer("bad"))
}

func TestAnonymousSectionAndAnEmptyListOfIssuers(t *testing.T) {
	t.Parallel()
	path := testkit.File(t, "config.yaml", testkit.AuthenticationConfig()+"anonymous: {enabled: true, conditions: [{path: /livez}]}")
	server := testkit.Start(t, "--authorization-mode=AlwaysAllow", "--authentication-config="+path)
	for target, want := range map[string]int{"/livez": 200, "/livez?verbose": 200, "/%6civez": 200, "/livez/": 401, "/livez/etcd": 401, pods: 401} {
		if got := server.Status("GET", target); got != want {
			t.Errorf("%s: got %d, want %d", target, got, want)
		}
	}
	if got := server.Status("GET", "/livez", testkit.Bearer("x")); got != 401 {
		t.Errorf("a token got %d", got)
	}
	testkit.Write(t, path, testkit.AuthenticationConfig()+"anonymous: {}")
	testkit.Eventually(t, "nobody is let in", func() bool { return server.Status("GET", "/livez") == 401 })
}

func TestTokenSettingsThatCannotWork(t *testing.T) {
	t.Parallel()
	issuer := testkit.StartIssuer(t)
	config := "--authentication-config=" + testkit.File(t, "config.yaml", testkit.AuthenticationConfig(issuer.Entry(testkit.PlainMapping))+"anonymous: {}")
	keys := "--service-account-key-file=" + testkit.File(t, "sa.pub", issuer.Key.PEM())
	for want, flags := range map[string][]string{
		"config.yaml:5:12: anonymous replaces --anonymous-auth": {config, "--anonymous-auth"},
		"is also a --service-account-issuer":                    {config, keys, "--api-audiences=shop", "--service-account-issuer=" + issuer.URL},
		"--system-issuers: there is no issuer":                  {config, "--strict", "--system-issuers=" + issuer.URL + "/"},
		"expected ISSUER=FILE":                                  {config, "--issuer-key-file=keys.json"},
		"less than --issuer-keys-max-age":                       {config, "--issuer-keys-max-age=1s"},
		"--api-audiences needs":                                 {config, "--api-audiences=shop"},
		"--service-account-issuer needs --api-audiences":        {keys, "--service-account-issuer=cluster"},
		"--jwt-authn-metadata-key needs":                        {"--jwt-authn-metadata-key=claims"},
		"keys need --service-account-issuer":                    {keys},
		"give only one of":                                      {keys, "--service-account-in-cluster"},
		"starts with https://":                                  {"--service-account-issuer=cluster"},
	} {
		if _, stderr, code := testkit.Run(t, append([]string{"serve", "--grpc-addr=", "--admin-addr="}, flags...)...); code != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%v: got %d and %s, want 2 and %s", flags, code, stderr, want)
		}
	}
	if got := issuer.Fetches.Load(); got != 0 {
		t.Errorf("servers that never started fetched keys %d times", got)
	}
}
