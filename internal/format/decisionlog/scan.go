package decisionlog

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kube-extauthz/kube-extauthz/internal/format/instant"
)

const (
	// maxRecordBytes is far above the longest line that the server's limits allow. An audit event's large bodies do not count.
	maxRecordBytes = 32 << 20

	batchLines, batchBytes = 64, 1 << 20
)

// scanner finds the records of a text, and sends them on decoded, in batches.
type scanner struct {
	*decoder
	text    *bufio.Reader
	batches chan<- []decoded
	stop    <-chan struct{}

	batch []decoded
	// size is that of the batch's text, and number that of the line being read.
	size, number int
	// err is why reading ends.
	err error
}

func (s *scanner) run() {
	document := splitter{take: s.takeRecord}
	for s.number = 1; s.err == nil; {
		piece, err := s.text.ReadSlice('\n')
		lineGoesOn := errors.Is(err, bufio.ErrBufferFull)
		if lineGoesOn || document.depth > 0 || len(document.text) > 0 || !s.takeLine(bytes.TrimSpace(piece)) {
			document.add(piece)
		}
		if len(document.text) > maxRecordBytes {
			s.err = fmt.Errorf("line %d: a record is longer than %d MiB", s.number, maxRecordBytes>>20)
		}
		if lineGoesOn {
			continue
		}
		var next []byte
		if err == nil && document.depth > 0 {
			next, err = s.text.Peek(1)
		}
		if len(next) == 0 || !document.goesOnWith(next[0]) {
			document.end()
		}
		s.err = cmp.Or(s.err, err)
		s.number++
	}
	s.send()
}

// takeLine returns false for a line that must be split into records.
func (s *scanner) takeLine(text []byte) bool {
	if len(text) == 0 {
		return true
	}
	line, known := s.parse(text, s.number)
	if !known && opensDocument.Match(text) {
		return false
	}
	s.take(text, &line, known)
	return true
}

func (s *scanner) takeRecord(text []byte) {
	line, known := s.parse(text, s.number)
	s.take(text, &line, known)
}

func (s *scanner) take(text []byte, line *decoded, known bool) {
	s.size += len(text)
	if known || !line.unreadable {
		s.add(line)
		return
	}
	for _, part := range s.salvage(text, s.number) {
		s.add(&part)
	}
}

func (s *scanner) add(line *decoded) {
	// A request must not be decided at another time than its own. A line may have no time.
	if s.err == nil && !line.unreadable && line.Status != 0 && line.Time != "" {
		if _, err := instant.Parse(line.Time); err != nil {
			s.err = fmt.Errorf("line %d: time: %w", line.number, err)
		}
	}
	if s.err != nil {
		return
	}
	s.batch = append(s.batch, *line)
	if len(s.batch) == batchLines || s.size >= batchBytes {
		s.send()
	}
}

func (s *scanner) send() {
	select {
	case s.batches <- s.batch:
		s.batch, s.size = make([]decoded, 0, batchLines), 0
	case <-s.stop:
		s.err = context.Canceled
	}
}
