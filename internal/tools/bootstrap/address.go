package bootstrap

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// MaxSocketBytes is the longest path of a Unix socket on macOS. Linux allows four bytes more.
const MaxSocketBytes = 103

const localhost = "localhost"

// Address is a Host and a Port, or else the path of a Socket.
type Address struct {
	Host   string
	Port   uint16
	Socket string
	// OnlyIPv4 is about looking the Host up.
	OnlyIPv4 bool
}

// hostName has underscores for Compose's services. Its last label is no number, which would be a mistyped address.
var hostName = regexp.MustCompile(`^([\w-]{1,63}\.)*[\w-]*[A-Za-z][\w-]*\.?$`)

// ParseUpstream reads HOST:PORT.
func ParseUpstream(text string) (Address, error) {
	a, ok := split(text)
	if ip, err := netip.ParseAddr(a.Host); err == nil {
		ok = ok && ip.Zone() == ""
	} else {
		ok = ok && len(a.Host) <= 253 && hostName.MatchString(a.Host)
	}
	if !ok || a.Port == 0 {
		return Address{}, fmt.Errorf("%q is not HOST:PORT, such as 127.0.0.1:3000, with no scheme and no path", text)
	}
	return a, nil
}

// ParseListen reads IP:PORT. With no IP it is every IPv4 address, and Envoy looks no name up.
func ParseListen(text string) (Address, error) {
	a, ok := split(text)
	switch {
	case a.Host == "":
		a.Host = "0.0.0.0"
	case a.IsLocalhost():
		a.Host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(a.Host); !ok || err != nil || ip.Zone() != "" {
		return Address{}, fmt.Errorf("%q is not IP:PORT, such as 127.0.0.1:8000", text)
	}
	return a, nil
}

// parseServer reads an address as "serve" does.
func parseServer(text string) (Address, error) {
	path, isSocket := strings.CutPrefix(text, "unix:")
	if !isSocket {
		a, err := ParseUpstream(text)
		if err != nil {
			err = fmt.Errorf("%q is neither unix:PATH nor HOST:PORT", text)
		}
		return a, err
	}
	if path = strings.TrimPrefix(path, "//"); path == "" || len(path) > MaxSocketBytes {
		return Address{}, fmt.Errorf("the path of a socket must have from 1 to %d bytes", MaxSocketBytes)
	}
	return Address{Socket: path}, nil
}

func split(text string) (Address, bool) {
	host, port, err := net.SplitHostPort(text)
	number, notNumber := strconv.ParseUint(port, 10, 16)
	return Address{Host: host, Port: uint16(number)}, err == nil && notNumber == nil
}

func (a Address) String() string {
	if a.Socket != "" {
		return a.Socket
	}
	return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port)))
}

// Flag is the address as a flag of "serve" takes it.
func (a Address) Flag() string {
	if a.Socket != "" {
		return "unix:" + a.Socket
	}
	return a.String()
}

// Short leaves out a host that stands for every address.
func (a Address) Short() string { return strings.TrimPrefix(a.String(), "0.0.0.0") }

// Blank is as wide as Short.
func (a Address) Blank() string { return strings.Repeat(" ", len(a.Short())) }

// IsLocalhost is about the name.
func (a Address) IsLocalhost() bool { return strings.EqualFold(a.Host, localhost) }

// IsLoopback takes "localhost" too.
func (a Address) IsLoopback() bool { return a.IsLocalhost() || net.ParseIP(a.Host).IsLoopback() }

// IsName tells that Envoy must look the Host up.
func (a Address) IsName() bool {
	return a.Socket == "" && !a.IsLocalhost() && net.ParseIP(a.Host) == nil
}
