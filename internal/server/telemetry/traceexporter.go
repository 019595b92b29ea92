package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
)

// otlpSetting prefers the variable for traces to the one for all signals.
func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// tracingWanted departs from OpenTelemetry's default, which is to export to
// localhost unasked.
func tracingWanted() (bool, error) {
	switch exporter := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER")); {
	case exporter == "none", strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"):
		return false, nil
	case exporter == "":
		return otlpSetting("ENDPOINT") != "", nil
	case exporter == "otlp":
		return true, nil
	default:
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %q, and can be otlp or none", exporter)
	}
}

func newExporter(ctx context.Context) (*otlptrace.Exporter, error) {
	switch protocol := strings.ToLower(otlpSetting("PROTOCOL")); protocol {
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("the OTLP protocol is %q, and can be http/protobuf or grpc", protocol)
	}
}

// redirectLibrary takes over OpenTelemetry's own reports, which it would write
// straight to stderr. It has no way to do so for one provider alone.
func redirectLibrary(log zerolog.Logger) {
	// A collector that is down fails every batch.
	sampled := log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second})
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { sampled.Error().Err(err).Msg("tracing failed") }))
	otel.SetLogger(logr.New(settingsSink{log}))
}

// settingsSink logs that a setting is bad, and not what it is: the library
// quotes OTEL_EXPORTER_OTLP_HEADERS, which holds credentials.
type settingsSink struct{ log zerolog.Logger }

func (s settingsSink) Error(_ error, step string, _ ...any) {
	s.log.Error().Str("step", step).Msg("an OTEL_* variable is not valid, and is ignored")
}

func (settingsSink) Init(logr.RuntimeInfo)            {}
func (settingsSink) Enabled(int) bool                 { return false }
func (settingsSink) Info(int, string, ...any)         {}
func (s settingsSink) WithValues(...any) logr.LogSink { return s }
func (s settingsSink) WithName(string) logr.LogSink   { return s }
