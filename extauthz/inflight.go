package extauthz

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
	// requestOverhead stands for the stack and the stream of any request.
	requestOverhead = 4 << 10
	// ordinaryBytes is the most that a request may hold and still use the half that is kept from large ones.
	ordinaryBytes = 32 << 10
)

var errOverloaded = errors.New("too many bytes of requests are in flight")

// inFlight counts the bytes that one listener's requests hold.
type inFlight struct {
	limit int64
	held  atomic.Int64
}

func (s *Service) newInFlight() *inFlight {
	return &inFlight{limit: cmp.Or(s.MaxBytesInFlight, defaultBytesInFlight)}
}

// lease is one request's part of them.
type lease struct {
	from  *inFlight
	bytes int64
}

// grow takes more bytes, or fails with errOverloaded and takes none.
func (l *lease) grow(bytes int) error {
	limit := l.from.limit
	if l.bytes+int64(bytes) > ordinaryBytes {
		limit /= 2
	}
	for {
		held := l.from.held.Load()
		if held+int64(bytes) > limit {
			return errOverloaded
		}
		if l.from.held.CompareAndSwap(held, held+int64(bytes)) {
			l.bytes += int64(bytes)
			return nil
		}
	}
}

func (l *lease) release() {
	l.from.held.Add(-l.bytes)
	l.bytes = 0
}

// takeHTTP leases a request's headers now, and its body as that is read: a length that
// is only announced takes nothing. Each byte of the body counts as weight bytes.
func (l *lease) takeHTTP(request *http.Request, weight int) (*http.Request, error) {
	bytes := requestOverhead + len(request.RequestURI)
	for name, values := range request.Header {
		for _, value := range values {
			bytes += len(name) + len(value)
		}
	}
	leased := *request
	leased.Body = leasedBody{request.Body, l, weight}
	return &leased, l.grow(bytes)
}

type leasedBody struct {
	io.ReadCloser
	lease  *lease
	weight int
}

func (b leasedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if full := b.lease.grow(n * b.weight); full != nil {
		return 0, full
	}
	return n, err
}

// refuseUnread refuses a request that could not be read.
func (r *Result) refuseUnread(status int, err error) {
	if errors.Is(err, errOverloaded) {
		status, err = http.StatusServiceUnavailable, errOverloaded
	}
	r.refuse(status, err.Error())
}
