package acceptance_test

import (
	"encoding/hex"
	"net"
	"net/http"
	"strings"
	"testing"

	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc/metadata"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	envoysTrace, envoysSpan = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	envoysParent            = "00-" + envoysTrace + "-" + envoysSpan
	clientsTrace            = "11111111111111111111111111111111"
	clientsParent           = "traceparent: 00-" + clientsTrace + "-2222222222222222-01"
)

func TestTracesContinueEnvoys(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			receiver := testkit.StartCollector(t)
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.URLs[protocol])
			t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
			t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "api-key s3cr3t")
			t.Setenv("OTEL_SERVICE_NAME", "shop-authz")
			server := testkit.Start(t, "--http-addr=127.0.0.1:0",
				"--policy", testkit.File(t, "p.yaml", tenantPolicy), "--token-auth-file", testkit.File(t, "t.csv", "s3cr3t,a,1"))
			send := func(parent, target string) testkit.Answer {
				ctx := metadata.AppendToOutgoingContext(t.Context(), "traceparent", parent, "x-authz-metadata", "true")
				request := testkit.RawRequest("GET", target, testkit.Bearer("s3cr3t"), "cookie: s3cr3t", clientsParent)
				return testkit.Unpack(testkit.Must(server.Client.Check(ctx, request)))
			}
			allowed := send(envoysParent+"-01", allowedTarget+"?key=s3cr3t")
			send(envoysParent+"-00", "/unsampled")
			send(envoysParent+"-01", "/latin-\xe9")
			send("", pods+"?fieldSelector=metadata.name%3Ds3cr3t")
			check := testkit.Must(http.NewRequest(http.MethodGet, "http://"+server.Address("--http-addr")+"/over-http", nil))
			check.Header.Set("traceparent", envoysParent+"-01")
			response, err := http.DefaultClient.Do(check)
			testkit.Check(t, err)
			testkit.Check(t, response.Body.Close())
			server.Stop()

			received, text := receiver.Spans()
			spans := map[string]*tracev1.Span{}
			for _, span := range received {
				spans[testkit.SpanAttribute(span, "url.path")] = span
			}
			for path, result := range map[string]string{allowedTarget: "allowed", "/latin-?": "denied", "/over-http": "denied"} {
				span := spans[path]
				if hex.EncodeToString(span.GetTraceId()) != envoysTrace || hex.EncodeToString(span.GetParentSpanId()) != envoysSpan || testkit.SpanAttribute(span, "authz.result") != result {
					t.Errorf("%s: want a child of Envoy's span that is %s, got %v", path, result, span)
				}
			}
			if span := spans[allowedTarget]; testkit.SpanAttribute(span, "authz.id") != allowed.ID || testkit.SpanAttribute(span, "authz.source") != "RoleBinding a/a-tenant" {
				t.Errorf("the span does not say why: %v", span)
			}
			if span := spans[pods]; span == nil || len(span.GetParentSpanId()) > 0 || hex.EncodeToString(span.GetTraceId()) == clientsTrace {
				t.Errorf("without Envoy's context, want a trace of our own: %v", span)
			}
			if len(spans) != 4 || !strings.Contains(text, "shop-authz") || strings.Contains(text+server.Stderr.String(), "s3cr3t") {
				t.Errorf("want four spans of shop-authz, and no secret:\n%s", text)
			}
		})
	}
}

func TestTracingCanBeSwitchedOff(t *testing.T) {
	for name, value := range map[string]string{"OTEL_SDK_DISABLED": "true", "OTEL_TRACES_EXPORTER": "none", "OTEL_TRACES_SAMPLER": "parentbased_always_off"} {
		t.Run(name, func(t *testing.T) {
			receiver := testkit.StartCollector(t)
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.URLs["http/protobuf"])
			t.Setenv(name, value)
			server := testkit.Start(t)
			expect(t, server, "403 - GET / | "+clientsParent)
			server.Stop()
			if spans, text := receiver.Spans(); len(spans) > 0 {
				t.Errorf("got %s", text)
			}
		})
	}
}

func TestAStalledCollectorFailsNoCheckAndNoShutdown(t *testing.T) {
	deaf := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer deaf.Close() //nolint:errcheck // It never accepted anything.
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+deaf.Addr().String())
	t.Setenv("OTEL_BSP_MAX_QUEUE_SIZE", "4")
	t.Setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "2")
	server := testkit.Start(t, "--authorization-mode=AlwaysAllow")
	for range 50 {
		expect(t, server, "200 - GET /")
	}
	if exit := server.Stop(); exit != 0 || !strings.Contains(server.Stderr.String(), "the last spans are lost") {
		t.Errorf("exit %d", exit)
	}
}
