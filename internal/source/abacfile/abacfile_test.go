package abacfile_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/engines/abac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/source/abacfile"
)

const versioned = `{"apiVersion": "abac.authorization.kubernetes.io/v1beta1", "kind": "Policy", "spec": `

func TestProblems(t *testing.T) {
	for line, want := range map[string]string{
		versioned + `{"user": "u", "resource": "pods", "namespace": "*", "readOnly": true}}`: `f:2:138: warning: key "readOnly" is ignored (did you mean "readonly"?); ` +
			`the line grants user "u" every verb on resource "pods" of API group "" in every namespace`,
		versioned + `{"User": "u", "resource": "pods"}}`: "the line grants nothing",
		`{"User": "u"}`:                     "the line grants group \"system:authenticated\" every verb on every resource",
		`{"spec": {"user": "u"}}`:           `f:2:1: a line with "spec"`,
		`{"Spec": {"user": "u"}}`:           `f:2:1: a line with "spec"`,
		`{"apiVersion": "v2", "user": "u"}`: `f:2:1: a line with "spec"`,
		`{"user": "u", "readonly": "true"}`: "f:2:27: readonly: expected true or false",
		`{"user": "u", "user": "v"}`:        "repeated",
		`{"user": "u"} {"user": "v"}`:       "f:2:1: expected one JSON object",
		`null`:                              "f:2:1: expected one JSON object",
		`{"user": "u"},`:                    "invalid JSON",
		"# old\r{}":                         "carriage return",
	} {
		var problems problem.List
		if abacfile.Parse("f", []byte("# comment\r\n"+line+"\r\n"), &problems); !strings.Contains(problems.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", line, problems, want)
		}
	}
}

// FuzzParse checks that no line is passed over in silence.
func FuzzParse(f *testing.F) {
	f.Add([]byte(versioned + `{"group": "*", "nonResourcePath": "/a*"}}` + "\n\n # b\n{\"user\": \"u\", \"readonly\": true}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var problems problem.List
		policies := abacfile.Parse("f", text, &problems)
		abac.New(policies)
		lines := 0
		for line := range bytes.Lines(text) {
			if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' {
				lines++
			}
		}
		if len(problems.Errors()) == 0 && len(policies) != lines {
			t.Fatalf("%d policies from %d lines", len(policies), lines)
		}
	})
}
