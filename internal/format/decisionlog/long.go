package decisionlog

import "bytes"

// maxBodyBytes is far above any body that we read, which is that of a SubjectAccessReview.
const maxBodyBytes = 64 << 10

// longLine gathers a line of JSON piece by piece, and empties the large bodies of its
// events on the way: the response to one list can be hundreds of megabytes.
type longLine struct {
	text              []byte
	depth             int
	inString, escaped bool
	// bodyDepth is 0 outside a body. Inside, bodyStart is where its content begins in text.
	bodyDepth, bodyStart int
	dropping             bool
}

func (l *longLine) add(piece []byte) {
	for _, c := range piece {
		switch {
		case l.inString:
			l.inString, l.escaped = l.escaped || c != '"', !l.escaped && c == '\\'
		case c == '"':
			l.inString = true
		case c == '{' || c == '[':
			if l.depth++; l.bodyDepth == 0 && l.atBody() {
				l.bodyDepth, l.bodyStart = l.depth, len(l.text)+1
			}
		case c == '}' || c == ']':
			if l.depth == l.bodyDepth {
				l.bodyDepth, l.dropping = 0, false
			}
			l.depth--
		}
		if l.bodyDepth > 0 && len(l.text)-l.bodyStart > maxBodyBytes {
			l.text, l.dropping = l.text[:l.bodyStart], true
		}
		if !l.dropping {
			l.text = append(l.text, c)
		}
	}
}

func (l *longLine) atBody() bool {
	key := bytes.TrimRight(l.text, ": \t")
	return bytes.HasSuffix(key, []byte(`"requestObject"`)) || bytes.HasSuffix(key, []byte(`"responseObject"`))
}
