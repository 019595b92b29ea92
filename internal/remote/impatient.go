package remote

import (
	"context"
	"errors"
	"sync"
	"time"
)

// patience bounds the work under an Impatient. Only costly CEL, or thousands of checks, come near it.
const patience = 5 * time.Millisecond

var errWouldWait = errors.New("the caller cannot wait")

// Impatient is the context of a thread that others are waiting for. Under it each call gives up before
// it starts, and it ends a few milliseconds after someone first asks whether it has.
type Impatient struct {
	context.Context

	mu     sync.Mutex
	gaveUp bool
	// timed is made only when it is needed, since setting a timer can wake another thread.
	timed  context.Context
	cancel context.CancelFunc
	ends   time.Time
}

type impatientKey struct{}

// Value goes through timed, where package context finds how to derive from it without a goroutine.
func (c *Impatient) Value(key any) any {
	if key == (impatientKey{}) {
		return c
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timed != nil {
		return c.timed.Value(key)
	}
	return c.Context.Value(key)
}

// Err implements context.Context.
func (c *Impatient) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timed == nil && time.Until(c.end()) > 0 {
		return c.Context.Err()
	}
	return c.withTimer().Err()
}

// Done implements context.Context.
func (c *Impatient) Done() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.withTimer().Done()
}

func (c *Impatient) end() time.Time {
	if c.ends.IsZero() {
		c.ends = time.Now().Add(patience)
	}
	return c.ends
}

func (c *Impatient) withTimer() context.Context {
	if c.timed == nil {
		c.timed, c.cancel = context.WithDeadline(c.Context, c.end())
	}
	return c.timed
}

// Close tells whether anything may have been left undone for want of time.
func (c *Impatient) Close() (gaveUp bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timed != nil {
		c.gaveUp = c.gaveUp || c.timed.Err() != nil
		c.cancel()
	}
	return c.gaveUp
}

// MayWait is false under an Impatient, whose work then counts as left undone.
func MayWait(ctx context.Context) bool {
	c, barred := ctx.Value(impatientKey{}).(*Impatient)
	if barred {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.gaveUp = true
	}
	return !barred
}
