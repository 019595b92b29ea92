//go:build e2e

package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestE2EProxiesPassNothingUncheckedThatChangesARequest(t *testing.T) {
	for _, proxy := range forwardProxies() {
		t.Run(proxy.name, func(t *testing.T) { passNothingUnchecked(t, proxy.start) })
	}
}

func TestEnvoyPassesNothingUncheckedThatChangesARequest(t *testing.T) {
	t.Parallel()
	blind := httpService().below("- {prefix: x-envoy-}", "- {prefix: x-http-method}")
	eachBootstrap(t, func(t *testing.T, s shipped) { passNothingUnchecked(t, s.start) }, sidecar(), httpService(), blind)
}

// passNothingUnchecked is about the two headers that decide how a backend reads the rest: the body's type, and a method override.
func passNothingUnchecked(t *testing.T, start startProxy) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := strings.Join(r.Header["Content-Type"], ",")
		for name := range r.Header {
			if strings.HasSuffix(strings.ToLower(name), "override") {
				got += name
			}
		}
		_, _ = fmt.Fprint(w, got)
	}))
	t.Cleanup(backend.Close)
	g := start(t, backend.Listener.Addr().String(), shopFlags(t, testkit.File(t, "rbac.yaml", orderRoles()))...)

	const search, opaque, refused = " /search?tenant=a", "application/octet-stream", "refused"
	for _, c := range []struct {
		request, body string
		headers       []string
		// want has what the backend may get. The proxies differ in how much they show us.
		want []string
	}{
		{"POST " + ownOrders, "a=b", []string{asForm + "; charset=UTF-8"}, []string{"application/x-www-form-urlencoded; charset=UTF-8"}},
		{"POST " + ownOrders, "a=b", nil, []string{""}},
		{"POST" + search, "a", []string{"Content-Type: text/plain"}, []string{"text/plain"}},
		{"POST" + search, "", nil, []string{opaque}},
		{"GET" + search, "", []string{"Content-Type: application/json"}, []string{opaque}},
		{"POST" + search, "tenant=b", nil, []string{opaque, refused}},
		{"GET" + search, `{"tenant":"b"}`, []string{"Content-Type: application/json"}, []string{opaque, refused}},
		{"POST" + search, "tenant=b", []string{"Content-Type: text/plain", "Connection: Content-Type"}, []string{"text/plain", opaque, refused}},
		{"POST " + ownOrders, "", []string{"X-HTTP-Method-Override: DELETE"}, []string{"", refused}},
		{"POST " + ownOrders, "", []string{"X-HTTP-Method-Override: DELETE", "Connection: X-HTTP-Method-Override"}, []string{"", refused}},
		{"POST " + ownOrders, "", []string{"X_HTTP_Method_Override: DELETE"}, []string{"", refused}},
		{"POST " + ownOrders, "", []string{"X~HTTP~Method~Override: DELETE"}, []string{"", refused}},
	} {
		text := head(c.request, append(c.headers, asAnn)...)
		if c.body != "" {
			text = head(c.request, append(c.headers, asAnn, chunked)...) + chunk(c.body) + chunk("")
		}
		reply, err := g.connect().exchangeText(text)
		testkit.Check(t, err)
		if reply.status == http.StatusBadRequest || reply.status == http.StatusForbidden {
			reply.body = refused
		}
		if !slices.Contains(c.want, reply.body) {
			t.Errorf("%s %q: got %d %q, want one of %q", c.request, c.headers, reply.status, reply.body, c.want)
		}
	}
}
