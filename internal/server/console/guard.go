package console

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// contentPolicy allows our own files and nothing inline. With no trusted type, a script cannot turn text into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// guard refuses what another site makes a browser send. That includes a GET: one starts a profile.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Frame-Options", "DENY")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		switch {
		case !isLocalHost(r.Host):
			http.Error(w, "open the console as localhost, or by a loopback address", http.StatusForbidden)
		case !isSameOrigin(r) && !opensThePage(r):
			http.Error(w, "the console takes no requests from other sites: type its address in the address bar", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isLocalHost stops DNS rebinding, where a site's own name comes to resolve to
// loopback. Any port will do, since a forwarded one differs from ours.
func isLocalHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || err == nil && address.IsLoopback()
}

// opensThePage is for a link on another site. The page holds no data, and that site cannot read its window.
func opensThePage(r *http.Request) bool {
	return r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Mode") == "navigate" && r.Header.Get("Sec-Fetch-Dest") == "document"
}

// isSameOrigin takes a request with neither header, as curl and "go tool pprof" send.
func isSameOrigin(r *http.Request) bool {
	for _, site := range r.Header.Values("Sec-Fetch-Site") {
		if site != "same-origin" && site != "none" {
			return false
		}
	}
	for _, origin := range r.Header.Values("Origin") {
		if origin != "http://"+r.Host {
			return false
		}
	}
	return true
}
