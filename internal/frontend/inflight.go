package frontend

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
)

const (
	// defaultBytesInFlight holds 10,000 ordinary checks, or two of the largest.
	defaultBytesInFlight = 80 << 20
	// RequestOverhead stands for the stack and the stream of any request.
	RequestOverhead = 4 << 10
	// ordinaryBytes is the most that a request may hold and still use the half that is kept from large ones.
	ordinaryBytes = 32 << 10
)

// ErrOverloaded refuses a request that would pass the limit.
var ErrOverloaded = errors.New("too many bytes of requests are in flight")

// InFlight counts the bytes that one listener's requests hold.
type InFlight struct {
	limit int64
	held  atomic.Int64
}

// NewInFlight takes zero for the default limit.
func NewInFlight(limit int64) *InFlight { return &InFlight{limit: cmp.Or(limit, defaultBytesInFlight)} }

// Lease is one request's part of them.
type Lease struct {
	From  *InFlight
	bytes int64
}

// Grow takes more bytes, or fails with ErrOverloaded and takes none.
func (l *Lease) Grow(bytes int) error {
	limit := l.From.limit
	if l.bytes+int64(bytes) > ordinaryBytes {
		limit /= 2
	}
	for {
		held := l.From.held.Load()
		if held+int64(bytes) > limit {
			return ErrOverloaded
		}
		if l.From.held.CompareAndSwap(held, held+int64(bytes)) {
			l.bytes += int64(bytes)
			return nil
		}
	}
}

// Shrink gives some bytes back.
func (l *Lease) Shrink(bytes int) {
	l.From.held.Add(-int64(bytes))
	l.bytes -= int64(bytes)
}

// Release gives all bytes back.
func (l *Lease) Release() { l.Shrink(int(l.bytes)) }

// TakeHTTP leases a request's headers now, and its body as that is read: a length that
// is only announced takes nothing. Each byte of the body counts as weight bytes.
func (l *Lease) TakeHTTP(request *http.Request, weight int) (*http.Request, error) {
	bytes := RequestOverhead + len(request.RequestURI)
	for name, values := range request.Header {
		for _, value := range values {
			bytes += len(name) + len(value)
		}
	}
	leased := *request
	leased.Body = leasedBody{request.Body, l, weight}
	return &leased, l.Grow(bytes)
}

type leasedBody struct {
	io.ReadCloser
	lease  *Lease
	weight int
}

func (b leasedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if full := b.lease.Grow(n * b.weight); full != nil {
		return 0, full
	}
	return n, err
}
