package remote

import (
	"context"
	"fmt"
	"time"
)

const (
	// margin is left to the rest of the check, and for the way back to Envoy.
	margin = 20 * time.Millisecond
	// leastMargin holds however short the deadline, and however many waits one check has.
	leastMargin = 10 * time.Millisecond
)

var errTooSlow = fmt.Errorf("no answer in time for the caller: %w", context.DeadlineExceeded)

// GaveUpError is a failure of ours, such as the check's deadline. The server may be well, and about to answer.
type GaveUpError struct{ Err error }

func (e GaveUpError) Error() string { return e.Err.Error() }
func (e GaveUpError) Unwrap() error { return e.Err }

// await waits until done is closed, or shortly before the context's deadline.
// To Envoy a late answer is a failed call, which failure_mode_allow lets through.
func await(ctx context.Context, done <-chan struct{}) error {
	var tooSlow <-chan time.Time
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		tooSlow = time.After(left - min(max(left/2, leastMargin), margin))
	}
	select {
	case <-done:
		return nil
	case <-tooSlow:
		return GaveUpError{errTooSlow}
	case <-ctx.Done():
		return GaveUpError{ctx.Err()}
	}
}

// Sleep is the pause between two requests to a server. It returns false if ctx ends first.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
