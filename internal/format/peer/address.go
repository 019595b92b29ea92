package peer

import (
	"errors"
	"net/netip"
	"strings"
)

var errNotAnAddress = errors.New(`expected one IP address, such as "10.1.2.3"`)

// ParseAddress reads a client's address, which may have a port as some load balancers write it.
// It refuses a zone, which may be any text, such as the rest of a list of addresses.
func ParseAddress(text string) (netip.Addr, error) {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text += ":0"
	}
	address, err := netip.ParseAddr(text)
	if err != nil {
		var withPort netip.AddrPort
		withPort, err = netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	if err != nil || address.Zone() != "" {
		return netip.Addr{}, errNotAnAddress
	}
	return address.Unmap(), nil
}
