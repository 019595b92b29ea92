package serving

import (
	"net"
	"sync"
	"sync/atomic"
	"syscall"
)

// maxConnections is for each listener, so that a flood on one leaves the others
// their descriptors. Envoy opens at most 1,024 to a cluster by default.
const maxConnections = 4096

// boundedListener closes a connection past the bound at once. Left in the
// backlog, it would cost its client a timeout.
type boundedListener struct {
	net.Listener
	open    *atomic.Int64
	refused *atomic.Uint64
	tune    func(socket)
}

// socket is what gRPC and net/http look for in a TCP or Unix connection.
type socket interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

func (l *boundedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if accepted, ok := conn.(socket); ok && l.open.Load() < maxConnections {
			l.open.Add(1)
			if l.tune != nil {
				l.tune(accepted)
			}
			return &countedSocket{accepted, sync.OnceFunc(func() { l.open.Add(-1) })}, nil
		}
		l.refused.Add(1)
		_ = conn.Close()
	}
}

type countedSocket struct {
	socket
	release func()
}

func (c *countedSocket) Close() error {
	defer c.release()
	return c.socket.Close()
}
