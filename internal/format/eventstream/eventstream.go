// Package eventstream reads and writes server-sent events, as the HTML standard defines them.
package eventstream

import (
	"bufio"
	"bytes"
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
		lines := bufio.NewScanner(stream)
		lines.Buffer(nil, maxEventBytes+1)
		lines.Split(new(splitter).line)
		var event Event
		var data []string
		size := 0
		for first := true; size <= maxEventBytes && lines.Scan(); first = false {
			line := lines.Text()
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
		if err := lines.Err(); size > maxEventBytes || errors.Is(err, bufio.ErrTooLong) {
			yield(nil, fmt.Errorf("has an event of more than %d bytes", maxEventBytes))
		} else if err != nil {
			yield(nil, err)
		}
	}
}

// splitter ends a line at CR, LF or both, without waiting to see what follows a CR.
type splitter struct {
	afterCR bool
	// searched keeps a long line that comes in small pieces from being searched again for each.
	searched int
}

func (s *splitter) line(data []byte, _ bool) (advance int, line []byte, _ error) {
	start := 0
	if s.afterCR && bytes.HasPrefix(data, []byte("\n")) {
		start = 1
	}
	from := max(start, s.searched)
	length := bytes.IndexAny(data[from:], "\r\n")
	if length < 0 {
		s.searched = len(data)
		return 0, nil, nil
	}
	end := from + length
	s.afterCR, s.searched = data[end] == '\r', 0
	return end + 1, data[start:end], nil
}
