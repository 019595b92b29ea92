package telemetry

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/module"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
)

const (
	metricPrefix = "kube_extauthz_"
	// maxScrapes at once are served; another gets a 503.
	maxScrapes = 8
)

// Metrics are a server's Prometheus metrics. A scrape makes its series from the
// snapshot in use, so those of a route, webhook or issuer go when it does.
// The zero value is ready for use, and safe for concurrent use.
type Metrics struct {
	Reloads Reloads
	// RefusedConnections counts those that a full listener closed.
	RefusedConnections atomic.Uint64

	decisions decisionCounts
	latency   latencies
	snapshot  atomic.Pointer[snapshot.Built]
	cluster   atomic.Pointer[cluster.Follower]
}

// Record counts a result, with no lock and no allocation.
func (m *Metrics) Record(r *decide.Answer) {
	m.decisions.record(r)
	m.latency.record(time.Since(r.Time))
}

// SetSnapshot precedes the publishing of a snapshot. Calls must not overlap.
func (m *Metrics) SetSnapshot(next *snapshot.Built) {
	for s := next; s != nil; s = s.Newer() {
		m.decisions.addEngines(s.Engines)
	}
	if last := m.snapshot.Swap(next); last == nil || last.Routes != next.Routes {
		m.decisions.setRoutes(next.Routes)
	}
}

// SetCluster adds the health of a cluster that is followed.
func (m *Metrics) SetCluster(source *cluster.Follower) { m.cluster.Store(source) }

// Process is what a scrape reads from outside Metrics. A nil part is off.
type Process struct {
	Ready            func() bool
	Decisions, Audit *DecisionLog
	Operational      *OperationalLog
	Streams          *module.StreamCounts
}

// Handler serves the metrics, with the usual ones of Go and of the process.
func (m *Metrics) Handler(process Process) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collector(func(s scrape) {
			process.collect(s)
			m.collect(s)
		}))
	// A compressor takes a megabyte, to shrink a page of a few kilobytes.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		DisableCompression: true, MaxRequestsInFlight: maxScrapes, ErrorHandling: promhttp.ContinueOnError,
	})
}

func (m *Metrics) collect(s scrape) {
	m.decisions.collect(s)
	m.latency.collect(s)
	m.Reloads.collect(s)
	s.counter("connections_refused_total", "Connections closed because their listener was full.").add(m.RefusedConnections.Load())
	if current := m.snapshot.Load(); current != nil {
		s.gauge("policy_info", "The revision that decides.", "revision").set(1, current.Revision)
		s.gauge("policy_objects", "Manifests loaded from files.").set(float64(current.Loaded))
		s.gauge("policy_warnings", "Warnings about the files in use.").set(float64(len(current.Problems)))
		expiry := s.gauge("policy_next_expiry_timestamp_seconds", "When the next Grant, or the next DenyRule, expires.", "kind")
		for kind, when := range current.NextExpiries(time.Now()) {
			expiry.set(timestamp(when), kind)
		}
		collectTeams(s, current)
		collectWebhooks(s, current.Webhooks())
		collectTokens(s, current.Identity.Stats())
	}
	if source := m.cluster.Load(); source != nil {
		collectCluster(s, source.Status())
	}
}

func (p Process) collect(s scrape) {
	s.gauge("ready", "Whether health checks pass.").set(oneIf(p.Ready()))
	if p.Streams != nil {
		s.gauge("open_streams", "Streams that the module goes on checking.").set(float64(p.Streams.Open.Load()))
		s.counter("streams_ended_total", "Streams that the module ended because they were no longer allowed.").add(p.Streams.Ended.Load())
	}
	dropped := s.counter("log_lines_dropped_total", "Lines lost to a stalled or failing destination.", "log")
	for _, log := range []*DecisionLog{p.Decisions, p.Audit} {
		if log != nil {
			dropped.add(log.buffer.dropped.Load(), log.buffer.name)
		}
	}
	if p.Operational != nil {
		dropped.add(p.Operational.buffer.dropped.Load(), p.Operational.buffer.name)
	}
}
