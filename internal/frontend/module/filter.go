package module

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/override"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
)

// workerBodyBytes is the largest body that is parsed on a worker.
const workerBodyBytes = 32 << 10

// Filter is the filter in one of Envoy's chains.
type Filter struct {
	*Service
	Config
	DynamicMetadata bool
	// ClaimsKey is the flag --jwt-authn-metadata-key.
	ClaimsKey string
}

// workspace is the memory for one call from a worker.
type workspace struct {
	decide.Workspace
	question decide.Question
	order    Order
	// headers has room for those of a browser's request.
	headers [32]attributes.Header
	remove  [4]string
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func takeWorkspace() *workspace {
	space := workspaces.Get().(*workspace) //nolint:errcheck // The pool holds nothing else.
	space.order.Remove = space.remove[:0]
	return space
}

func (w *workspace) release() {
	*w = workspace{} // It would keep the caller's credentials.
	workspaces.Put(w)
}

// Begin takes a request's headers. Most requests get their answer here, and need no Call.
func (f *Filter) Begin(hook Hook, in *Incoming) {
	space := takeWorkspace()
	defer space.release()
	q := &space.question
	q.Request.Headers, q.ChecksAgain, q.Filters = space.headers[:0], true, true
	in.read(q, f.ClaimsKey)
	f.decideOnWorker(hook, space, nil)
}

// decideOnWorker gives the hook its order. call is nil if the request has none yet.
func (f *Filter) decideOnWorker(hook Hook, space *workspace, call *Call) {
	q, core := &space.question, f.current()
	kept := func() *Call {
		if call == nil {
			call = f.newCall(hook, *q)
		}
		return call
	}
	needs := decide.NeedsToWait
	if !core.ReportMayWait() && len(q.Request.Body) <= workerBodyBytes {
		q.Workspace, q.CannotWait = &space.Workspace, true
		var decider *decide.Decider
		answer := frontend.Ask(context.Background(), core, q, func(current *decide.Decider) *decide.Answer {
			decider = current
			return f.decide(current, q, func() *decide.Answer { return current.Decide(context.Background(), q) })
		})
		if needs = answer.Needs; needs == decide.NeedsBody {
			kept().openAIErrors = answer.Plan.OpenAIErrors
		} else if needs == 0 {
			space.order.fill(answer, q.Request.Headers, f.DynamicMetadata)
			if answer.Passes() && (call != nil || answer.Stream || readsReply(answer)) {
				kept().admit(decider, answer, &space.order)
			}
		}
	}
	switch needs {
	case decide.NeedsBody:
		space.order = f.readBody()
	case decide.NeedsToWait:
		kept().decideAside(nil)
		space.order = Order{Action: Wait}
	}
	hook.Order(&space.order)
}

func (f *Filter) readBody() Order { return Order{Action: ReadBody, MaxBodyBytes: f.MaxBodyBytes} }

// decide wraps the Decider's answer in what the filter's configuration says about bodies.
func (f *Filter) decide(decider *decide.Decider, q *decide.Question, ask func() *decide.Answer) (answer *decide.Answer) {
	if f.MethodInBody && q.BodyFollows && override.MayBeInBody(&q.Request) {
		answer = decider.Reject(q, cause.Malformed, f.errTooLarge())
		answer.Needs = decide.NeedsBody
	} else {
		answer = ask()
	}
	if answer.Needs == decide.NeedsBody && announcedBytes(q.Request.Headers) > f.MaxBodyBytes {
		decide.RefuseAsTooLarge(answer, f.errTooLarge())
	}
	return answer
}

func (f *Filter) errTooLarge() error {
	return fmt.Errorf("the body must be checked, and is larger than %d bytes", f.MaxBodyBytes)
}

func announcedBytes(headers attributes.Headers) int {
	text, _ := headers.Get("content-length")
	bytes, _ := strconv.Atoi(text) //nolint:errcheck // Without a length, the body is counted as it comes.
	return bytes
}

// newCall copies what the question has from a workspace.
func (f *Filter) newCall(hook Hook, q decide.Question) *Call {
	q.Workspace, q.CannotWait, q.Request.Headers = nil, false, slices.Clone(q.Request.Headers)
	c := &Call{filter: f, question: q, body: frontend.Lease{From: f.bodies}}
	c.wake = hook.Keep(c)
	return c
}
