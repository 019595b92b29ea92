package telemetry

import (
	"context"
	"net/http"
	"strings"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/metadata"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
)

const (
	serviceName = "kube-extauthz"
	// maxSpanValueBytes keeps a queue full of spans small, whatever clients send.
	maxSpanValueBytes = 256
)

// Tracer exports one span for each decision.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
	log      zerolog.Logger
}

// NewTracer follows the OTEL_* variables. It returns nil if they ask for no traces.
func NewTracer(ctx context.Context, log zerolog.Logger) (*Tracer, error) {
	if wanted, err := tracingWanted(); !wanted {
		return nil, err
	}
	redirectLibrary(log)
	// The environment comes last, so that it can rename the service.
	self, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", serviceName)), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, err
	}
	// The batcher drops spans when its queue is full, and so never blocks.
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(self), sdktrace.WithBatcher(exporter))
	log.Info().Msg("exporting traces")
	return &Tracer{provider, provider.Tracer(serviceName), log}, nil
}

// Close exports the spans so far. A collector that is down fails no shutdown.
func (t *Tracer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		t.log.Warn().Err(err).Msg("the last spans are lost")
	}
}

// ContinueHTTP takes the trace that a proxy names in a check over HTTP.
func (*Tracer) ContinueHTTP(ctx context.Context, header http.Header) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(header))
}

// continueGRPC reads the call's metadata, which is Envoy's. The headers inside
// the check are the client's, who must not choose what is sampled.
func continueGRPC(ctx context.Context) context.Context {
	parents := metadata.ValueFromIncomingContext(ctx, "traceparent")
	if len(parents) != 1 {
		return ctx
	}
	state := strings.Join(metadata.ValueFromIncomingContext(ctx, "tracestate"), ",")
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parents[0], "tracestate": state})
}

// Record makes a result's span after the fact, so the pipeline knows nothing of tracing.
func (t *Tracer) Record(ctx context.Context, r *decide.Answer) {
	_, span := t.tracer.Start(continueGRPC(ctx), "authorize", trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(r.Time))
	defer span.End()
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(spanAttributes(r)...)
	// A refusal is a job done. The text of an error stays in the decision log.
	if r.Status == http.StatusServiceUnavailable || r.Err != nil && !r.Allowed() {
		span.SetStatus(codes.Error, "the request could not be decided")
	}
}

// spanAttributes leave out headers, the query, and all that a route may have
// taken from either: traces have more readers than the decision log.
func spanAttributes(r *decide.Answer) []attribute.KeyValue {
	list := append(make([]attribute.KeyValue, 0, 12), attribute.Int("authz.status", r.Status))
	add := func(key, value string) {
		if value != "" {
			// A copy lets go of the whole check. One invalid byte would fail the whole batch.
			value = strings.ToValidUTF8(strings.Clone(value[:min(len(value), maxSpanValueBytes)]), "?")
			list = append(list, attribute.String(key, value))
		}
	}
	path, _, _ := strings.Cut(r.Request.Target, "?")
	add("authz.id", r.ID)
	add("authz.result", outcomeOf(r).result.String())
	add("authz.engine", r.Decision.Engine)
	add("authz.source", r.Decision.Source.Object)
	add("authz.route", r.Plan.Route)
	add("authz.review", r.Review)
	add("authz.revision", r.Revision)
	add("http.request.method", r.Request.Method)
	add("url.path", path)
	return list
}
