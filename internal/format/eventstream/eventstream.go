// Package eventstream reads and writes server-sent events, as the HTML standard defines them.
package eventstream

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
)

// MediaType is that of a stream.
const MediaType = "text/event-stream"

// Event is what stands between two blank lines. One with no field was a comment, which keeps a connection open.
type Event struct {
	Type, Retry, Data string
	// ID is nil unless the event sets it.
	ID *string
}

// Append writes the event in the one form that every reader takes alike.
func (e *Event) Append(out []byte) []byte {
	start := len(out)
	field := func(name, value string) { out = append(append(append(out, name...), value...), '\n') }
	if e.Type != "" {
		field("event: ", e.Type)
	}
	if e.ID != nil {
		field("id: ", *e.ID)
	}
	if e.Retry != "" {
		field("retry: ", e.Retry)
	}
	// Some clients note an id only if the event has a line of data.
	if e.Data != "" || e.ID != nil {
		for line := range strings.SplitSeq(e.Data, "\n") {
			field("data: ", line)
		}
	}
	if len(out) == start {
		field(":", "")
	}
	return append(out, '\n')
}

// Read yields each event as soon as it is whole, and stops after an error. As a browser does, it drops one that the stream's end cuts short.
func Read(stream io.Reader, maxEventBytes int) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		lines := lineReader{Reader: bufio.NewReader(stream)}
		var event Event
		var data []string
		size := 0
		for first := true; ; first = false {
			line, err := lines.next(maxEventBytes - size)
			if errors.Is(err, errTooLong) {
				err = fmt.Errorf("has an event of more than %d bytes", maxEventBytes)
			}
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(nil, err)
				}
				return
			}
			if first {
				line = strings.TrimPrefix(line, "\ufeff")
			}
			if line == "" && size > 0 {
				if event.Data = strings.Join(data, "\n"); !yield(new(event), nil) {
					return
				}
				event, data, size = Event{}, nil, 0
			}
			size += len(line)
			name, value, _ := strings.Cut(line, ":")
			switch value = strings.TrimPrefix(value, " "); name {
			case "data":
				data = append(data, value)
			case "event":
				event.Type = value
			case "id":
				event.ID = &value
			case "retry":
				event.Retry = value
			}
		}
	}
}

var errTooLong = errors.New("the line is too long")

// lineReader ends a line at CR, LF or both, without waiting to see what follows a CR.
// A bufio.Scanner would keep the room for its longest line for as long as the stream is open.
type lineReader struct {
	*bufio.Reader
	afterCR bool
}

func (r *lineReader) next(maxBytes int) (string, error) {
	var line strings.Builder
	for {
		c, err := r.ReadByte()
		if err != nil {
			return "", err
		}
		endsCRLF := r.afterCR && c == '\n'
		r.afterCR = c == '\r'
		switch {
		case endsCRLF:
		case c == '\r' || c == '\n':
			return line.String(), nil
		case line.Len() >= maxBytes:
			return "", errTooLong
		default:
			line.WriteByte(c)
		}
	}
}
