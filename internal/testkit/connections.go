package testkit

import (
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
)

// Connections counts those that a server has accepted.
type Connections struct{ open, opened atomic.Int64 }

// CountConnections must precede the server's start.
func CountConnections(server *http.Server) *Connections {
	c := new(Connections)
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			c.open.Add(1)
			c.opened.Add(1)
		case http.StateClosed:
			c.open.Add(-1)
		}
	}
	return c
}

// Opened counts the closed ones too.
func (c *Connections) Opened() int64 { return c.opened.Load() }

// ExpectOpen waits until just so many are open.
func (c *Connections) ExpectOpen(t testing.TB, want int64) {
	t.Helper()
	Eventually(t, fmt.Sprint(want, " connections are open"), func() bool { return c.open.Load() == want })
}
