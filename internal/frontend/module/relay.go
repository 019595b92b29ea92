package module

import (
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
)

// relay takes an answer from a worker, which cannot wait, to a goroutine, and brings back what the caller may see.
//
// Envoy stops at each piece of the answer, and can be told to go on only once for each stop. So nothing is
// forwarded until all pieces so far have been dealt with: the rest would have to wait for the backend's next.
type relay struct {
	// wake has the worker call take.
	wake func()

	mu      sync.Mutex
	changed sync.Cond
	pieces  []string
	// end follows the pieces.
	end error
	// idle tells that the reader waits for a piece.
	idle bool
	out  *Order
	// held counts the bytes of pieces and of out. Of those, read are the reader's.
	held, read int
	lease      frontend.Lease
}

func newRelay(bodies *frontend.InFlight, wake func()) *relay {
	r := &relay{wake: wake, lease: frontend.Lease{From: bodies}}
	r.changed.L = &r.mu
	return r
}

func (r *relay) add(pieces []string, ended bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, piece := range pieces {
		if r.end == nil && piece != "" {
			if r.end = r.hold(len(piece)); r.end == nil {
				r.pieces = append(r.pieces, strings.Clone(piece))
			}
		}
	}
	if ended && r.end == nil {
		r.end = io.EOF
	}
	r.idle = false
	r.changed.Signal()
}

// hold lets a stream be one event ahead of its reader.
func (r *relay) hold(bytes int) error {
	if r.held+bytes > 2*maxReplyBytes {
		return errReplyTooLarge
	}
	err := r.lease.Grow(bytes)
	if err == nil {
		r.held += bytes
	}
	return err
}

func (r *relay) release(bytes int) {
	r.lease.Shrink(bytes)
	r.held -= bytes
}

func (r *relay) Read(into []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.pieces) == 0 && r.end == nil {
		if r.idle {
			r.changed.Wait()
		} else if r.idle = true; r.out != nil {
			r.mu.Unlock() // The worker takes the call's lock first.
			r.wake()
			r.mu.Lock()
		}
	}
	if len(r.pieces) == 0 {
		return 0, r.end
	}
	n := copy(into, r.pieces[0])
	if r.pieces[0] = r.pieces[0][n:]; r.pieces[0] == "" {
		r.pieces = r.pieces[1:]
	}
	r.read += n
	return n, nil
}

// letGo is for a reader that is done with what it has read.
func (r *relay) letGo() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.release(r.read)
	r.read = 0
}

// send takes the order with the headers, or nil once they have been sent.
func (r *relay) send(head *Order, body []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if errors.Is(r.end, errCallerLeft) {
		return r.end
	} else if err := r.hold(len(body)); err != nil {
		return err
	}
	if head != nil {
		r.out = head
	} else if r.out == nil {
		r.out = new(Order)
	}
	r.out.Action, r.out.Body = Forward, append(r.out.Body, body...)
	return nil
}

// take returns what is to be forwarded now. With last, that is the end of the answer.
func (r *relay) take(last bool) (order *Order) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.out == nil || !r.idle && !last {
		return &Order{Action: Hold}
	}
	order, r.out = r.out, nil
	r.release(len(order.Body))
	return order
}

var errCallerLeft = errors.New("the request is over")

func (r *relay) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pieces, r.out, r.read, r.end = nil, nil, 0, errCallerLeft
	r.release(r.held)
	r.changed.Signal()
}
