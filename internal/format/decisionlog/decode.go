package decisionlog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
)

// decoded is a decision if it has a Status.
type decoded struct {
	Line
	number     int
	unreadable bool
}

// decoder reads lines of either format, in any mixture.
type decoder struct {
	stages *stages
	// inEvents tells that the last line was an audit log's, so that the next one is tried as such first.
	inEvents bool
	// firstMismatch is about the first line that could not be read.
	firstMismatch error
	sawUnreadable bool
}

func newDecoder() *decoder { return &decoder{stages: newStages()} }

// unmarshal is not encoding/json's, which takes three times as long and ignores case.
// A log's shipper may repeat a key or spoil a character, and the line is still a decision.
func unmarshal[T any](text []byte, into *T) error {
	return jsonv2.Unmarshal(text, into, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// maxWrappings is more than any export has.
const maxWrappings = 4

// parse reads one record, which may be wrapped. It is known if it is a decision or an Event of any stage.
func (d *decoder) parse(text []byte, number int) (line decoded, known bool) {
	for range maxWrappings {
		line = decoded{number: number}
		if d.parseBare(text, &line) {
			return line, true
		}
		inner, err := unwrap(text)
		if err != nil {
			line.unreadable, d.firstMismatch = true, cmp.Or(d.firstMismatch, fmt.Errorf("line %d: %w", number, err))
		}
		if inner == nil {
			break
		}
		text = inner
	}
	if line.unreadable && !d.sawUnreadable {
		d.sawUnreadable, d.firstMismatch = true, cmp.Or(d.firstMismatch, mismatchIn(text, number))
	}
	return line, false
}

// salvage is for an unreadable line. A server that writes to standard output cannot see that its last run left a torn line, and goes on in it.
func (d *decoder) salvage(text []byte, number int) (lines []decoded) {
	starts := lineStart.FindAllIndex(text, -1)
	if len(starts) == 0 || starts[len(starts)-1][0] == 0 {
		return []decoded{{number: number, unreadable: true}}
	}
	from, torn := 0, false
	for _, start := range append(starts, []int{len(text)}) {
		if part := bytes.TrimSpace(text[from:start[0]]); len(part) > 0 {
			if line, _ := d.parse(part, number); !line.unreadable || !torn {
				lines, torn = append(lines, line), torn || line.unreadable
			}
		}
		from = start[0]
	}
	return lines
}

// lineStart cannot match within a string, where quotes are escaped.
var lineStart = regexp.MustCompile(`\{"time":"|\{"kind":"Event",`)

// mismatchIn finds a field whose type an export has changed, as from 200 to "200".
func mismatchIn(text []byte, number int) error {
	for _, err := range []error{json.Unmarshal(text, new(Line)), json.Unmarshal(text, new(event))} {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" && mismatch.Value != "object" {
			return fmt.Errorf("line %d: %s: expected %s, found %s", number, mismatch.Field, mismatch.Type.Kind(), mismatch.Value)
		}
	}
	return nil
}

func (d *decoder) parseBare(text []byte, line *decoded) (known bool) {
	if d.inEvents && d.parseEvent(text, line) {
		return true
	}
	line.unreadable = unmarshal(text, &line.Line) != nil || !line.whole()
	if !line.unreadable && line.Status != 0 {
		d.inEvents = false
		return true
	}
	d.inEvents = !d.inEvents && d.parseEvent(text, line)
	return d.inEvents
}

// parseEvent returns false, and has changed nothing, if the text is no Event.
func (d *decoder) parseEvent(text []byte, line *decoded) bool {
	var e event
	if unmarshal(text, &e) != nil || e.Stage == "" || e.AuditID == "" {
		return false
	}
	if !d.stages.counts(&e) {
		*line = decoded{number: line.number}
		return true
	}
	line.unreadable = !e.fill(&line.Line)
	if line.Cluster != nil && line.Cluster.Delegated {
		var body struct {
			Review struct {
				Spec *authorizationv1.SubjectAccessReviewSpec `json:"spec"`
			} `json:"requestObject"`
		}
		if unmarshal(text, &body) == nil && body.Review.Spec != nil {
			asked, _ := sar.Attributes(body.Review.Spec)
			line.Cluster.Asked = &asked
		}
	}
	return true
}
