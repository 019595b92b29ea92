package remote

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/guard"
)

var errClosed = errors.New("closed")

// Func asks a server. It may outlive the check that started it, so it must
// point to no part of that check's request.
type Func[V any] func(ctx context.Context) (V, error)

// recovering turns a panic into an error, as no caller is on a call's goroutine to do that.
func (ask Func[V]) recovering(ctx context.Context) (answer V, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	return ask(ctx)
}

// Calls runs one call at a time for each question. A call belongs to no caller:
// it goes on when they give up, so that even a slow server fills a cache. It is
// safe for concurrent use.
//
// x/sync/singleflight would not do: it can neither refuse nor end a call.
type Calls[V any] struct {
	Timeout time.Duration
	// MaxInFlight bounds the goroutines and sockets that a stalled server can hold.
	MaxInFlight int
	// Disconnect, if set, closes what the calls left open. It is called only after Retire or Close.
	Disconnect func()

	running guard.Group

	mu                            sync.Mutex
	inFlight                      map[Key]*call[V]
	callers                       int
	connected, retired, closed    bool
	shared, overloaded, abandoned uint64
}

// call's outcome may be read once done is closed.
type call[V any] struct {
	cancel context.CancelFunc
	done   chan struct{}

	answer V
	err    error
	// dropped marks a call that was cancelled because nobody waited for it.
	dropped bool
}

// Do joins the call in flight for a key, or starts one, and waits for it until
// shortly before the context's deadline. admit, if set, may refuse a new call.
func (c *Calls[V]) Do(ctx context.Context, key Key, admit func() error, ask Func[V]) (none V, _ error) {
	if !MayWait(ctx) {
		return none, GaveUpError{errWouldWait}
	}
	defer stepAside(ctx)()
	c.change(func() { c.callers++ })
	defer c.change(func() { c.callers-- })
	for {
		joined, err := c.join(key, admit, ask)
		if err != nil {
			return none, err
		}
		if err := await(ctx, joined.done); err != nil {
			c.change(func() { c.abandoned++ })
			return none, err
		}
		if !joined.dropped {
			return joined.answer, joined.err
		}
	}
}

// Start is Do without the wait.
func (c *Calls[V]) Start(key Key, admit func() error, ask Func[V]) {
	c.join(key, admit, ask) //nolint:errcheck // Nobody needs this call's outcome.
}

func (c *Calls[V]) join(key Key, admit func() error, ask Func[V]) (*call[V], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch joined := c.inFlight[key]; {
	case joined != nil:
		c.shared++
		return joined, nil
	case c.closed:
		return nil, GaveUpError{errClosed}
	case len(c.inFlight) >= c.MaxInFlight:
		c.overloaded++
		return nil, GaveUpError{fmt.Errorf("%d calls are in flight already", c.MaxInFlight)}
	case admit != nil:
		if err := admit(); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.Timeout)
	started := &call[V]{cancel: cancel, done: make(chan struct{})}
	if c.inFlight == nil {
		c.inFlight = map[Key]*call[V]{}
	}
	c.inFlight[key], c.connected = started, true
	c.running.Go(func() {
		started.answer, started.err = ask.recovering(ctx)
		cancel()
		c.change(func() { delete(c.inFlight, key) })
		close(started.done)
	})
	return started, nil
}

// Retire is for calls whose answers only a few last checks can want. It fails
// none of them, not even one that has yet to ask. But from now on, whenever no
// caller waits, the calls in flight end and the connections are closed.
func (c *Calls[V]) Retire() { c.change(func() { c.retired = true }) }

// Close ends the calls in flight, and waits for them. Later calls fail.
func (c *Calls[V]) Close() {
	c.change(func() {
		c.retired, c.closed = true, true
		for _, call := range c.inFlight {
			call.cancel()
		}
	})
	c.running.Wait()
}

// change makes a change under the lock, and then does what Retire promises.
func (c *Calls[V]) change(apply func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	apply()
	if c.retired && c.callers == 0 {
		for _, call := range c.inFlight {
			call.dropped = true
			call.cancel()
		}
	}
	if c.retired && c.connected && len(c.inFlight) == 0 && c.Disconnect != nil {
		c.connected = false
		c.Disconnect()
	}
}
