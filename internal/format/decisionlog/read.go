package decisionlog

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kube-extauthz/kube-extauthz/internal/guard"
)

const gzipMagic = "\x1f\x8b"

// Reader streams a decision log or a Kubernetes audit log.
type Reader struct {
	// Read counts the decisions so far. Unreadable counts lines that are not JSON
	// or lack their answer, such as a torn last one, and Other those that hold no
	// decision, such as the operational log's, or a request's other stages.
	Read, Unreadable, Other int
	// FirstUnreadable is a line number.
	FirstUnreadable int

	log io.Reader
	// err is why reading ended.
	err error
	// mismatch says why the first unreadable line is, if that is known.
	mismatch error
}

// NewReader reads UTF-8 or, after a byte order mark, UTF-16. Either may be gzipped.
func NewReader(log io.Reader) *Reader { return &Reader{log: log} }

func textOf(log io.Reader) (*bufio.Reader, error) {
	const size = 256 << 10
	buffered := bufio.NewReaderSize(log, size)
	start, err := buffered.Peek(len(gzipMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	log = buffered
	if string(start) == gzipMagic {
		if log, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	return bufio.NewReaderSize(transform.NewReader(log, unicode.BOMOverride(transform.Nop)), size), nil
}

// Lines yields each decision. Call Err after the last.
func (r *Reader) Lines() iter.Seq[*Line] {
	return func(yield func(*Line) bool) {
		// Decoding costs as much as deciding, so it runs ahead on another processor.
		batches, stop := make(chan []decoded, 4), make(chan struct{})
		defer close(stop)
		guard.Go(func() { r.decode(batches, stop) })
		for batch := range batches {
			for i := range batch {
				switch line := &batch[i]; {
				case line.unreadable:
					r.Unreadable++
					if r.FirstUnreadable == 0 {
						r.FirstUnreadable = line.number
					}
				case line.Status == 0:
					r.Other++
				default:
					line.inferCause()
					for decision := range line.decisions() {
						r.Read++
						if !yield(decision) {
							return
						}
					}
				}
			}
		}
	}
}

func (r *Reader) decode(batches chan<- []decoded, stop <-chan struct{}) {
	defer close(batches)
	text, err := textOf(r.log)
	if err != nil {
		r.err = err
		return
	}
	s := &scanner{text: text, decoder: newDecoder(), batches: batches, stop: stop}
	s.run()
	r.err, r.mismatch = s.err, s.firstMismatch
}

// Err reports a failure to read, and input that is no log of decisions at all.
func (r *Reader) Err() error {
	switch {
	case !errors.Is(r.err, io.EOF):
		return r.err
	case r.Read == 0 && r.mismatch != nil:
		return fmt.Errorf("no line is a decision: %w", r.mismatch)
	case r.Read == 0 && r.Unreadable+r.Other > 0:
		return errors.New("no line is a decision: expected the server's --decision-log, or a Kubernetes audit log with the stage " +
			"ResponseComplete, in JSON")
	}
	return nil
}
