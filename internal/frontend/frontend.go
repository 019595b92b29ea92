// Package frontend has what the front ends share. Each is a package below this one, which reads
// a transport's request into a question, and writes the answer back.
package frontend

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
)

// Core is the service behind a front end.
type Core interface {
	// Current returns what decides a request that arrives now, and the time.
	Current() (*decide.Decider, time.Time)
	// Report takes each answer once, before it is sent. A panic refuses the answer.
	Report(ctx context.Context, answer *decide.Answer)
}

// Ask has ask fill in the question and answer it, and reports an answer that Needs nothing. A panic becomes a refusal:
// under failure_mode_allow, Envoy forwards the request when the call itself fails.
func Ask(ctx context.Context, core Core, q *decide.Question, ask func(*decide.Decider) *decide.Answer) (answer *decide.Answer) {
	var decider *decide.Decider
	defer func() {
		if value := recover(); value != nil {
			answer = decider.Reject(&decide.Question{Time: q.Time}, cause.Internal, errors.New("internal error"))
			decide.RefuseOnPanic(answer, value)
		}
		if answer.Needs == 0 {
			Report(ctx, core, answer)
		}
	}()
	decider, q.Time = core.Current()
	return ask(decider)
}

// Report hands an answer to the core, and refuses it if that panics.
func Report(ctx context.Context, core Core, answer *decide.Answer) {
	defer func() { decide.RefuseOnPanic(answer, recover()) }()
	core.Report(ctx, answer)
}

// Reject answers a request that could not be read.
func Reject(decider *decide.Decider, q *decide.Question, err error) *decide.Answer {
	if errors.Is(err, ErrOverloaded) {
		return decider.Reject(q, cause.Unavailable, ErrOverloaded)
	}
	return decider.Reject(q, cause.Malformed, err)
}

// durationHeader makes Envoy end the request to the backend after that many milliseconds. It takes 0 for never.
const durationHeader = "x-envoy-upstream-stream-duration-ms"

// WithStreamDuration adds the header by which Envoy ends a stream, and which it keeps from the backend.
func WithStreamDuration(set attributes.Headers, a *decide.Answer) attributes.Headers {
	if a.StreamEnds.IsZero() {
		return set
	}
	// Envoy's timers take no more than 2^31 seconds, and ten years will do.
	duration := min(max(a.StreamEnds.Sub(a.Time), time.Millisecond), 10*365*24*time.Hour)
	return append(set, attributes.Header{Name: durationHeader, Value: strconv.FormatInt(duration.Milliseconds(), 10)})
}
