package inenvoy

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/internal/frontend/module"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

const (
	// clusterPatience is how long a cluster may hold up Envoy's main thread. Until it answers, requests then get 503.
	clusterPatience = 5 * time.Second
	restartPause    = time.Second
)

var errStopped = errors.New("the service stopped")

// service is a server, and what starts it again if it fails.
type service struct {
	process *Process
	key     string
	flags   []string
	front   *module.Service
	stop    context.CancelFunc
	// started has the outcome of the first start.
	started  chan error
	reported atomic.Bool
	// filters needs the process's lock.
	filters int

	mu      sync.Mutex
	current *attempt
}

// reportStart returns true if this is the outcome that the first filter gets.
func (s *service) reportStart(err error) (isFirst bool) {
	if isFirst = !s.reported.Swap(true); isFirst {
		s.started <- err
	}
	return isFirst
}

// supervise does what the kubelet would for a server that has crashed.
func (s *service) supervise(ctx context.Context) {
	log := zerolog.New(s.process.log).With().Timestamp().Logger()
	for {
		err := s.run(ctx)
		if s.reportStart(err) || ctx.Err() != nil {
			return
		}
		log.Error().Err(err).Msg("the module answers 503 until it has started again")
		if !remote.Sleep(ctx, restartPause) {
			return
		}
	}
}

// run returns once the server has ended or, since a panic may keep it from ending, has been abandoned.
func (s *service) run(ctx context.Context) error {
	given, err := s.process.parse(s.flags)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	a := &attempt{service: s, fail: fail}
	s.mu.Lock()
	s.current = a
	s.mu.Unlock()
	given.Host = a
	s.process.running.Go(func() { a.end(cmp.Or(given.Serve(ctx, s.process.stdout, nil), errStopped)) })
	<-ctx.Done()
	return context.Cause(ctx)
}

func (s *service) abandon(why error) {
	s.mu.Lock()
	a := s.current
	s.mu.Unlock()
	if a != nil {
		a.end(why)
	}
}

// attempt is one run of a service's server, and its serving.Host.
type attempt struct {
	*service
	fail context.CancelCauseFunc
}

// end leaves the server no say in any later request, whatever it goes on to publish.
func (a *attempt) end(why error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current == a {
		a.current = nil
		a.front.Attach(nil)
	}
	a.fail(why)
}

func (a *attempt) Attach(core module.Core) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current == a {
		a.front.Attach(core)
	}
}

func (a *attempt) Listen(ctx context.Context, address string, socketMode fs.FileMode) (net.Listener, error) {
	return a.process.listeners.listen(ctx, a, address, socketMode)
}

func (a *attempt) AwaitsCluster() {
	time.AfterFunc(clusterPatience, guard.Func(a.Ready))
}

func (a *attempt) Ready()                        { a.reportStart(nil) }
func (a *attempt) Published()                    { a.front.Published() }
func (a *attempt) Streams() *module.StreamCounts { return &a.front.Counts }
