package acceptance_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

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
		"--authorization-mode=AlwaysAllow", "--anonymous-auth=false", "--resource-metadata-url=" + metadata, "--remove-authorization-header",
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
