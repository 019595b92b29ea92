package decisionlog_test

import (
	"bytes"
	"errors"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"
	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
)

// The fields are those in docs/configuration.md, and the limits those in docs/operations.md.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// roundTrip writes a line, and returns its text and what is read from that.
func roundTrip(t *testing.T, line *decisionlog.Line) (string, *decisionlog.Line) {
	t.Helper()
	var log bytes.Buffer
	if err := line.Write(&log); err != nil {
		t.Fatal(err)
	}
	text := log.String()
	lines := slices.Collect(decisionlog.NewReader(&log).Lines())
	if len(lines) != 1 {
		t.Fatalf("read %d decisions from %.200s", len(lines), text)
	}
	return text, lines[0]
}

func TestALineHasTheDocumentedFields(t *testing.T) {
	text, _ := roundTrip(t, &decisionlog.Line{
		Time: "2027-01-04T09:00:00Z", ID: "1", RequestID: "2", Method: "GET", Host: "h", Path: "/R&D", Identity: decisionlog.Identity{Name: "ann\n\u202e"},
		Check: decisionlog.CheckOf(&attributes.Attributes{Verb: "get", Path: "/R&D"}), Status: 403, Engine: "DenyRule", Reason: "frozen",
		Source: &decisionlog.Source{Object: "DenyRule d", Place: &decisionlog.Place{File: "d.yaml", Line: 3}}, Revision: "r",
	})
	want := `{"time":"2027-01-04T09:00:00Z","id":"1","requestID":"2","method":"GET","host":"h","path":"/R&D","user":"ann\n\u202e","groups":[],` +
		`"nonResourceAttributes":{"path":"/R&D","verb":"get"},"allowed":false,"status":403,"engine":"DenyRule","reason":"frozen",` +
		`"source":{"object":"DenyRule d","file":"d.yaml","line":3},"revision":"r"}` + "\n"
	if diff := cmp.Diff(want, text); diff != "" {
		t.Error(diff)
	}
}

func TestALineGivesBackItsQuestions(t *testing.T) {
	user := attributes.User{Name: "ann", UID: "u1", Groups: []string{"dev"}, Extra: map[string][]string{"scopes": {"a"}}}
	questions := []attributes.Attributes{{User: user, Verb: "get", Path: "/logs"}, {
		User: user, ResourceRequest: true, Verb: "list", Resource: "pods",
		FieldSelector: []metav1.FieldSelectorRequirement{{Key: "a", Operator: "In", Values: []string{"b"}}},
		LabelSelector: []metav1.LabelSelectorRequirement{{Key: "c", Operator: "NotIn", Values: []string{"d", "e"}}},
	}}
	for name, c := range map[string]struct {
		line decisionlog.Line
		want []attributes.Attributes
	}{
		"none":    {decisionlog.Line{}, questions[:0]},
		"one":     {decisionlog.Line{Check: decisionlog.CheckOf(&questions[1])}, questions[1:]},
		"several": {decisionlog.Line{Check: decisionlog.CheckOf(&questions[1]), Checks: decisionlog.ChecksOf(questions)}, questions},
	} {
		c.line.Identity, c.line.Status = decisionlog.IdentityOf(&user), 403
		_, got := roundTrip(t, &c.line)
		if diff := cmp.Diff(c.want, got.Questions(), cmpopts.EquateComparable(netip.Addr{})); diff != "" || got.Truncated {
			t.Errorf("%s: truncated = %t\n%s", name, got.Truncated, diff)
		}
	}
}

func TestALongLineIsCutAndStillSaysWhoDecided(t *testing.T) {
	// A control character takes six bytes of JSON.
	long := strings.Repeat("\x01", 100<<10)
	many := append([]string{long}, slices.Repeat([]string{"value"}, 20_000)...)
	resource := func(a attributes.Attributes) decisionlog.Check {
		a.ResourceRequest = true
		return decisionlog.CheckOf(&a)
	}
	for name, line := range map[string]decisionlog.Line{
		"path":           {Path: "/" + strings.Repeat("a", 4096)},
		"user":           {Identity: decisionlog.Identity{Name: long, UID: long}},
		"groups":         {Identity: decisionlog.Identity{Groups: many}},
		"impersonator":   {Impersonator: &decisionlog.Identity{Extra: map[string][]string{long: many}}},
		"reviewer":       {Reviewer: new(long)},
		"values":         {Route: long, Values: map[string][]string{"query.a": many}},
		"name":           {Check: resource(attributes.Attributes{Name: long})},
		"field selector": {Check: resource(attributes.Attributes{FieldSelector: []metav1.FieldSelectorRequirement{{Values: many}}})},
		"label selector": {Check: resource(attributes.Attributes{LabelSelector: slices.Repeat([]metav1.LabelSelectorRequirement{{Key: "a", Operator: "DoesNotExist"}}, 5000)})},
		"checks":         {Checks: decisionlog.ChecksOf(slices.Repeat([]attributes.Attributes{{Path: long}}, 100))},
		"impersonations": {ImpersonationChecks: decisionlog.ChecksOf(make([]attributes.Attributes, 5000))},
	} {
		line.Status, line.Engine, line.Reason, line.Source = 403, "DenyRule", strings.Repeat("a", 4097), &decisionlog.Source{Object: "DenyRule d"}
		text, got := roundTrip(t, &line)
		if len(text) > 80<<10 || !got.Truncated || got.Engine != "DenyRule" || got.Source.Object != "DenyRule d" ||
			len(got.Reason) > 4096 || !strings.HasSuffix(got.Reason, "a...") {
			t.Errorf("%s: %d bytes, truncated = %t, ending in %s", name, len(text), got.Truncated, text[len(text)-100:])
		}
		if many[0] != long {
			t.Fatalf("%s: cut a list that the request shares", name)
		}
	}
}

