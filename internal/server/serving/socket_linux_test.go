package serving

import (
	"net"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/health"
)

func TestACountedGRPCConnectionKeepsItsUserTimeout(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listener, err := Listen(t.Context(), "127.0.0.1:0", 0)
	must(err)
	defer func() { _ = listener.Close() }()
	client, err := net.Dial("tcp", listener.Addr().String())
	must(err)
	defer func() { _ = client.Close() }()
	server := &server{readiness: readiness{health: health.NewServer()}}
	conn, err := (&boundedListener{Listener: listener, open: new(atomic.Int64), tune: server.grpcEndpoint().tune}).Accept()
	must(err)
	defer func() { _ = conn.Close() }()

	raw, err := conn.(socket).SyscallConn()
	must(err)
	must(raw.Control(func(fd uintptr) {
		if got, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT); got != 20_000 {
			t.Errorf("TCP_USER_TIMEOUT is %d ms: %v", got, err)
		}
	}))
}
