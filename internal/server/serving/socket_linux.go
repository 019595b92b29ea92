package serving

import (
	"net"

	"golang.org/x/sys/unix"
)

// limitUnacknowledged closes a TCP connection whose peer acknowledges nothing for pingTimeout.
// gRPC does that itself, but only for a bare *net.TCPConn, and ours are wrapped to be counted.
func limitUnacknowledged(conn socket) {
	if _, isTCP := conn.LocalAddr().(*net.TCPAddr); !isTCP {
		return
	}
	if raw, err := conn.SyscallConn(); err == nil {
		// If this fails, the pings still find a dead peer.
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(pingTimeout.Milliseconds()))
		})
	}
}
