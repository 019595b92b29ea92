package testkit

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	collectorv1 "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// Collector takes traces over both of OTLP's protocols.
type Collector struct {
	collectorv1.UnimplementedTraceServiceServer
	// URLs are by protocol: "http/protobuf" or "grpc".
	URLs map[string]string

	mu       sync.Mutex
	received collectorv1.ExportTraceServiceRequest
}

// StartCollector runs one until the test ends.
func StartCollector(t *testing.T) *Collector {
	r := new(Collector)
	overHTTP := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		export := new(collectorv1.ExportTraceServiceRequest)
		if err := proto.Unmarshal(Must(io.ReadAll(request.Body)), export); err != nil || request.URL.Path != "/v1/traces" {
			t.Errorf("%s: %v", request.URL, err)
		}
		_, _ = r.Export(request.Context(), export)
	}))
	t.Cleanup(overHTTP.Close)
	listener, overGRPC := Must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	collectorv1.RegisterTraceServiceServer(overGRPC, r)
	go func() { _ = overGRPC.Serve(listener) }()
	t.Cleanup(overGRPC.Stop)
	r.URLs = map[string]string{"http/protobuf": overHTTP.URL, "grpc": "http://" + listener.Addr().String()}
	return r
}

// Export implements OTLP over gRPC.
func (r *Collector) Export(_ context.Context, export *collectorv1.ExportTraceServiceRequest) (*collectorv1.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	proto.Merge(&r.received, export)
	return new(collectorv1.ExportTraceServiceResponse), nil
}

// Spans returns the spans so far, and all that was received as text.
func (r *Collector) Spans() ([]*tracev1.Span, string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var spans []*tracev1.Span
	for _, resource := range r.received.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			spans = append(spans, scope.GetSpans()...)
		}
	}
	return spans, r.received.String()
}

// SpanAttribute returns a text attribute, or "".
func SpanAttribute(span *tracev1.Span, key string) string {
	for _, attribute := range span.GetAttributes() {
		if attribute.GetKey() == key {
			return attribute.GetValue().GetStringValue()
		}
	}
	return ""
}
