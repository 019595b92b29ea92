package inenvoy

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/guard"
	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
)

// acceptPause follows a failure, such as a lack of descriptors.
const acceptPause = 100 * time.Millisecond

// listeners lets servers share an address, of whom the newest gets the connections. When an
// update changes a filter's flags, Envoy starts the new server minutes before it lets go of the old one.
type listeners struct {
	mu   sync.Mutex
	open map[string]*shared
}

type shared struct {
	net.Listener
	address string
	shares  []*share
}

// share is one server's net.Listener.
type share struct {
	*shared
	all         *listeners
	owner       *attempt
	connections chan net.Conn
	closed      chan struct{}
}

func (l *listeners) listen(ctx context.Context, owner *attempt, address string, socketMode fs.FileMode) (net.Listener, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	open := l.open[address]
	// Port 0 is a new port each time, and one server that names an address twice should hear that it is in use.
	if strings.HasSuffix(address, ":0") || open != nil && slices.ContainsFunc(open.shares, func(s *share) bool { return s.owner == owner }) {
		return serving.Listen(ctx, address, socketMode)
	}
	if open == nil {
		listener, err := serving.Listen(ctx, address, socketMode)
		if err != nil {
			return nil, err
		}
		if l.open == nil {
			l.open = map[string]*shared{}
		}
		open = &shared{Listener: listener, address: address}
		l.open[address] = open
		guard.Go(func() { l.accept(open) })
	}
	s := &share{shared: open, all: l, owner: owner, connections: make(chan net.Conn), closed: make(chan struct{})}
	open.shares = append(open.shares, s)
	return s, nil
}

func (l *listeners) accept(open *shared) {
	for {
		conn, err := open.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		case !l.handOver(open, conn):
			_ = conn.Close()
		}
	}
}

// handOver returns false if no server is left.
func (l *listeners) handOver(open *shared, conn net.Conn) bool {
	for {
		l.mu.Lock()
		shares := slices.Clone(open.shares)
		l.mu.Unlock()
		if len(shares) == 0 {
			return false
		}
		select {
		case shares[len(shares)-1].connections <- conn:
			return true
		case <-shares[len(shares)-1].closed:
		}
	}
}

func (s *share) Accept() (net.Conn, error) {
	select {
	case conn := <-s.connections:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *share) Close() error {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	i := slices.Index(s.shares, s)
	if i < 0 {
		return nil
	}
	close(s.closed)
	if s.shares = slices.Delete(s.shares, i, i+1); len(s.shares) > 0 {
		return nil
	}
	delete(s.all.open, s.address)
	return s.Listener.Close()
}
