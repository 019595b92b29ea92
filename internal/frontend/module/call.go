package module

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
)

// Call is a request that outlasts its first hook: it waits for its body or for an answer, or is an open stream.
// Its exported methods are for its worker.
type Call struct {
	filter *Filter
	// question changes only when the body comes or goes, and nothing else is reading it then.
	question decide.Question
	body     frontend.Lease
	// openAIErrors is from the answer that asked for the body.
	openAIErrors bool

	// mu is never held while a request is decided or logged, since a worker may be waiting for it.
	mu sync.Mutex
	// wake is nil once the request is over.
	wake func()
	// orders are for the worker to fetch, one each time that it is woken.
	orders []*Order
	cancel context.CancelFunc
	stream *stream
	sieve  *sieve
}

// Body takes the whole body, or more of it than MaxBodyBytes. The pieces last only for the call.
func (c *Call) Body(hook Hook, pieces []string) {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	var unread error
	if size > c.filter.MaxBodyBytes {
		unread = c.filter.errTooLarge()
	} else {
		unread = c.body.Grow(size)
	}
	if unread != nil {
		c.decideAside(unread)
		hook.Order(&Order{Action: Wait})
		return
	}

	var body strings.Builder
	body.Grow(size)
	for _, piece := range pieces {
		body.WriteString(piece)
	}
	c.question.Request.Body, c.question.Request.BodyKnown, c.question.BodyFollows = body.String(), true, false
	space := takeWorkspace()
	defer space.release()
	space.question = c.question
	c.filter.decideOnWorker(hook, space, c)
}

// decideAside answers on a goroutine. unread, if set, is why the request is refused without its body.
func (c *Call) decideAside(unread error) {
	f, q := c.filter, c.question
	ctx, cancel := context.WithTimeout(context.Background(), f.Timeout)
	c.mu.Lock()
	c.cancel = cancel
	c.mu.Unlock()
	guard.Go(func() {
		defer cancel()
		order := new(Order) // The binding resets the request, should this stay empty.
		defer func() { c.post(order) }()
		var decider *decide.Decider
		answer := frontend.Ask(ctx, f.current(), &q, func(current *decide.Decider) *decide.Answer {
			if decider = current; unread != nil {
				answer := rejectUnread(current, &q, unread)
				answer.Plan.OpenAIErrors = c.openAIErrors
				return answer
			}
			return f.decide(current, &q, func() *decide.Answer { return f.inTurn(ctx, current, &q, decideWhole) })
		})
		if answer.Needs == decide.NeedsBody {
			*order, c.openAIErrors = f.readBody(), answer.Plan.OpenAIErrors
			return
		}
		filled := new(Order)
		if filled.fill(answer, q.Request.Headers, f.DynamicMetadata); answer.Passes() {
			c.admit(decider, answer, filled)
		}
		order = filled
	})
}

// admit takes the answer and the order of a request that passes.
func (c *Call) admit(decider *decide.Decider, answer *decide.Answer, order *Order) {
	if readsReply(answer) {
		c.awaitReply(answer, order)
	} else if !answer.Stream {
		c.dropBody(0)
	} else if kept, ok := decider.OutlastsBody(answer); ok && len(answer.Request.Body) > workerBodyBytes {
		c.dropBody(kept)
	}
	if answer.Stream {
		c.watch(decider, answer)
	}
}

// asked returns a copy of the question, for a request that has passed.
func (c *Call) asked() *decide.Question {
	c.mu.Lock()
	defer c.mu.Unlock()
	q := c.question
	q.BodyFollows, q.HasGoneOn = false, true // A route that has come to read a body finds none, and refuses.
	return &q
}

// dropBody keeps a slow backend from using up the room for bodies. kept is how many of the body's bytes live on elsewhere.
func (c *Call) dropBody(kept int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wake != nil { // Close has given all back.
		c.body.Shrink(max(len(c.question.Request.Body)-kept, 0))
	}
	c.question.Request.Body, c.question.Request.BodyKnown = "", false
}

func rejectUnread(decider *decide.Decider, q *decide.Question, why error) *decide.Answer {
	answer := frontend.Reject(decider, q, why)
	if !errors.Is(why, frontend.ErrOverloaded) {
		decide.RefuseAsTooLarge(answer, why)
	}
	return answer
}

// post holds the lock while it wakes the worker, so that the binding's part of the request cannot go meanwhile.
func (c *Call) post(order *Order) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wake != nil {
		c.orders = append(c.orders, order)
		c.wake()
	}
}

// Resume gives the hook the order that the worker was woken for.
//
// anotherHoldsReply tells that another of Envoy's filters has stopped a piece of the backend's answer. A Forward would
// send that piece too, unread, as the filters share one buffer. So it waits: the piece will come, and wake the relay.
func (c *Call) Resume(hook Hook, anotherHoldsReply bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.orders) == 0 {
		return
	}
	order := c.orders[0]
	c.orders[0], c.orders = nil, c.orders[1:]
	if order.fromRelay && !anotherHoldsReply {
		order = c.sieve.relay.take(false)
	}
	hook.Order(order)
}

// Close is called once, when the request is over, however it ended.
func (c *Call) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wake = nil
	if c.cancel != nil {
		c.cancel()
	}
	if c.stream != nil {
		c.filter.forget(c.stream)
	}
	if c.sieve != nil {
		c.sieve.close()
	}
	c.body.Release()
}