const decision = `{"id":"1","method":"GET","allowed":true,"status":200}` + "\n"

func TestALogIsReadAsUsersSaveIt(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(decision)
	if err != nil {
		t.Fatal(err)
	}
	type counts struct{ read, other, unreadable, firstUnreadable int }
	for name, c := range map[string]struct {
		log   string
		want  counts
		fault string
	}{
		"empty":                     {},
		"BOM, CRLF and blank lines": {"\ufeff" + strings.ReplaceAll(decision+" \n"+decision, "\n", "\r\n"), counts{read: 2}, ""},
		"UTF-16":                    {utf16, counts{read: 1}, ""},
		"mixed with the other log":  {`{"level":"info"}` + "\n" + decision, counts{read: 1, other: 1}, ""},
		"torn":                      {strings.Repeat(decision, 200) + "\n" + decision[:20], counts{200, 0, 1, 202}, ""},
		"answers edited away":       {decision + `{"status":200}` + "\n" + `{"id":"1","method":"GET"}`, counts{1, 0, 2, 2}, ""},
		"a repeated key":            {`{"status":403,"status":200,"allowed":true}`, counts{read: 1}, ""},
		"spoilt characters":         {`{"user":"\ud83d` + "\xff" + `","status":403}`, counts{read: 1}, ""},
		"a key in another case":     {`{"status":403,"Allowed":true}`, counts{read: 1}, ""},
		"null for a list":           {`{"status":403,"groups":null}`, counts{read: 1}, ""},
		"zeros after a line":        {decision + `{"status":403}` + "\x00x", counts{1, 0, 1, 2}, ""},
		"another kind of file":      {"kind: Role\n", counts{0, 0, 1, 1}, "no line is a decision"},
	} {
		r := decisionlog.NewReader(strings.NewReader(c.log))
		lines := slices.Collect(r.Lines())
		got, err := counts{r.Read, r.Other, r.Unreadable, r.FirstUnreadable}, r.Err()
		if got != c.want || len(lines) != c.want.read || (err != nil) != (c.fault != "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAFailedReadIsNotTheEndOfTheLog(t *testing.T) {
	r := decisionlog.NewReader(io.MultiReader(strings.NewReader(decision), iotest.ErrReader(io.ErrClosedPipe)))
	if lines := slices.Collect(r.Lines()); len(lines) != 1 || !errors.Is(r.Err(), io.ErrClosedPipe) {
		t.Errorf("got %d decisions, %v", len(lines), r.Err())
	}
}

// TestMain finds the decoder if it outlives the loop.
func TestACallerMayStopEarly(t *testing.T) {
	r := decisionlog.NewReader(strings.NewReader(strings.Repeat(decision, 1000)))
	for range r.Lines() {
		break
	}
	if r.Read != 1 {
		t.Errorf("counted %d decisions", r.Read)
	}
}

func TestALineThatIsGluedToATornOneIsRead(t *testing.T) {
	for name, write := range map[string]func(*decisionlog.Line, io.Writer) error{"decision": (*decisionlog.Line).Write, "audit": (*decisionlog.Line).WriteEvent} {
		var whole bytes.Buffer
		if err := write(&decisionlog.Line{ID: "1", Method: "GET", Path: `/{"time":"`, Allowed: true, Status: 200}, &whole); err != nil {
			t.Fatal(err)
		}
		for size := 1; size < whole.Len()-1; size++ {
			log := decisionlog.NewReader(strings.NewReader(whole.String()[:size] + whole.String()))
			if lines := slices.Collect(log.Lines()); len(lines) != 1 || lines[0].ID != "1" || log.Unreadable != 1 {
				t.Fatalf("%s log, torn after %d bytes: read %d, and %d are unreadable", name, size, len(lines), log.Unreadable)
			}
		}
	}
}

func TestALogThatAnotherProgramHasSaved(t *testing.T) {
	const line = `{"time":"2027-01-04T09:00:00Z","allowed":true,"status":200}`
	log := decisionlog.NewReader(strings.NewReader(strings.Repeat(line+"\r", 3)))
	if lines := slices.Collect(log.Lines()); len(lines) != 3 || log.Unreadable != 0 {
		t.Errorf("with carriage returns: read %d, and %d are unreadable", len(lines), log.Unreadable)
	}
	log = decisionlog.NewReader(strings.NewReader(strings.Replace(line, "200", `"200"`, 1)))
	if lines := slices.Collect(log.Lines()); len(lines) > 0 || log.Err() == nil || !strings.HasSuffix(log.Err().Error(), "line 1: status: expected int, found string") {
		t.Errorf("with a number as text: read %d: %v", len(lines), log.Err())
	}
}
