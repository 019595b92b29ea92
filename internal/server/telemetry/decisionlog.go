// Package telemetry reports to operators, by logs, metrics and traces.
package telemetry

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
)

// maxLoggedBytes bounds the request line's parts, and each reason.
const maxLoggedBytes = 4096

// maxDraftBytes keeps a rare huge line from holding on to its memory.
const maxDraftBytes = 64 << 10

// DecisionLog writes one line of JSON for each decision.
type DecisionLog struct {
	buffer *lineBuffer
	drafts sync.Pool
}

// NewDecisionLog starts a log to out. Trouble with out is reported on operational.
func NewDecisionLog(out io.Writer, operational zerolog.Logger) *DecisionLog {
	return &DecisionLog{buffer: newLineBuffer(out, flushDelay, operational)}
}

// Close writes out all lines so far.
func (l *DecisionLog) Close() error {
	if !l.buffer.close() {
		return errors.New("the decision log's destination is stalled: its last lines are lost")
	}
	return nil
}

// Record logs a result. Of the headers it writes only the
// request id, and of the query only the selectors: the rest may be credentials.
func (l *DecisionLog) Record(r *extauthz.Result) {
	requestID, _ := r.Request.Headers.Get("x-request-id")
	path, _, _ := strings.Cut(r.Request.Target, "?")
	draft, ok := l.drafts.Get().(*[]byte)
	if !ok {
		draft = new([]byte)
	}
	line := jsonText{bytes: (*draft)[:0]}.raw(`{"time":`).time(r.Time).
		text(`,"id":`, r.ID).
		text(`,"requestID":`, clip(requestID)).
		text(`,"method":`, clip(r.Request.Method)).
		text(`,"host":`, clip(r.Request.Host)).
		text(`,"path":`, clip(path)).
		raw(",").user(&r.User)
	if r.Impersonator != nil {
		line = line.raw(`,"impersonator":{`).user(r.Impersonator).raw("}")
	}
	if r.Review != "" {
		line = line.text(`,"review":`, r.Review).text(`,"reviewer":`, r.Reviewer)
	}
	if line = line.question(r); line.cut || len(path) > maxLoggedBytes {
		line = line.raw(`,"truncated":true`)
	}
	*draft = line.answer(r).raw("}\n").bytes
	l.buffer.add(*draft, r.Passes())
	if cap(*draft) <= maxDraftBytes {
		l.drafts.Put(draft)
	}
}

func clip(text string) string { return quote.Cut(text, maxLoggedBytes) }

func (j jsonText) question(r *extauthz.Result) jsonText {
	if r.Attributes != nil {
		j = j.raw(",").attributes(r.Attributes)
	}
	if len(r.Plan.Checks) > 1 {
		j = j.checks(`,"checks":`, r.Plan.Checks)
	}
	if r.Plan.Alternatives > 1 {
		j = j.number(`,"alternatives":`, r.Plan.Alternatives)
	}
	if len(r.ImpersonationChecks) > 0 {
		j = j.checks(`,"impersonationChecks":`, r.ImpersonationChecks)
	}
	return j.optional(`,"route":`, r.Plan.Route).lists(`,"values":`, r.Plan.Values)
}

func (j jsonText) answer(r *extauthz.Result) jsonText {
	if r.DryRun {
		j = j.raw(`,"dryRun":true`)
	}
	j = j.raw(`,"allowed":`).raw(strconv.FormatBool(r.Allowed())).
		number(`,"status":`, r.Status).
		text(`,"engine":`, r.Decision.Engine).
		text(`,"reason":`, clip(r.Decision.Reason)).
		optional(`,"detail":`, clip(r.Decision.Detail))
	if source := &r.Decision.Source; source.Object != "" {
		j = j.text(`,"source":{"object":`, source.Object)
		if source.File != "" {
			j = j.text(`,"file":`, source.File).number(`,"line":`, source.Line)
		}
		j = j.raw("}")
	}
	if r.Err != nil {
		j = j.text(`,"error":`, clip(r.Err.Error()))
	}
	return j.text(`,"revision":`, r.Revision)
}

func (j jsonText) user(user *attributes.User) jsonText {
	return j.text(`"user":`, user.Name).list(`,"groups":`, user.Groups).optional(`,"uid":`, user.UID).lists(`,"extra":`, user.Extra)
}

func (j jsonText) checks(key string, checks []attributes.Attributes) jsonText {
	return j.raw(key).raw("[").each(len(checks), func(j jsonText, i int) jsonText { return j.raw("{").attributes(&checks[i]).raw("}") }).end("]")
}

// attributes uses the shape of a SubjectAccessReview.
func (j jsonText) attributes(a *attributes.Attributes) jsonText {
	if !a.ResourceRequest {
		return j.text(`"nonResourceAttributes":{"path":`, a.Path).text(`,"verb":`, a.Verb).raw("}")
	}
	j = j.raw(`"resourceAttributes":{`)
	for _, field := range [...][2]string{
		{`"namespace":`, a.Namespace}, {`"verb":`, a.Verb}, {`"group":`, a.APIGroup}, {`"version":`, a.APIVersion},
		{`"resource":`, a.Resource}, {`"subresource":`, a.Subresource}, {`"name":`, a.Name},
	} {
		if field[1] != "" {
			j = j.text(field[0], field[1]).raw(",")
		}
	}
	if len(a.FieldSelector) > 0 {
		j = j.raw(`"fieldSelector":{"requirements":[`).each(len(a.FieldSelector), func(j jsonText, i int) jsonText {
			r := &a.FieldSelector[i]
			return j.requirement(r.Key, string(r.Operator), r.Values)
		}).end("]},")
	}
	if len(a.LabelSelector) > 0 {
		j = j.raw(`"labelSelector":{"requirements":[`).each(len(a.LabelSelector), func(j jsonText, i int) jsonText {
			r := &a.LabelSelector[i]
			return j.requirement(r.Key, string(r.Operator), r.Values)
		}).end("]},")
	}
	return j.end("}")
}

func (j jsonText) requirement(key, operator string, values []string) jsonText {
	j = j.text(`{"key":`, key).text(`,"operator":`, operator)
	if len(values) > 0 {
		j = j.list(`,"values":`, values)
	}
	return j.raw("}")
}
