package peer

import (
	"errors"
	"net/netip"
)

var errNotAnAddress = errors.New(`expected one IP address without a port, such as "10.1.2.3"`)

// ParseAddress reads a client's address. It refuses a zone, which may be any text, such as the rest of a list of addresses.
func ParseAddress(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(text)
	if err != nil || address.Zone() != "" {
		return netip.Addr{}, errNotAnAddress
	}
	return address.Unmap(), nil
}
