// Package klogsink brings what Kubernetes' libraries log into our own log.
package klogsink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/rs/zerolog"
	"k8s.io/klog/v2"
)

// Install sends klog's lines to log, for the whole process. Call it before
// anything uses klog.
//
// klog goes on dropping its verbose lines, whatever log's level: client-go's
// include request bodies, and with them tokens.
func Install(log zerolog.Logger) {
	klog.SetLogger(logr.New(sink{log: log.With().Str("logger", "kubernetes").Logger()}))
}

type sink struct {
	log    zerolog.Logger
	values []any
}

func (sink) Init(logr.RuntimeInfo)  {}
func (sink) Enabled(level int) bool { return level == 0 }

func (s sink) Info(_ int, message string, values ...any) {
	s.write(zerolog.InfoLevel, nil, message, values)
}

func (s sink) Error(err error, message string, values ...any) {
	s.write(zerolog.ErrorLevel, err, message, values)
}

func (s sink) WithValues(values ...any) logr.LogSink {
	return sink{s.log, slices.Concat(s.values, values)}
}

func (s sink) WithName(name string) logr.LogSink { return s.WithValues("name", name) }

// write nests the values, so that none can take the key of one of our fields.
func (s sink) write(level zerolog.Level, err error, message string, values []any) {
	event := s.log.WithLevel(level).Err(err)
	if values = slices.Concat(s.values, values); len(values) > 1 {
		details := event.CreateDict()
		for i := 1; i < len(values); i += 2 {
			details.Str(fmt.Sprint(values[i-1]), fmt.Sprint(values[i]))
		}
		event.Dict("details", details)
	}
	event.Msg(strings.TrimSpace(message))
}
