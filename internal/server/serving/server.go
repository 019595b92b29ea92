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
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/health"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/reload"
	"github.com/kube-extauthz/kube-extauthz/internal/server/console"
	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
)

// drainTimeout is how long requests in flight may take to finish at shutdown.
const drainTimeout = 10 * time.Second

// Options configure a server. An empty address turns its listener off.
type Options struct {
	Sources snapshot.Options

	GRPCAddress    string
	AdminAddress   string
	ReviewAddress  string
	ConsoleAddress string
	HTTP           HTTPOptions
	TLS            TLSOptions
	// DynamicMetadata is returned to every check over gRPC.
	DynamicMetadata bool
	// SocketMode is for Unix sockets; 0 leaves it to the umask.
	SocketMode fs.FileMode
	// ShutdownDelay is the time between failing health checks and closing the listeners.
	ShutdownDelay time.Duration
	// IdleTimeout is how long a connection may go without a request. The default is five minutes.
	IdleTimeout time.Duration
	// PollOnly turns file events off.
	PollOnly bool

	// DecisionLog and AuditLog are nil for none.
	DecisionLog, AuditLog io.Writer
	Log                   zerolog.Logger
	// LogBuffer, if set, is what Log writes to. Its dropped lines are a metric.
	LogBuffer *telemetry.OperationalLog
	// Reload makes the server read all its files again.
	Reload <-chan struct{}
	// Host is nil unless the server runs inside Envoy.
	Host Host
}

type server struct {
	Options
	decider atomic.Pointer[decide.Decider]
	// inquiry has the same decider, with its catalog.
	inquiry   atomic.Pointer[decide.Inquiry]
	readiness readiness
	// certificates is nil without TLS.
	certificates *certificates
	metrics      telemetry.Metrics
	// Each of these is nil when it is off. recent is the console's copy of the decision log.
	decisions, audit, recent *telemetry.DecisionLog
	tracer                   *telemetry.Tracer
	console                  *console.Console
}

// endpoint is one listener and what serves it.
type endpoint struct {
	flag, address string
	serve         func(net.Listener) error
	// drain waits for requests in flight until ctx ends, then drops them.
	drain func(ctx context.Context)
	// tune, if set, is given each new connection.
	tune func(socket)
	// whyLocal, if set, is why the endpoint may be on loopback or a Unix socket only.
	whyLocal string
	listener net.Listener
	// failure is why it stopped serving, if it did so by itself.
	failure error
	// connections counts those that are open.
	connections atomic.Int64
}

// serves are the endpoints' goroutines. The first to fail ends the server.
type serves struct {
	guard.Group
	fail context.CancelFunc
}

// Run serves until ctx ends, then finishes the checks in flight and flushes
// the logs. It fails at once if the policy does not load.
func Run(ctx context.Context, options Options) (err error) {
	options.IdleTimeout = cmp.Or(options.IdleTimeout, 5*time.Minute)
	s := &server{Options: options, readiness: readiness{health: health.NewServer()}}
	s.Sources.Serves = true
	if s.Host == nil {
		s.Host = alone{}
	}
	reloader, err := reload.New(reload.Options{
		Sources: s.Sources, PollOnly: s.PollOnly, Log: s.Log, Publish: s.publish, Reloaded: s.reloaded, Following: s.following,
	})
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
	if options.AuditLog != nil {
		s.audit = telemetry.NewAuditLog(options.AuditLog, s.Log)
		defer func() { err = errors.Join(err, s.audit.Close()) }()
	}
	if s.tracer, err = telemetry.NewTracer(ctx, s.Log); err != nil {
		return fmt.Errorf("tracing: %w", err)
	} else if s.tracer != nil {
		defer s.tracer.Close()
	}

	defer reloader.Close()
	s.readiness.setOpen(false)
	checks := []*endpoint{s.httpCheckEndpoint(), s.grpcEndpoint()}
	admin := s.adminEndpoint(checks)
	endpoints := []*endpoint{s.reviewEndpoint(), checks[0], checks[1], s.consoleEndpoint()}
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	running := &serves{fail: fail}
	s.Host.Attach(s)
	// Probes are answered during a long first load. Checks are not taken until it ends.
	if err = s.open(ctx, running, admin); err == nil {
		err = reloader.Start(ctx)
	}
	for _, e := range endpoints {
		if err == nil {
			err = s.open(ctx, running, e)
		}
	}
	if err == nil {
		s.readiness.setOpen(true)
		s.Log.Info().Msg("ready")
		s.Host.Ready()
		s.serveUntilDone(ctx, reloader)
	}
	drain(endpoints...)
	drain(admin)
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	running.Wait()
	for _, e := range append(endpoints, admin) {
		err = errors.Join(err, e.failure)
	}
	return err
}

func (s *server) serveUntilDone(ctx context.Context, reloader *reload.Reloader) {
	// Policy keeps following its files for as long as checks are taken.
	reloading, stop := context.WithCancel(context.WithoutCancel(ctx))
	var done guard.Group
	done.Go(func() { reloader.Run(reloading, s.Reload) })
	done.Go(func() { s.certificates.run(reloading) })
	<-ctx.Done()
	s.readiness.setOpen(false)
	s.Log.Info().Msg("shutting down")
	time.Sleep(s.ShutdownDelay)
	stop()
	done.Wait()
}

func (s *server) open(ctx context.Context, running *serves, e *endpoint) (err error) {
	if e.address == "" {
		return nil
	}
	if e.listener, err = s.Host.Listen(ctx, e.address, s.SocketMode); err != nil {
		return fmt.Errorf("%s: %w", e.flag, err)
	}
	if tcp, ok := e.listener.Addr().(*net.TCPAddr); ok && e.whyLocal != "" && !tcp.IP.IsLoopback() {
		return errors.Join(fmt.Errorf("%s: %s", e.flag, e.whyLocal), e.listener.Close())
	}
	s.Log.Info().Str("flag", e.flag).Stringer("address", e.listener.Addr()).Msg("listening")
	running.Go(func() {
		if e.failure = e.serve(&boundedListener{Listener: e.listener, open: &e.connections, refused: &s.metrics.RefusedConnections, tune: e.tune}); e.failure != nil {
			running.fail()
		}
	})
	return nil
}

func drain(endpoints ...*endpoint) {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	var drained guard.Group
	for _, e := range endpoints {
		drained.Go(func() { e.drain(ctx) })
	}
	drained.Wait()
}
