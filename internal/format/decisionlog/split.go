package decisionlog

import (
	"bytes"
	"regexp"
)

// maxBodyBytes is far above any body that we read, which is that of a SubjectAccessReview.
const maxBodyBytes = 64 << 10

// listKeys hold the records of an EventList, of CloudWatch, of Azure's Event Hubs and of a search in Elastic.
const listKeys = `"(items|events|logEvents|records|hits)"`

var (
	// opensDocument matches a line that is no record, but holds some or is the first of one that is indented.
	opensDocument = regexp.MustCompile(`^\{$|^\[\s*($|[{"\]])|` + listKeys + `\s*:\s*\[`)
	endsInListKey = regexp.MustCompile(listKeys + `:$`)
)

// pastList is the floor in what follows a list, such as the token for the next page.
const pastList = -1

// splitter finds the records in JSON that comes piece by piece, and holds only one at a time: an export can be one
// document of gigabytes. It also empties the large bodies of events, since the response to one list can be hundreds of megabytes.
type splitter struct {
	// take gets each record, which is good until it returns.
	take              func(record []byte)
	text              []byte
	inString, escaped bool
	// floor is the depth at which records start. It is 0 unless they are in a list.
	depth, floor int
	// bodyDepth is 0 outside a body. Inside, bodyStart is where its content begins in text.
	bodyDepth, bodyStart int
	dropping             bool
}

func (s *splitter) add(piece []byte) {
	for _, c := range piece {
		switch {
		case s.inString:
			s.inString, s.escaped = s.escaped || c != '"', !s.escaped && c == '\\'
			s.keep(c)
		case c == '{' || c == '[':
			s.open(c)
		case c == '}' || c == ']':
			s.close(c)
		case c == ',' && s.depth == s.floor:
			s.flush()
		case c > ' ':
			s.inString = c == '"'
			s.keep(c)
		}
	}
}

func (s *splitter) open(c byte) {
	startsList := c == '[' && s.floor == 0 && s.atList()
	s.depth++
	if startsList {
		s.floor, s.text = s.depth, s.text[:0]
		return
	}
	if s.bodyDepth == 0 && (bytes.HasSuffix(s.text, []byte(`"requestObject":`)) || bytes.HasSuffix(s.text, []byte(`"responseObject":`))) {
		s.bodyDepth, s.bodyStart = s.depth, len(s.text)+1
	}
	s.keep(c)
}

func (s *splitter) atList() bool {
	key := s.text[max(len(s.text)-len(`"logEvents":`), 0):]
	return s.depth == 0 || s.depth == 1 && endsInListKey.Match(key) || s.depth == 2 && s.bodyDepth == 0 && bytes.HasSuffix(key, []byte(`"hits":`))
}

func (s *splitter) close(c byte) {
	if s.depth == s.bodyDepth {
		s.bodyDepth, s.dropping = 0, false
	}
	if s.depth == s.floor {
		s.flush()
		s.floor = pastList
	}
	s.keep(c)
	s.depth--
	if s.depth <= 0 {
		s.end()
	} else if s.depth == s.floor {
		s.flush()
	}
}

func (s *splitter) keep(c byte) {
	if s.bodyDepth > 0 && len(s.text)-s.bodyStart > maxBodyBytes {
		s.text, s.dropping = s.text[:s.bodyStart], true
	}
	if !s.dropping && s.floor != pastList {
		s.text = append(s.text, c)
	}
}

func (s *splitter) flush() {
	if len(s.text) > 0 {
		s.take(s.text)
	}
	s.text = s.text[:0]
}

// goesOnWith tells whether a line that starts so is more of the document. If not, the document was torn.
func (s *splitter) goesOnWith(first byte) bool {
	return s.depth > 0 && !s.inString && (s.depth == s.floor || first <= ' ' || first == '}' || first == ']')
}

// end hands on what is left of a document.
func (s *splitter) end() {
	s.flush()
	*s = splitter{take: s.take, text: s.text}
}
