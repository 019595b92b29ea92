package credential

import (
	"net/http"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// MayBeForged tells whether a request is a write or an upgrade that a page of another origin
// had a browser send. One with neither Sec-Fetch-Site nor Origin is not a browser's.
func MayBeForged(r *attributes.Request) bool {
	_, upgrades := r.Headers.Get("upgrade")
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions
	if reads && upgrades == 0 && !opensWebSocket(r.Headers) {
		return false
	}
	if site, lines := r.Headers.Get("sec-fetch-site"); lines > 0 {
		return lines > 1 || site != "same-origin" && site != "none"
	}
	origin, lines := r.Headers.Get("origin")
	_, host, _ := strings.Cut(origin, "://")
	return lines > 1 || lines == 1 && (host == "" || !strings.EqualFold(host, r.Host))
}

// opensWebSocket also goes by Sec-WebSocket-Version, which every handshake has: a check
// over HTTP lacks Upgrade and Connection, since they are for one hop only.
func opensWebSocket(headers attributes.Headers) bool {
	if _, lines := headers.Get("sec-websocket-version"); lines > 0 {
		return true
	}
	if upgrade, _ := headers.Get("upgrade"); strings.EqualFold(upgrade, "websocket") {
		for option := range items(headers, "connection", ",") {
			if strings.EqualFold(option, "upgrade") {
				return true
			}
		}
	}
	return false
}
