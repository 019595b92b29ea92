package telemetry

import (
	"strconv"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
)

// appendPlain appends what lineOf(r).Write would, for the usual answer: one check at most, and short ASCII
// text. It returns false for any other. A test holds the two together, and docs/performance.md has what it saves.
func appendPlain(out []byte, r *decide.Answer) ([]byte, bool) {
	if len(r.User.Extra)+len(r.ImpersonationChecks)+len(r.Plan.Values)+len(r.Review)+len(r.Decision.Detail)+len(r.EndsStream) > 0 ||
		len(r.Plan.Checks) > 1 || r.Plan.Alternatives > 1 || r.Impersonator != nil || r.DryRun || r.Filtered || r.Err != nil || r.Attributes != nil && len(r.Attributes.Properties) > 0 {
		return nil, false
	}
	w := plainWriter{out: append(out, '{'), ok: true}
	w.request(r)
	w.text(`"user":`, r.User.Name).list(`"groups":[`, r.User.Groups).optional(`"uid":`, r.User.UID)
	if len(r.User.Scopes) > 0 {
		w.list(`"scopes":[`, r.User.Scopes)
	}
	if r.Attributes != nil {
		w.check(r.Attributes)
	}
	w.optional(`"route":`, r.Plan.Route).raw(`"allowed":`).raw(strconv.FormatBool(r.Allowed())).number(`,"status":`, r.Status)
	w.optional(`"cause":`, string(r.Cause)).text(`"engine":`, r.Decision.Engine).text(`"reason":`, r.Decision.Reason)
	if source := &r.Decision.Source; source.Object != "" {
		w.raw(`"source":{`).text(`"object":`, source.Object)
		if source.File != "" {
			w.text(`"file":`, source.File).number(`"line":`, source.Line)
		}
		w.optional(`"team":`, source.Team).end("},")
	}
	if r.Passes() && !r.StreamEnds.IsZero() {
		w.time(`"streamEnds":`, r.StreamEnds)
	}
	w.text(`"revision":`, r.Revision).end("}\n")
	return w.out, w.ok
}

// plainWriter puts a comma after each value.
type plainWriter struct {
	out []byte
	ok  bool
}

func (w *plainWriter) request(r *decide.Answer) {
	requestID, _ := r.Request.Headers.Get(requestIDHeader)
	userAgent, _ := r.Request.Headers.Get(userAgentHeader)
	path, _, _ := strings.Cut(r.Request.Target, "?")
	w.time(`"time":`, r.Time).text(`"id":`, r.ID).text(`"requestID":`, requestID)
	w.text(`"method":`, r.Request.Method).text(`"host":`, r.Request.Host).text(`"path":`, path)
	if r.ClientAddress.IsValid() {
		w.raw(`"clientAddress":"`)
		w.out = append(r.ClientAddress.WithZone("").AppendTo(w.out), `",`...)
	}
	w.optional(`"userAgent":`, userAgent)
}

func (w *plainWriter) check(a *attributes.Attributes) {
	if !a.ResourceRequest {
		w.raw(`"nonResourceAttributes":{`).optional(`"path":`, a.Path).optional(`"verb":`, a.Verb).end("},")
		return
	}
	w.raw(`"resourceAttributes":{`).optional(`"namespace":`, a.Namespace).optional(`"verb":`, a.Verb).optional(`"group":`, a.APIGroup)
	w.optional(`"version":`, a.APIVersion).optional(`"resource":`, a.Resource).optional(`"subresource":`, a.Subresource).optional(`"name":`, a.Name)
	if len(a.FieldSelector) > 0 {
		w.raw(`"fieldSelector":{"requirements":[`)
		for _, term := range a.FieldSelector {
			w.term(term.Key, string(term.Operator), term.Values)
		}
		w.end("]},")
	}
	if len(a.LabelSelector) > 0 {
		w.raw(`"labelSelector":{"requirements":[`)
		for _, term := range a.LabelSelector {
			w.term(term.Key, string(term.Operator), term.Values)
		}
		w.end("]},")
	}
	w.end("},")
}

func (w *plainWriter) term(key, operator string, values []string) {
	w.raw("{").text(`"key":`, key).text(`"operator":`, operator)
	if len(values) > 0 {
		w.list(`"values":[`, values)
	}
	w.end("},")
}

func (w *plainWriter) raw(json string) *plainWriter {
	w.out = append(w.out, json...)
	return w
}

// text gives up long before a Line would be cut.
func (w *plainWriter) text(key, text string) *plainWriter {
	w.ok = w.ok && len(w.out)+len(text) <= decisionlog.MaxTextBytes
	if w.ok {
		w.out, w.ok = quote.AppendASCII(append(w.out, key...), text)
		w.out = append(w.out, ',')
	}
	return w
}

func (w *plainWriter) optional(key, text string) *plainWriter {
	if text == "" {
		return w
	}
	return w.text(key, text)
}

func (w *plainWriter) list(opening string, texts []string) *plainWriter {
	w.raw(opening)
	for _, text := range texts {
		w.text("", text)
	}
	return w.end("],")
}

func (w *plainWriter) number(key string, n int) *plainWriter {
	w.out = append(strconv.AppendInt(append(w.out, key...), int64(n), 10), ',')
	return w
}

// time writes decisionlog.TimeLayout by way of RFC 3339, the one layout that Go does not interpret.
func (w *plainWriter) time(key string, at time.Time) *plainWriter {
	out := at.UTC().AppendFormat(w.raw(key).raw(`"`).out, time.RFC3339)
	// A leading 1 keeps the zeros, and gives way to the point, where the Z was.
	point := len(out) - 1
	out = strconv.AppendInt(out[:point], int64(1e6+at.Nanosecond()/1e3), 10)
	out[point] = '.'
	w.out = append(out, `Z",`...)
	return w
}

func (w *plainWriter) end(closing string) *plainWriter {
	if last := len(w.out) - 1; w.out[last] == ',' {
		w.out = w.out[:last]
	}
	return w.raw(closing)
}
