package telemetry

import (
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
)

// RecordBatch logs answers of one call that have the same subject and status, many to a line. Its lines
// have only the half of the buffer that refusals have, so no check ever waits for them. l may be nil.
func (l *DecisionLog) RecordBatch(answers []*decide.Answer) {
	for l != nil && len(answers) > 0 {
		line := lineOf(answers[0])
		line.Gather(func(yield func(decisionlog.Batched) bool) {
			for _, answer := range answers[1:] {
				if !yield(batchedOf(answer)) {
					return
				}
			}
		})
		answers = answers[1+len(line.Batch):]
		// A line always encodes, and the buffer counts what it drops.
		if out := (lineWriter{buffer: l.buffer}); l.asEvents {
			_ = line.WriteEvent(out)
		} else {
			_ = line.Write(out)
		}
	}
}

func batchedOf(r *decide.Answer) decisionlog.Batched {
	b := decisionlog.Batched{
		ID: r.ID, Values: r.Plan.Values, Cause: r.Cause, Engine: r.Decision.Engine, Source: r.Decision.Source.Object, Detail: r.Decision.Detail,
	}
	if r.Attributes != nil {
		b.Check = decisionlog.CheckOf(r.Attributes)
	}
	if len(r.Plan.Checks) > 1 {
		b.Checks = decisionlog.ChecksOf(r.Plan.Checks)
	}
	if r.Plan.Alternatives > 1 {
		b.Alternatives = r.Plan.Alternatives
	}
	if b.Source == "" {
		b.Reason = r.Decision.Reason
	}
	if r.Err != nil {
		b.Error = r.Err.Error()
	}
	return b
}
