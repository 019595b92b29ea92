package extauthz

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/peer"
)

// clientAddress returns the zero address where a client could have chosen it, or where it is a proxy's.
func (r *Result) clientAddress() netip.Addr {
	text := r.Request.SourceAddress
	if name := r.snapshot.ClientAddressHeader; name != "" {
		var lines int
		if text, lines = r.Request.Headers.Get(name); lines != 1 {
			return netip.Addr{}
		}
	} else if slices.Contains(r.snapshot.Proxies, r.Request.Principal) {
		return netip.Addr{}
	}
	if text == "" {
		return netip.Addr{}
	}
	address, _ := peer.ParseAddress(strings.Trim(text, " \t")) //nolint:errcheck // Anything else leaves the address unknown.
	return address
}
