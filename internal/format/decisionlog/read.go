package decisionlog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	jsoniter "github.com/json-iterator/go"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLineBytes is far above the longest line that the server's limits allow.
const maxLineBytes = 32 << 20

// Reader streams a log.
type Reader struct {
	// Read counts the decisions so far. Unreadable counts lines that are not JSON
	// or lack their answer, such as a torn last one, and Other those that hold no
	// decision, such as the operational log's.
	Read, Unreadable, Other int
	// FirstUnreadable is a line number.
	FirstUnreadable int

	scanner *bufio.Scanner
}

// NewReader reads UTF-8 or, after a byte order mark, UTF-16.
func NewReader(log io.Reader) *Reader {
	scanner := bufio.NewScanner(transform.NewReader(bufio.NewReaderSize(log, 256<<10), unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(make([]byte, 256<<10), maxLineBytes)
	return &Reader{scanner: scanner}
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
					if r.Read++; !yield(&line.Line) {
						return
					}
				}
			}
		}
	}
}

type decoded struct {
	Line
	number     int
	unreadable bool
}

func (r *Reader) decode(batches chan<- []decoded, stop <-chan struct{}) {
	const batchLines, batchBytes = 64, 1 << 20
	defer close(batches)
	// encoding/json would take three times as long.
	json := jsoniter.Config{CaseSensitive: true}.Froze()
	for number, more := 1, true; more; {
		batch := make([]decoded, 0, batchLines)
		for size := 0; len(batch) < batchLines && size < batchBytes; number++ {
			if more = r.scanner.Scan(); !more {
				break
			}
			if text := bytes.TrimSpace(r.scanner.Bytes()); len(text) > 0 {
				batch, size = append(batch, decoded{number: number}), size+len(text)
				line := &batch[len(batch)-1]
				line.unreadable = json.Unmarshal(text, &line.Line) != nil || !line.whole()
			}
		}
		select {
		case batches <- batch:
		case <-stop:
			return
		}
	}
}

// Err reports a failure to read, and input that is no decision log at all.
func (r *Reader) Err() error {
	switch err := r.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("a line is longer than %d MiB", maxLineBytes>>20)
	case err != nil:
		return err
	case r.Read == 0 && r.Unreadable+r.Other > 0:
		return errors.New("no line is a decision: expected the server's --decision-log, one JSON object on each line")
	}
	return nil
}
