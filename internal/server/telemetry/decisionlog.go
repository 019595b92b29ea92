// Package telemetry reports to operators, by logs, metrics and traces.
package telemetry

import (
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
)

// DecisionLog writes one line of JSON for each decision.
type DecisionLog struct {
	buffer *lineBuffer
	// asEvents is for the audit log.
	asEvents bool
}

// NewDecisionLog starts a log to out. Trouble with out is reported on operational.
func NewDecisionLog(out io.Writer, operational zerolog.Logger) *DecisionLog {
	return &DecisionLog{buffer: newLineBuffer("decision", out, flushDelay, operational)}
}

// NewAuditLog is NewDecisionLog for lines that are Kubernetes audit Events.
func NewAuditLog(out io.Writer, operational zerolog.Logger) *DecisionLog {
	return &DecisionLog{buffer: newLineBuffer("audit", out, flushDelay, operational), asEvents: true}
}

// Close writes out all lines so far.
func (l *DecisionLog) Close() error {
	if !l.buffer.close() {
		return fmt.Errorf("the %s log's destination is stalled: its last lines are lost", l.buffer.name)
	}
	return nil
}

// MayWait tells whether Record could have to wait for the destination. A nil log never does.
func (l *DecisionLog) MayWait() bool { return l != nil && l.buffer.crowded.Load() }

// Record logs a result.
func (l *DecisionLog) Record(r *decide.Answer) {
	// Anyone can cause refusals, but not these.
	mattersMore := r.Passes() || r.EndsStream != ""
	// A line always encodes, and the buffer counts what it drops.
	if l.asEvents {
		_ = lineOf(r).WriteEvent(lineWriter{l.buffer, mattersMore})
		return
	}
	draft := drafts.Get().(*[decisionlog.MaxTextBytes]byte) //nolint:errcheck // The pool holds nothing else.
	defer drafts.Put(draft)
	if line, ok := appendPlain(draft[:0], r); ok {
		l.buffer.add(line, mattersMore)
		return
	}
	_ = lineOf(r).Write(lineWriter{l.buffer, mattersMore})
}

var drafts = sync.Pool{New: func() any { return new([decisionlog.MaxTextBytes]byte) }}

const (
	requestIDHeader = "x-request-id"
	userAgentHeader = "user-agent"
)

// lineOf takes only the request id and the user agent from the headers, and only the selectors from the query: the rest may be credentials.
func lineOf(r *decide.Answer) *decisionlog.Line {
	line := &decisionlog.Line{
		Time: r.Time.UTC().Format(decisionlog.TimeLayout), ID: r.ID, Method: r.Request.Method, Host: r.Request.Host, ClientAddress: r.ClientAddress,
		Identity: decisionlog.IdentityOf(&r.User), Review: r.Review, ImpersonationChecks: decisionlog.ChecksOf(r.ImpersonationChecks),
		Route: r.Plan.Route, Values: r.Plan.Values, DryRun: r.DryRun, Filtered: r.Filtered, Allowed: r.Allowed(), Status: r.Status,
		Cause: r.Cause, Engine: r.Decision.Engine, Reason: r.Decision.Reason, Detail: r.Decision.Detail, Revision: r.Revision,
		EndsStream: r.EndsStream, Scopes: r.User.Scopes,
	}
	line.RequestID, _ = r.Request.Headers.Get(requestIDHeader)
	line.UserAgent, _ = r.Request.Headers.Get(userAgentHeader)
	line.Path, _, _ = strings.Cut(r.Request.Target, "?")
	if r.Impersonator != nil {
		line.Impersonator = new(decisionlog.IdentityOf(r.Impersonator))
	}
	if r.Review != "" {
		line.Reviewer = new(r.Reviewer)
	}
	if r.Attributes != nil {
		line.Check = decisionlog.CheckOf(r.Attributes)
	}
	if len(r.Plan.Checks) > 1 || line.RefusedImpersonation() {
		line.Checks = decisionlog.ChecksOf(r.Plan.Checks)
	}
	if len(line.Checks)+len(line.ImpersonationChecks) > 0 {
		line.UpToGrant = new(r.UpToGrant)
	}
	if r.Plan.Alternatives > 1 {
		line.Alternatives = r.Plan.Alternatives
	}
	if source := r.Decision.Source; source.Object != "" {
		if line.Source = (&decisionlog.Source{Object: source.Object, Team: source.Team}); source.File != "" {
			line.Source.Place = &decisionlog.Place{File: source.File, Line: source.Line}
		}
	}
	if r.Passes() && !r.StreamEnds.IsZero() {
		line.StreamEnds = r.StreamEnds.UTC().Format(decisionlog.TimeLayout)
	}
	if r.Err != nil {
		line.Error = r.Err.Error()
	}
	return line
}
