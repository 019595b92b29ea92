//go:build !linux

package serving

import "net"

// limitUnacknowledged needs an option that only Linux has.
func limitUnacknowledged(socket) {}

func direct(listener net.Listener) net.Listener { return listener }
