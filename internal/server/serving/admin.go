package serving

import (
	"io"
	"net/http"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
)

func (s *server) setReady(ready bool) {
	s.ready.Store(ready)
	status := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if ready {
		status = grpc_health_v1.HealthCheckResponse_SERVING
	}
	s.health.SetServingStatus("", status)
	s.health.SetServingStatus(authv3.Authorization_ServiceDesc.ServiceName, status)
}

// adminDoor reports as not ready while one of these takes no connection. gRPC health goes on
// passing then: whoever can ask for it has a connection, which still works.
func (s *server) adminDoor(checks []*door) *door {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.ready.Load() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		for _, d := range checks {
			if d.connections.Load() >= maxConnections {
				http.Error(w, d.flag+" has no room for another connection", http.StatusServiceUnavailable)
				return
			}
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.Handle("GET /metrics", s.metrics.Handler(telemetry.Process{Ready: s.ready.Load, Decisions: s.decisions, Operational: s.LogBuffer}))
	return s.httpDoor("--admin-addr", s.AdminAddress, mux, nil)
}
