//go:build !linux

package serving

import "net"

func direct(listener net.Listener) net.Listener { return listener }
