package acceptance_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/extauthz/load"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestEveryWayInReadsEveryPlaceOfAToken(t *testing.T) {
	t.Parallel()
	const (
		target    = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
		metadata  = "https://api.example.com/.well-known/oauth-protected-resource"
		challenge = `Basic realm="kube-extauthz", Bearer resource_metadata="` + metadata + `"`
		elsewhere = "origin: https://other.example"
	)
	flags := []string{
		"--authorization-mode=AlwaysAllow", "--anonymous-auth=false", "--resource-metadata-url=" + metadata,
		"--api-keys=" + testkit.File(t, "keys.yaml", testkit.APIKey("secret-1", "ann")+testkit.APIKey("secret-2", "ann", "expires: 2001-01-01T00:00:00Z")),
		"--token-basic-auth", "--token-websocket", "--token-headers=X-API-Key", "--token-cookies=session",
	}
	server := testkit.Start(t, append(flags, "--http-addr=127.0.0.1:0", "--review-addr=127.0.0.1:0")...)
	embedded := testkit.Must(load.Start(t.Context(), load.Config{Flags: flags, Log: io.Discard}))
	defer embedded.Close()
	middleware := httptest.NewServer(embedded.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		left := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key") + r.Header.Get("Cookie") + r.Header.Get("Sec-Websocket-Protocol")
		if left != "" && left != "a=1; b=2" && left != "chat" {
			t.Errorf("the handler got %q", left)
		}
	})))
	defer middleware.Close()

	overHTTP := func(base string) func([]string) (int, string) {
		return func(headers []string) (int, string) {
			response, _ := call(t, http.DefaultClient, http.MethodPost, base+target, "{}", append(headers, "content-type: application/json")...)
			if response.StatusCode == http.StatusCreated {
				return http.StatusOK, ""
			}
			return response.StatusCode, response.Header.Get("WWW-Authenticate")
		}
	}
	ways := map[string]func([]string) (int, string){
		"gRPC": func(headers []string) (int, string) {
			answer := server.Send(testkit.Request(http.MethodPost, target, headers...))
			return answer.Status, answer.Headers["www-authenticate"]
		},
		"HTTP": overHTTP("http://" + server.Address("--http-addr")), "review": overHTTP("http://" + server.Address("--review-addr")),
		"middleware": overHTTP(middleware.URL),
	}
	basic := "authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:secret-1"))
	socket := "sec-websocket-version: 13\nsec-websocket-protocol: chat, " + testkit.Subprotocol("secret-1")
	for lines, want := range map[string]int{
		testkit.Bearer("secret-1") + "\n" + elsewhere: 200,
		basic:                                200,
		socket + "\n" + elsewhere:            200,
		"x-api-key: secret-1\n" + elsewhere:  200,
		"cookie: a=1; session=secret-1; b=2": 200,
		"cookie: session=secret-1\nsec-fetch-site: same-origin": 200,

		basic + "\n" + elsewhere:                              403,
		"cookie: session=secret-1\nsec-fetch-site: same-site": 403,

		"cookie: a=1":         401,
		"x-api-key: secret-2": 401,
		"x-api-key: secret-3\ncookie: session=secret-1":      401,
		"cookie: session=secret-1\ncookie: session=secret-1": 401,
	} {
		for name, send := range ways {
			if status, offered := send(strings.Split(lines, "\n")); status != want || (offered == challenge) != (want == 401) {
				t.Errorf("%s, %q: got %d with %q, want %d", name, lines, status, offered, want)
			}
		}
	}
	server.Stop()
	if logs := server.Stdout.String() + server.Stderr.String(); strings.Contains(logs, "secret-") || !strings.Contains(logs, "expired at 2001-01-01") {
		t.Errorf("the logs hold a token, or do not say that a key has expired:\n%s", logs)
	}
}

func TestAFrontProxysGroupSeparator(t *testing.T) {
	t.Parallel()
	for separator, want := range map[string]string{",": "cn=a,ou=b|c,d", "|": "cn=a%2Cou=b,c,d", "": "cn=a%2Cou=b|c,d"} {
		server := testkit.Start(t, testkit.TrustHeaders("--authorization-mode=AlwaysAllow", "--requestheader-group-separator="+separator)...)
		headers := testkit.As("ann", "cn=a,ou=b|c", "d")
		if got := server.Send(testkit.RawRequest(http.MethodGet, "/", headers...)).Headers["x-remote-group"]; got != want+",system:authenticated" {
			t.Errorf("with %q: got %s, want %s", separator, got, want)
		}
		if got := server.Status(http.MethodGet, "/", headers...); (got == http.StatusUnauthorized) != (separator != ",") {
			t.Errorf("with %q, joined lines got %d", separator, got)
		}
	}
}

