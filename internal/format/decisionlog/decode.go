package decisionlog

import (
	"bytes"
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

// appendLine appends at least one entry, and one for each event of an EventList.
func (d *decoder) appendLine(batch []decoded, text []byte, number int) []decoded {
	before := len(batch)
	if batch = d.appendWhole(batch, text, number); len(batch) > before+1 || !batch[before].unreadable {
		return batch
	}
	if !d.sawUnreadable {
		d.sawUnreadable, d.firstMismatch = true, mismatchIn(text, number)
	}
	// A server that writes to standard output cannot see that its last run left a torn line, and goes on in it.
	starts := lineStart.FindAllIndex(text, -1)
	if len(starts) == 0 || starts[len(starts)-1][0] == 0 {
		return batch
	}
	batch, from, torn := batch[:before], 0, false
	for _, start := range append(starts, []int{len(text)}) {
		if part := bytes.TrimSpace(text[from:start[0]]); len(part) > 0 {
			parsed := d.appendWhole(batch, part, number)
			if unreadable := parsed[len(batch)].unreadable; !unreadable || !torn {
				batch, torn = parsed, torn || unreadable
			}
		}
		from = start[0]
	}
	return batch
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

func (d *decoder) appendWhole(batch []decoded, text []byte, number int) []decoded {
	if d.inEvents {
		if more, ok := d.appendEvents(batch, text, number); ok {
			return more
		}
	}
	batch = append(batch, decoded{number: number})
	line := &batch[len(batch)-1]
	line.unreadable = unmarshal(text, &line.Line) != nil || !line.whole()
	if !d.inEvents && (line.unreadable || line.Status == 0) {
		if more, ok := d.appendEvents(batch[:len(batch)-1], text, number); ok {
			d.inEvents = true
			return more
		}
	}
	d.inEvents = false
	return batch
}

// appendEvents returns false, and has changed nothing, if the text is neither an Event nor an EventList.
func (d *decoder) appendEvents(batch []decoded, text []byte, number int) ([]decoded, bool) {
	var e event
	if unmarshal(text, &e) != nil {
		return nil, false
	}
	if e.Kind != "EventList" {
		if e.Stage == "" || e.AuditID == "" {
			return nil, false
		}
		return d.appendEvent(batch, &e, text, number), true
	}
	var list struct {
		Items []jsontext.Value `json:"items"`
	}
	if unmarshal(text, &list) != nil || len(list.Items) == 0 {
		return nil, false
	}
	for _, item := range list.Items {
		if e = (event{}); unmarshal(item, &e) != nil || e.Stage == "" {
			batch = append(batch, decoded{number: number, unreadable: true})
		} else {
			batch = d.appendEvent(batch, &e, item, number)
		}
	}
	return batch, true
}

func (d *decoder) appendEvent(batch []decoded, e *event, text []byte, number int) []decoded {
	batch = append(batch, decoded{number: number})
	if !d.stages.counts(e) {
		return batch
	}
	line := &batch[len(batch)-1]
	if line.unreadable = !e.fill(&line.Line); line.Cluster != nil && line.Cluster.Delegated {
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
	return batch
}
