package manifest

import (
	"net/netip"
	"time"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

// readBounds reads what a Grant and a DenyRule have in common.
func readBounds(spec document.Fields) engines.Bounds {
	b := engines.Bounds{NotBefore: spec.Get("notBefore").Time(), Expires: spec.Get("expires").Time()}
	if !b.Expires.IsZero() && !b.Expires.After(b.NotBefore) {
		spec.Get("expires").Errorf("expires is not after notBefore, %s: correct one of them", b.NotBefore.Format(time.RFC3339))
	}
	refuseEmpty(spec, "sourceRanges")
	for _, item := range spec.Get("sourceRanges").Items() {
		b.SourceRanges = append(b.SourceRanges, readRange(item))
	}
	return b
}

func readRange(v document.Value) netip.Prefix {
	text := v.FreeText()
	prefix, err := netip.ParsePrefix(text)
	switch address, _ := netip.ParseAddr(text); {
	case address.IsValid():
		v.Errorf("%q is an address and not a range: write %q", text, netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()))
	case err != nil:
		v.Errorf(`invalid range %q: write one such as "10.0.0.0/8" or "2001:db8::/32"`, text)
	case prefix.Addr().Is4In6():
		v.Errorf(`the range %q would match nothing: write it as IPv4, such as "10.0.0.0/8"`, text)
	case prefix != prefix.Masked():
		v.Errorf("%q could mean one address or a network: write %q or %q", text, netip.PrefixFrom(prefix.Addr(), prefix.Addr().BitLen()), prefix.Masked())
	}
	return prefix
}