func TestOnlyAKeptOrForeignCredentialReachesTheBackend(t *testing.T) {
	t.Parallel()
	routes := "--routes=" + testkit.File(t, "routes.yaml", `{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [
  {name: usual, match: {path: /usual}, require: [{nonResourceURL: /}]},
  {name: public, match: {path: /public}, public: true},
  {name: keep, match: {path: /keep}, require: [{nonResourceURL: /}], credential: keep},
  {name: trial, match: {path: /trial}, require: [{nonResourceURL: /}], dryRun: true}]}`)
	keys := "--api-keys=" + testkit.File(t, "keys.yaml", testkit.APIKey("ours", "ann"))
	const bearer, key, foreign = "authorization: Bearer ours", "x-api-key: ours", "authorization: Bearer theirs"
	for flags, cases := range map[string]map[string]string{
		keys + " --token-headers=x-api-key": {
			"/usual\n" + bearer: "ann", "/usual\n" + key: "ann", "/public\n" + bearer: "ann",
			"/keep\n" + bearer: "ann authorization", "/keep\n" + key: "ann x-api-key", "/trial\n" + bearer: "ann authorization",
			"/usual\nauthorization: Bearer\n" + key: "ann", "/usual\n" + foreign + "\n" + key: "401",
		},
		keys + " --token-headers=x-api-key --token-bearer=false": {
			"/usual\n" + foreign + "\n" + key: "ann authorization", "/usual\nauthorization: Token theirs\n" + key: "ann authorization",
			"/public\n" + bearer: "system:anonymous authorization",
		},
		keys + " --token-basic-auth --token-bearer=false": {
			"/usual\nauthorization: Basic OnVycw==": "401", "/usual\nauthorization: Basic Om91cnM=": "ann", "/public\n" + foreign: "system:anonymous authorization",
		},
		keys + " --remove-authorization-header=false": {"/usual\n" + bearer: "ann authorization"},
		keys + " --dry-run":                           {"/usual\n" + bearer: "ann authorization"},
		"":                                            {"/public\n" + foreign: "system:anonymous authorization"},
		"--remove-authorization-header":               {"/public\n" + foreign: "system:anonymous"},
	} {
		server := testkit.Start(t, append(strings.Fields(flags), routes, "--authorization-mode=AlwaysAllow")...)
		for request, want := range cases {
			lines := strings.Split(request, "\n")
			answer := server.Send(testkit.Request(http.MethodGet, lines[0], lines[1:]...))
			got := answer.Headers["x-remote-user"]
			for _, line := range lines[1:] {
				if name, _, _ := strings.Cut(line, ":"); !slices.Contains(answer.Removed, name) {
					got += " " + name
				}
			}
			if answer.Status != http.StatusOK {
				got = fmt.Sprint(answer.Status)
			}
			if got != want {
				t.Errorf("%s, %q: got %q, want %q", flags, lines, got, want)
			}
		}
	}
}

func TestIdentityFlagsThatWouldNotDoWhatTheySeemTo(t *testing.T) {
	t.Parallel()
	keys := "--api-keys=" + testkit.File(t, "keys.yaml", testkit.APIKey("ours", "ann"))
	for want, flags := range map[string][]string{
		"--spiffe-trust-domains needs --spiffe-proxies":          {"--spiffe-trust-domains=cluster.local"},
		`"none" is not a workload's SPIFFE ID`:                   {"--spiffe-trust-domains=cluster.local", "--spiffe-proxies=none,spiffe://cluster.local/a"},
		"only one of --client-address-header and":                {"--client-address-header=x-real-ip", "--client-address-peer"},
		"--token-bearer=false needs another place":               {"--token-bearer=false"},
		"api_key would never arrive: use a name such as api-key": {"--token-headers=api_key"},
	} {
		if stdout, stderr, code := testkit.Run(t, append([]string{"lint", keys}, flags...)...); code == 0 || !strings.Contains(stdout+stderr, want) {
			t.Errorf("%v: got %d and %s%s, want %s", flags, code, stdout, stderr, want)
		}
	}
}

func TestAnotherSiteCannotWriteWithABrowsersCertificate(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA()
	service := startEmbedded(t, "--authorization-mode=AlwaysAllow", "--client-ca-file="+testkit.File(t, "ca.pem", ca.PEM))
	for request, want := range map[string]int{"POST cross-site": 403, "POST same-origin": 200, "GET cross-site": 200} {
		method, site, _ := strings.Cut(request, " ")
		got := service.Decide(t.Context(), attributes.Request{
			Method: method, Target: "/", Certificate: ca.Client("ann").Escaped(), Headers: attributes.Headers{{Name: "sec-fetch-site", Value: site}},
		})
		if got.Status != want {
			t.Errorf("%s: got %d, want %d", request, got.Status, want)
		}
	}
}
