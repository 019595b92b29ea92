// Package cluster follows the RBAC objects, our own kinds and the node graph of a live
// cluster, and knows how old its copy of them is.
//
// Each kind is listed once and then watched, by a client-go reflector. Objects
// are reduced to what the engines need as they arrive, and an event that
// changes none of that goes no further.
package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
)

// Follower follows one cluster until it is stopped. FollowGraph and Stop must
// not be called concurrently; the other methods are safe.
type Follower struct {
	options Options
	log     zerolog.Logger
	client  atomic.Pointer[client]
	// credentials is the digest of what client was made from.
	credentials files.Digest
	changed     chan struct{}
	// base is all that runs whether or not the graph is wanted.
	base, graph *crew

	mu           sync.Mutex
	store        store
	pulses       []*pulse
	lastLogged   time.Time
	outageLogged bool
}

// crew is some goroutines that stop together.
type crew struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running guard.Group
	pulses  []*pulse
}

// Start begins to follow a cluster's RBAC objects. It fails only if the
// credentials do not load, and does not wait for the cluster. The context
// bounds the call, and not the Follower.
func Start(ctx context.Context, options Options, pollOnly bool, log zerolog.Logger) (*Follower, error) {
	credentials := &files.Watcher[connection]{Load: options.connect, PollOnly: pollOnly, Log: log}
	first, err := credentials.First(ctx)
	if err != nil {
		return nil, err
	}
	if first.client == nil {
		return nil, first.problems
	}
	s := &Follower{options: options, log: log, changed: make(chan struct{}, 1), store: newStore()}
	s.reconnect(first, true)
	s.base = s.follow(options.kinds())
	probed := s.addPulse(s.base, "probe")
	s.base.running.Go(func() { s.probe(s.base.ctx, probed) })
	s.base.running.Go(func() { s.compareVersions(s.base.ctx) })
	s.base.running.Go(func() { credentials.Run(s.base.ctx, nil, s.reconnect) })
	return s, nil
}

// FollowGraph starts to follow the node graph's kinds, or stops and forgets them.
func (s *Follower) FollowGraph(wanted bool) {
	switch {
	case wanted && s.graph == nil:
		s.graph = s.follow(graphKinds(s.options.EmulatedVersion))
	case !wanted && s.graph != nil:
		s.graph.stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pulses = slices.DeleteFunc(s.pulses, func(p *pulse) bool { return slices.Contains(s.graph.pulses, p) })
		for _, k := range graphKinds(s.options.EmulatedVersion) {
			s.store.replace(k.resource.Resource, nil)
			delete(s.store.tables, k.resource.Resource)
		}
		s.graph = nil
		s.signal()
	}
}

// Changed receives after there is something new in Take, or good news in
// Status. Many changes may share one signal.
func (s *Follower) Changed() <-chan struct{} { return s.changed }

// Take returns the changes since the last call. Each must be applied, in order.
func (s *Follower) Take() Update {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store.take()
}

// Stop ends all requests, and waits for them.
func (s *Follower) Stop() {
	if s.graph != nil {
		s.graph.stop()
	}
	s.base.stop()
	s.client.Load().CloseIdle()
}

func (s *Follower) follow(kinds []kind) *crew {
	c := new(crew)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	for _, k := range kinds {
		f := &feed{Follower: s, kind: k, pulse: s.addPulse(c, k.resource.Resource)}
		c.running.Go(func() { f.run(c.ctx) })
	}
	return c
}

func (s *Follower) addPulse(c *crew, name string) *pulse {
	p := &pulse{name: name, contact: time.Now()}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pulses, c.pulses = append(s.pulses, p), append(c.pulses, p)
	return p
}

func (s *Follower) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (c *crew) stop() {
	c.cancel()
	c.running.Wait()
}
