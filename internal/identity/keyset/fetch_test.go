package keyset_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestFetch(t *testing.T) {
	issuer := testkit.StartIssuer(t)
	jwks := testkit.JWKS(issuer.Key)
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request went out without TLS") }))
	defer plain.Close()
	const name = "https://issuer.example"
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		describe := func(keysURL string) { _, _ = fmt.Fprintf(w, `{"issuer": %q, "jwks_uri": %q}`, name, keysURL) } //nolint:errcheck // The client reports a lost answer.
		switch r.URL.Path {
		case "/good":
			describe(issuer.URL + "/keys")
		case "/plain":
			describe(plain.URL)
		case "/not-keys":
			describe("https://" + r.Host + "/good")
		case "/moved":
			http.Redirect(w, r, "/good", http.StatusFound)
		case "/moved-to-plain":
			http.Redirect(w, r, plain.URL, http.StatusFound)
		case "/moved/openid/v1/jwks":
			http.Redirect(w, r, issuer.URL+"/keys", http.StatusFound)
		case "/huge":
			_, _ = w.Write(make([]byte, 2<<20)) //nolint:errcheck // The client reports a lost answer.
		case "/openid/v1/jwks":
			if r.Header.Get("Authorization") != "Bearer ours" {
				w.WriteHeader(http.StatusForbidden)
			}
			_, _ = io.WriteString(w, jwks) //nolint:errcheck // The client reports a lost answer.
		}
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{issuer.CA.Server().TLS()}}
	server.StartTLS()
	defer server.Close()

	at := func(path string) keyset.Fetch {
		return testkit.Must(keyset.ByDiscovery(name, server.URL+path, issuer.CA.PEM))
	}
	cluster := func(path, token string) keyset.Fetch {
		return testkit.Must(keyset.FromCluster(&rest.Config{
			Host: server.URL + path, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(issuer.CA.PEM)},
		}))
	}
	for i, test := range []struct {
		fetch keyset.Fetch
		want  string
	}{
		{testkit.Must(keyset.ByDiscovery(issuer.URL, "", issuer.CA.PEM)), "1 keys"},
		{testkit.Must(keyset.ByDiscovery(issuer.URL, "", testkit.NewCA().PEM)), "unknown authority"},
		{testkit.Must(keyset.ByDiscovery(issuer.URL, server.URL+"/good", issuer.CA.PEM)), "another issuer"},
		{at("/good"), "1 keys"},
		{at("/moved"), "1 keys"},
		{at("/plain"), "not an https URL"},
		{at("/moved-to-plain"), "302 Found"},
		{at("/not-keys"), "expected a JSON Web Key Set"},
		{at("/empty"), "not a discovery document"},
		{at("/huge"), "larger than 1 MiB"},
		{cluster("", "ours"), "1 keys"},
		{cluster("", "other"), "403 Forbidden"},
		{cluster("/moved", "ours"), "302 Found"},
	} {
		set, _, err := test.fetch(t.Context())
		if got := fmt.Sprintf("%d keys, %v", len(set), err); !strings.Contains(got, test.want) {
			t.Errorf("case %d: got %s, want %s", i, got, test.want)
		}
	}
	for _, unsafe := range []*rest.Config{{Host: plain.URL}, {Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}} {
		if _, err := keyset.FromCluster(unsafe); err == nil {
			t.Errorf("keys would be taken from %s unverified", unsafe.Host)
		}
	}
}
