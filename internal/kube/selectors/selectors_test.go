package selectors_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/selectors"
)

func TestParseFields(t *testing.T) {
	for raw, want := range map[string][]metav1.FieldSelectorRequirement{
		"":          nil,
		"a=1,b==2":  {{Key: "a", Operator: "In", Values: []string{"1"}}, {Key: "b", Operator: "In", Values: []string{"2"}}},
		"a!=":       {{Key: "a", Operator: "NotIn", Values: []string{""}}},
		`a=1\,b\=2`: {{Key: "a", Operator: "In", Values: []string{"1,b=2"}}},
	} {
		got, err := selectors.ParseFields(raw)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%q: %v\n%s", raw, err, diff)
		}
	}
}

func TestParseLabels(t *testing.T) {
	for raw, want := range map[string][]metav1.LabelSelectorRequirement{
		"":                 nil,
		"a=1,b==2":         {{Key: "a", Operator: "In", Values: []string{"1"}}, {Key: "b", Operator: "In", Values: []string{"2"}}},
		"a in (1, 2)":      {{Key: "a", Operator: "In", Values: []string{"1", "2"}}},
		"a!=1,b notin (2)": {{Key: "a", Operator: "NotIn", Values: []string{"1"}}, {Key: "b", Operator: "NotIn", Values: []string{"2"}}},
		"a,!b,c>1,d<1":     {{Key: "a", Operator: "Exists"}, {Key: "b", Operator: "DoesNotExist"}},
	} {
		got, err := selectors.ParseLabels(raw)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%q: %v\n%s", raw, err, diff)
		}
	}
}

// A malformed selector is ignored, but one that is too large refuses the request. The limits are in docs/operations.md.
func TestTooLargeIsNotMalformed(t *testing.T) {
	fields := func(raw string) error { _, err := selectors.ParseFields(raw); return err }
	labels := func(raw string) error { _, err := selectors.ParseLabels(raw); return err }
	terms := func(n int) string { return strings.Repeat("a=b,", n-1) + "a=b" }
	set := func(n int, last string) string { return "a in (" + strings.Repeat("b, ", n-1) + last + ")" }
	for name, c := range map[string]struct {
		err             error
		fails, tooLarge bool
	}{
		"a field without a value":      {fields("a"), true, false},
		"1,024 fields":                 {fields(terms(1024)), false, false},
		"1,025 fields":                 {fields(terms(1025)), true, true},
		"1,024 values":                 {labels(set(1024, "c")), false, false},
		"1,025 terms and values":       {labels(terms(1000) + "," + set(25, "c")), true, true},
		"32 values, one malformed":     {labels(set(32, "-")), true, false},
		"33 values, one malformed":     {labels(set(33, "-")), true, true},
		"malformed in a later set":     {labels(set(32, "c") + "," + set(1, "-")), true, true},
		"malformed by an exotic space": {labels(set(33, "\u00a0c")), true, true},
	} {
		if (c.err != nil) != c.fails || errors.Is(c.err, selectors.ErrTooLarge) != c.tooLarge {
			t.Errorf("%s: got %v", name, c.err)
		}
	}
}
