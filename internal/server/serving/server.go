// Package serving runs the server: its listeners, its reloads and its shutdown.
package serving

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/health"

	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
)

const (
	// drainTimeout is how long requests in flight may take to finish at shutdown.
	drainTimeout = 10 * time.Second
	// maxBytesInFlight is for each listener. It holds 10,000 ordinary checks, or two of the largest.
	maxBytesInFlight = 80 << 20
)

// Options configure a server. An empty address turns its listener off.
type Options struct {
	Sources snapshot.Options

	GRPCAddress    string
	AdminAddress   string
	ReviewAddress  string
	ConsoleAddress string
	HTTP           HTTPOptions
	TLS            TLSOptions
	// SocketMode is for Unix sockets; 0 leaves it to the umask.
	SocketMode fs.FileMode
	// ShutdownDelay is the time between failing health checks and closing the listeners.
	ShutdownDelay time.Duration
	// IdleTimeout is how long a connection may go without a request. The default is five minutes.
	IdleTimeout time.Duration
	// PollOnly turns file events off.
	PollOnly bool

	// DecisionLog is nil for none.
	DecisionLog io.Writer
	Log         zerolog.Logger
	// LogBuffer, if set, is what Log writes to. Its dropped lines are a metric.
	LogBuffer *telemetry.OperationalLog
	// Reload makes the server read all its files again.
	Reload <-chan struct{}
}

type server struct {
	Options
	service extauthz.Service
	health  *health.Server
	ready   atomic.Bool
	// certificates is nil without TLS.
	certificates *certificates
	metrics      telemetry.Metrics
	// decisions, tracer and console are nil when they are off.
	decisions *telemetry.DecisionLog
	tracer    *telemetry.Tracer
	console   *consoleFeed
}

// door is one listener and what serves it.
type door struct {
	flag, address string
	serve         func(net.Listener) error
	// drain waits for requests in flight until ctx ends, then drops them.
	drain func(ctx context.Context)
	// whyLocal, if set, is why the door may be on loopback or a Unix socket only.
	whyLocal string
	listener net.Listener
	// connections counts those that are open.
	connections atomic.Int64
}

// Run serves until ctx ends, then finishes the checks in flight and flushes
// the decision log. It fails at once if the policy does not load.
func Run(ctx context.Context, options Options) (err error) {
	options.IdleTimeout = cmp.Or(options.IdleTimeout, 5*time.Minute)
	s := &server{Options: options, health: health.NewServer()}
	reloader, err := newReloader(s)
	if err != nil {
		return err
	}
	if s.certificates, err = newCertificates(ctx, s); err != nil {
		return err
	}
	if options.DecisionLog != nil {
		s.decisions = telemetry.NewDecisionLog(options.DecisionLog, s.Log)
		defer func() { err = errors.Join(err, s.decisions.Close()) }()
	}
	if s.tracer, err = telemetry.NewTracer(ctx, s.Log); err != nil {
		return fmt.Errorf("tracing: %w", err)
	} else if s.tracer != nil {
		defer s.tracer.Close()
	}
	s.service.Observe, s.service.MaxBytesInFlight = s.observe, maxBytesInFlight

	defer reloader.close()
	s.setReady(false)
	checks := []*door{s.httpCheckDoor(), s.grpcDoor()}
	admin := s.adminDoor(checks)
	doors := []*door{s.reviewDoor(), checks[0], checks[1], s.consoleDoor()}
	running, ctx := errgroup.WithContext(ctx)
	// Probes are answered during a long first load. Checks are not taken until it ends.
	if err = s.open(ctx, running, admin); err == nil {
		err = reloader.start(ctx)
	}
	for _, d := range doors {
		if err == nil {
			err = s.open(ctx, running, d)
		}
	}
	if err == nil {
		s.setReady(true)
		s.Log.Info().Msg("ready")
		s.serveUntilDone(ctx, reloader)
	}
	drain(doors...)
	drain(admin)
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	return errors.Join(err, running.Wait())
}

func (s *server) serveUntilDone(ctx context.Context, reloader *reloader) {
	// Policy keeps following its files for as long as checks are taken.
	reloading, stop := context.WithCancel(context.WithoutCancel(ctx))
	var done sync.WaitGroup
	done.Go(func() { reloader.run(reloading) })
	done.Go(func() { s.certificates.run(reloading) })
	<-ctx.Done()
	reloader.retire()
	s.setReady(false)
	s.Log.Info().Msg("shutting down")
	time.Sleep(s.ShutdownDelay)
	stop()
	done.Wait()
}

func (s *server) open(ctx context.Context, running *errgroup.Group, d *door) (err error) {
	if d.address == "" {
		return nil
	}
	if d.listener, err = listen(ctx, d.address, s.SocketMode); err != nil {
		return fmt.Errorf("%s: %w", d.flag, err)
	}
	if tcp, ok := d.listener.Addr().(*net.TCPAddr); ok && d.whyLocal != "" && !tcp.IP.IsLoopback() {
		return errors.Join(fmt.Errorf("%s: %s", d.flag, d.whyLocal), d.listener.Close())
	}
	s.Log.Info().Str("flag", d.flag).Stringer("address", d.listener.Addr()).Msg("listening")
	running.Go(func() error {
		return d.serve(&boundedListener{Listener: d.listener, open: &d.connections, refused: &s.metrics.RefusedConnections})
	})
	return nil
}

func drain(doors ...*door) {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	var drained sync.WaitGroup
	for _, d := range doors {
		drained.Go(func() { d.drain(ctx) })
	}
	drained.Wait()
}
