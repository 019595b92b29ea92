package acceptance_test

import (
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/corpus"
)

// ambiguous restates the documented rule, apart from the code that applies it.
var ambiguous = regexp.MustCompile(`(?i)^[^/]|^$|//|/(\.|%2e){1,2}(/|$)|%2f|%5c|[\\;#\x00-\x1f\x7f]|%[01][0-9a-f]|%7f|%([^0-9a-f]|.[^0-9a-f]|.?$)`)

func hasAmbiguousPath(target string) bool {
	path, _, _ := strings.Cut(target, "?")
	return ambiguous.MatchString(path)
}

func hasBadTimeout(target string) bool {
	_, rawQuery, _ := strings.Cut(target, "?")
	query, _ := url.ParseQuery(rawQuery)
	_, err := time.ParseDuration(query.Get("timeout"))
	return query.Get("timeout") != "" && err != nil
}

func TestConformanceOfMappings(t *testing.T) {
	t.Parallel()
	lines := corpus.Read(t, filepath.Join(corpus.Unpack(t), "mapping.jsonl"), 2000)
	server := testkit.Start(t, "--authorization-mode=AlwaysAllow")
	answers := make([]testkit.Answer, len(lines))
	for i, line := range lines {
		answers[i] = server.Send(testkit.Request(line.Method, line.Target))
	}
	server.Stop()
	logged := server.Decisions()

	counts := map[string]int{}
	for i, line := range lines {
		rule, want := "identical", http.StatusOK
		switch {
		case line.Rejected == http.StatusBadRequest && hasBadTimeout(line.Target) && !hasAmbiguousPath(line.Target):
			rule = "a bad timeout is left to the backend"
		case line.Rejected == http.StatusBadRequest:
			want = http.StatusBadRequest
		case line.Rejected == http.StatusInternalServerError:
			rule, want = "500 becomes 400", http.StatusBadRequest
		case hasAmbiguousPath(line.Target):
			rule, want = "an ambiguous path is 400", http.StatusBadRequest
		}
		counts[rule]++
		got := logged[answers[i].ID]
		if answers[i].Status != want {
			t.Errorf("%s %s: status %d (%s), want %d by the rule: %s", line.Method, line.Target, answers[i].Status, got.Reason, want, rule)
		} else if rule == "identical" {
			compareAttributes(t, &line, &got)
		}
	}
	want := map[string]int{"identical": 1770, "an ambiguous path is 400": 175, "500 becomes 400": 37, "a bad timeout is left to the backend": 18}
	if diff := cmp.Diff(want, counts); diff != "" {
		t.Errorf("lines under each rule (-want +got):\n%s", diff)
	}
}

func compareAttributes(t *testing.T, want *corpus.Line, got *testkit.LogLine) {
	t.Helper()
	if diff := cmp.Diff(want.ResourceAttributes, got.ResourceAttributes) + cmp.Diff(want.NonResourceAttributes, got.NonResourceAttributes); diff != "" {
		t.Errorf("%s %s (-want +got):\n%s", want.Method, want.Target, diff)
	}
}

func TestConformanceOfDecisionsThroughGRPC(t *testing.T) {
	t.Parallel()
	root := corpus.Unpack(t)
	for suite, size := range corpus.Suites() {
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			lines := corpus.Read(t, filepath.Join(root, suite, "cases.jsonl"), size.Decisions)
			lines = slices.DeleteFunc(lines, func(line corpus.Line) bool { return line.Method == "" })
			server := testkit.Start(t, corpus.Flags(t, filepath.Join(root, suite))...)
			answers := make([]testkit.Answer, len(lines))
			for i, line := range lines {
				form := testkit.Request
				if i%2 == 1 {
					form = testkit.RawRequest
				}
				answers[i] = server.Send(form(line.Method, line.Target, testkit.As(line.User, line.Groups...)...))
			}
			server.Stop()
			logged := server.Decisions()
			if len(logged) != len(lines) {
				t.Errorf("%d lines logged for %d checks", len(logged), len(lines))
			}

			otherBinding := 0
			for i, line := range lines {
				got, want := logged[answers[i].ID], http.StatusForbidden
				if line.Allowed {
					want = http.StatusOK
				}
				if answers[i].Status != want || got.Allowed != line.Allowed || !corpus.SameReason(got.Reason, line.Reason) {
					t.Errorf("%s: %s %s as %s %v:\n got %d %q\nwant %d %q", line.Topic, line.Method, line.Target, line.User, line.Groups,
						answers[i].Status, got.Reason, want, line.Reason)
				}
				if got.Reason != line.Reason {
					otherBinding++
				}
				compareAttributes(t, &line, &got)
			}
			t.Logf("%d of %d lines have a request; %d name another binding", len(lines), size.Decisions, otherBinding)
		})
	}
}

func TestConformanceOfErrorBodies(t *testing.T) {
	t.Parallel()
	root := corpus.Unpack(t)
	tokens := testkit.File(t, "tokens.csv", "known,someone,1\n")
	servers := map[string]*testkit.Server{}
	for _, line := range corpus.Read(t, filepath.Join(root, "forbidden.jsonl"), 20) {
		if servers[line.Suite] == nil {
			servers[line.Suite] = testkit.Start(t, append(corpus.Flags(t, filepath.Join(root, line.Suite)), "--token-auth-file", tokens)...)
		}
		headers := testkit.As(line.User, line.Groups...)
		switch line.User {
		case "":
			headers = []string{"authorization: Bearer unknown"}
		case "system:anonymous":
			headers = nil
		}
		got := servers[line.Suite].Send(testkit.Request(line.Method, line.Target, headers...))
		if strconv.Itoa(got.Status) != string(line.Status) || got.Headers["content-type"] != line.ContentType || got.Body != line.Body {
			t.Errorf("%s %s:\n got %d %s\nwant %s %s", line.Method, line.Target, got.Status, got.Body, line.Status, line.Body)
		}
	}
}
