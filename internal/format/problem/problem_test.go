package problem_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

func TestProblemsArePrintedInFileOrderEachOnce(t *testing.T) {
	var problems problem.List
	// A value that two aliases refer to is read twice.
	for range 2 {
		problems.Errorf(problem.Position{File: "b.yaml", Line: 10, Column: 3}, "%s is required", "name")
		problems.Errorf(problem.Position{File: "b.yaml", Line: 10, Column: 3}, "%s is required", "kind")
	}
	problems.Warnf(problem.Position{File: "b.yaml", Line: 10, Column: 2}, "left")
	problems.Errorf(problem.Position{File: "b.yaml", Line: 9}, "no column")
	problems.Warnf(problem.Position{File: "a.yaml"}, "no line")
	problems.Errorf(problem.Position{}, "no file")

	errorsOnly := problems.Errors().Sorted().Error()
	if diff := cmp.Diff(`no file
b.yaml:9:1: no column
b.yaml:10:3: name is required
b.yaml:10:3: kind is required`, errorsOnly); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(`no file
a.yaml: warning: no line
b.yaml:9:1: no column
b.yaml:10:2: warning: left
b.yaml:10:3: name is required
b.yaml:10:3: kind is required`, problems.Sorted().Error()); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyANearWordIsSuggested(t *testing.T) {
	const all = " (expected one of: id, verbs, resources, resourceNames)"
	for word, want := range map[string]string{
		"resourceName": ` (did you mean "resourceNames"?)`,
		"resource":     ` (did you mean "resources"?)`,
		"VERBS":        ` (did you mean "verbs"?)`,
		"vrebs":        ` (did you mean "verbs"?)`,
		"ids":          ` (did you mean "id"?)`,
		"to":           all,
		"nouns":        all,
		"":             all,
	} {
		if got := problem.Suggest(word, []string{"id", "verbs", "resources", "resourceNames"}); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
