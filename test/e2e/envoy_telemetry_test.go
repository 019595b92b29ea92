//go:build e2e

package e2e_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
)

func TestEnvoyLogsOurMetadata(t *testing.T) {
	t.Parallel()
	eachBootstrap(t, func(t *testing.T, s shipped) {
		format := "access %RESPONSE_CODE%"
		for _, key := range []string{"user", "groups", "engine", "route", "resourceAttributes:namespace", "id"} {
			format += " %DYNAMIC_METADATA(envoy.filters.http.ext_authz:" + key + ")%"
		}
		backend, _ := startEcho(t)
		logging := s.inManager(fmt.Sprintf(`access_log:
- name: stderr
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StderrAccessLog
    log_format: {text_format_source: {inline_string: %q}}`, format+"\n"))
		flags := shopFlags(t, testkit.File(t, "rbac.yaml", orderRoles()))
		declining := logging.start(t, backend, flags...)
		declining.send("GET "+ownOrders, "", asAnn)
		declining.proxy.WaitUntil("logs none, as shipped", func() bool { return strings.Contains(declining.proxy.Output.String(), "access 200 - - - - - -\n") })

		if s.isModule() {
			flags = append(flags, "--dynamic-metadata")
		} else {
			logging = logging.below("timeout: 0.5s", `initial_metadata: [{key: x-authz-metadata, value: "true"}]`)
		}
		g := logging.start(t, backend, flags...)
		for path, want := range map[string]string{
			ownOrders:   `access 200 ann ["dev","oncall","system:authenticated"] RBAC orders a `,
			otherOrders: `access 403 ann ["dev","oncall","system:authenticated"] - orders b `,
		} {
			g.send("GET "+path, "", asAnn)
			var id string
			g.proxy.WaitUntil("logs "+want, func() bool {
				_, rest, _ := strings.Cut(g.proxy.Output.String(), want)
				var whole bool
				id, _, whole = strings.Cut(rest, "\n")
				return whole
			})
			if line := g.authz.Logged(testkit.Answer{ID: id}); line.Path != path {
				t.Errorf("the id in Envoy's line for %s names %+v", path, line)
			}
		}
	}, sidecar(), module())
}

func TestEnvoyAndWeShareATrace(t *testing.T) {
	eachBootstrap(t, func(t *testing.T, s shipped) {
		collector := testkit.StartCollector(t)
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URLs["http/protobuf"])
		t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
		backend, _ := startEcho(t)
		g := s.inManager(`tracing:
  provider:
    name: otel
    typed_config:
      "@type": type.googleapis.com/envoy.config.trace.v3.OpenTelemetryConfig
      service_name: envoy
      grpc_service: {envoy_grpc: {cluster_name: collector}}`).with("static_resources:", `layered_runtime:
  layers: [{name: static, static_layer: {tracing.opentelemetry.min_flush_spans: 1}}]
static_resources:`).below("clusters:", `- name: collector
  load_assignment:
    cluster_name: collector
    endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {`+envoy.Socket(strings.TrimPrefix(collector.URLs["grpc"], "http://"))+`}}}}]}]
  `+http2Options).start(t, backend, shopFlags(t, testkit.File(t, "rbac.yaml", orderRoles()))...)
		id := g.send("GET "+otherOrders, "", asAnn).decisionID()

		var lineage []string
		testkit.Eventually(t, "our span and its ancestors have arrived", func() bool {
			spans, _ := collector.Spans()
			lineage = nil
			for i := slices.IndexFunc(spans, func(span *tracev1.Span) bool { return testkit.SpanAttribute(span, "authz.id") == id }); i >= 0; {
				child := spans[i]
				if lineage = append(lineage, child.GetName()); len(child.GetParentSpanId()) == 0 {
					return true
				}
				i = slices.IndexFunc(spans, func(span *tracev1.Span) bool {
					return bytes.Equal(span.GetSpanId(), child.GetParentSpanId()) && bytes.Equal(span.GetTraceId(), child.GetTraceId())
				})
			}
			return false
		})
		if len(lineage) != 3 || lineage[0] != "authorize" || lineage[2] != "ingress" {
			t.Errorf("want our span, Envoy's for the check and Envoy's for the request; got %q", lineage)
		}
	}, sidecar(), httpService())
}
