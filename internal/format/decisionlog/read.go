// Package decisionlog reads the decision log back.
package decisionlog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"

	jsoniter "github.com/json-iterator/go"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
)

// maxLineBytes is far above the longest line that the server's limits allow.
const maxLineBytes = 32 << 20

// Check is one question, as a line holds it.
type Check struct {
	ResourceAttributes    *authorizationv1.ResourceAttributes    `json:"resourceAttributes,omitempty"`
	NonResourceAttributes *authorizationv1.NonResourceAttributes `json:"nonResourceAttributes,omitempty"`
}

// CheckOf is the inverse of Check.Attributes.
func CheckOf(a *attributes.Attributes) Check {
	spec := sar.Spec(a)
	return Check{spec.ResourceAttributes, spec.NonResourceAttributes}
}

// Attributes returns the question, as asked by user.
func (c Check) Attributes(user attributes.User) attributes.Attributes {
	a, _ := sar.Attributes(&authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: c.ResourceAttributes, NonResourceAttributes: c.NonResourceAttributes})
	if a.User = user; a.ResourceRequest {
		a.APIVersion = c.ResourceAttributes.Version // A review would make an empty one "*".
	}
	return a
}

// Identity is a user, as a line holds it.
type Identity struct {
	Name   string              `json:"user"`
	UID    string              `json:"uid"`
	Groups []string            `json:"groups"`
	Extra  map[string][]string `json:"extra"`
}

// User converts the identity.
func (i *Identity) User() attributes.User { return attributes.User(*i) }

// Line is one decision.
type Line struct {
	ID     string `json:"id"`
	Time   string `json:"time"`
	Method string `json:"method"`
	Host   string `json:"host"`
	Path   string `json:"path"`
	Identity
	Impersonator *Identity `json:"impersonator"`
	Review       string    `json:"review"`
	Check
	Checks              []Check             `json:"checks"`
	Alternatives        int                 `json:"alternatives"`
	ImpersonationChecks []Check             `json:"impersonationChecks"`
	Route               string              `json:"route"`
	Values              map[string][]string `json:"values"`
	Allowed             bool                `json:"allowed"`
	Status              int                 `json:"status"`
	Engine              string              `json:"engine"`
	Reason              string              `json:"reason"`
	Revision            string              `json:"revision"`
	// Truncated tells that the server cut some of the line short, so it is not the request that was decided.
	Truncated bool `json:"truncated"`
}

// whole is false for a decision whose answer was edited away, as by a filter. It would pass for another answer, or for none.
func (l *Line) whole() bool {
	return l.Allowed == (l.Status == http.StatusOK) && (l.Status != 0 || l.ID == "" || l.Method == "")
}

// Questions returns all checks of the request, which may be none.
func (l *Line) Questions() []attributes.Attributes {
	checks := l.Checks
	if len(checks) == 0 && (l.ResourceAttributes != nil || l.NonResourceAttributes != nil) {
		checks = []Check{l.Check}
	}
	return Questions(checks, l.User())
}

// Questions returns the checks, as asked by user.
func Questions(checks []Check, user attributes.User) []attributes.Attributes {
	questions := make([]attributes.Attributes, len(checks))
	for i, check := range checks {
		questions[i] = check.Attributes(user)
	}
	return questions
}

// RefusedImpersonation tells that the request got no further than asking to act as another.
func (l *Line) RefusedImpersonation() bool {
	return len(l.ImpersonationChecks) > 0 && l.Impersonator == nil
}

// MatchedNoRoute tells that the route map had no route for the request, so that no grant can allow it.
func (l *Line) MatchedNoRoute() bool {
	return l.Status == http.StatusForbidden && l.Route == "" && strings.HasPrefix(l.Reason, "no route matches") && l.Engine == ""
}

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
