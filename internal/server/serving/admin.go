package serving

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"

	"google.golang.org/grpc/health"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/kube-extauthz/kube-extauthz/internal/identity/signed"
	"github.com/kube-extauthz/kube-extauthz/internal/server/console"
	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
)

// readiness is what /readyz and gRPC health report.
type readiness struct {
	health *health.Server
	mu     sync.Mutex
	// open lasts from the end of start-up to the start of shutdown. refusing is while every check is a 503.
	open, refusing bool
}

func (r *readiness) setOpen(open bool)         { r.set(&r.open, open) }
func (r *readiness) setRefusing(refusing bool) { r.set(&r.refusing, refusing) }

func (r *readiness) set(field *bool, value bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*field = value
	status := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if r.open && !r.refusing {
		status = grpc_health_v1.HealthCheckResponse_SERVING
	}
	r.health.SetServingStatus("", status)
	r.health.SetServingStatus(authv3.Authorization_ServiceDesc.ServiceName, status)
}

func (r *readiness) ready() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open && !r.refusing
}

// adminEndpoint reports as not ready while one of these takes no connection. gRPC health goes on
// passing then: whoever can ask for it has a connection, which still works.
func (s *server) adminEndpoint(checks []*endpoint) *endpoint {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.readiness.ready() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		for _, e := range checks {
			if e.connections.Load() >= maxConnections {
				http.Error(w, e.flag+" has no room for another connection", http.StatusServiceUnavailable)
				return
			}
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.Handle("GET /metrics", s.metrics.Handler(telemetry.Process{
		Ready: s.readiness.ready, Streams: s.Host.Streams(), Decisions: s.decisions, Audit: s.audit, Operational: s.LogBuffer,
	}))
	mux.HandleFunc("GET /.well-known/jwks.json", s.servePublicKeys)
	return s.httpEndpoint("--admin-addr", s.AdminAddress, mux, nil)
}

// servePublicKeys gives backends the keys of the identity token.
func (s *server) servePublicKeys(w http.ResponseWriter, _ *http.Request) {
	decider := s.decider.Load()
	if decider == nil {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	issuer, signs := decider.Identities.(*signed.Issuer)
	if !signs {
		http.Error(w, "this server signs no identity token: give it --identity-token-key", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "max-age=60")
	_ = json.NewEncoder(w).Encode(issuer.PublicKeys()) //nolint:errcheck // The caller has left.
}

// consoleEndpoint sets s.console, which its drain ends.
func (s *server) consoleEndpoint() *endpoint {
	if s.ConsoleAddress == "" {
		return &endpoint{drain: func(context.Context) {}}
	}
	s.console = console.New()
	// It is a log of its own, so that --decision-log can be off or stalled.
	s.recent = telemetry.NewDecisionLog(&s.console.Recent, s.Log.With().Str("flag", "--console-addr").Logger())
	e := s.httpEndpoint("--console-addr", s.ConsoleAddress, s.console.Handler(), nil)
	e.whyLocal = "the console shows the policy to whoever connects: use a loopback address or a Unix socket"
	drain := e.drain
	e.drain = func(ctx context.Context) {
		// Neither a browser nor a profile is worth delaying shutdown for.
		ended, end := context.WithCancel(ctx)
		end()
		drain(ended)
		_ = s.recent.Close() // Its destination is memory, which does not stall.
	}
	return e
}
