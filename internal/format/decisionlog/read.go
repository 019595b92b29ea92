package decisionlog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kube-extauthz/kube-extauthz/internal/format/instant"
)

// maxLineBytes is far above the longest line that the server's limits allow. An audit event's large bodies do not count.
const maxLineBytes = 32 << 20

// Reader streams a decision log or a Kubernetes audit log.
type Reader struct {
	// Read counts the decisions so far. Unreadable counts lines that are not JSON
	// or lack their answer, such as a torn last one, and Other those that hold no
	// decision, such as the operational log's, or a request's other stages.
	Read, Unreadable, Other int
	// FirstUnreadable is a line number.
	FirstUnreadable int

	text *bufio.Reader
	// err is why reading ended.
	err error
	// mismatch says why the first unreadable line is, if that is known.
	mismatch error
}

// NewReader reads UTF-8 or, after a byte order mark, UTF-16.
func NewReader(log io.Reader) *Reader {
	const size = 256 << 10
	return &Reader{text: bufio.NewReaderSize(transform.NewReader(bufio.NewReaderSize(log, size), unicode.BOMOverride(transform.Nop)), size)}
}

// Lines yields each decision. Call Err after the last.
func (r *Reader) Lines() iter.Seq[*Line] {
	return func(yield func(*Line) bool) {
		// Decoding costs as much as deciding, so it runs ahead on another processor.
		batches, stop := make(chan []decoded, 4), make(chan struct{})
		defer close(stop)
		go r.decode(batches, stop)
		for batch := range batches {
			for i := range batch {
				switch line := &batch[i]; {
				case line.unreadable:
					if r.Unreadable++; r.FirstUnreadable == 0 {
						r.FirstUnreadable = line.number
					}
				case line.Status == 0:
					r.Other++
				default:
					line.inferCause()
					if r.Read++; !yield(&line.Line) {
						return
					}
				}
			}
		}
	}
}

func (r *Reader) decode(batches chan<- []decoded, stop <-chan struct{}) {
	const batchLines, batchBytes = 64, 1 << 20
	defer close(batches)
	decoder := newDecoder()
	defer func() { r.mismatch = decoder.firstMismatch }()
	for number := 1; r.err == nil; {
		batch := make([]decoded, 0, batchLines)
		for size := 0; len(batch) < batchLines && size < batchBytes && r.err == nil; number++ {
			var text []byte
			text, r.err = r.nextLine()
			if text = bytes.TrimSpace(text); len(text) > 0 {
				before := len(batch)
				batch, size = decoder.appendLine(batch, text, number), size+len(text)
				if err := checkTimes(batch[before:]); err != nil {
					batch, r.err = batch[:before], err
				}
			}
		}
		select {
		case batches <- batch:
		case <-stop:
			return
		}
	}
}

// checkTimes keeps a request from being decided at another time than its own. A line may have no time.
func checkTimes(lines []decoded) error {
	for i := range lines {
		if line := &lines[i]; !line.unreadable && line.Status != 0 && line.Time != "" {
			if _, err := instant.Parse(line.Time); err != nil {
				return fmt.Errorf("line %d: time: %w", line.number, err)
			}
		}
	}
	return nil
}

// nextLine's text is good until the next call. The last one comes with io.EOF.
func (r *Reader) nextLine() ([]byte, error) {
	piece, err := r.text.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return piece, err
	}
	var long longLine
	for long.add(piece); errors.Is(err, bufio.ErrBufferFull); long.add(piece) {
		if len(long.text) > maxLineBytes {
			return nil, fmt.Errorf("a line is longer than %d MiB", maxLineBytes>>20)
		}
		piece, err = r.text.ReadSlice('\n')
	}
	return long.text, err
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
			"ResponseComplete, uncompressed and with one JSON object on each line")
	}
	return nil
}
