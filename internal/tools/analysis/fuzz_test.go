package analysis

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
)

func loadPaths(t testing.TB, paths ...string) *Policy {
	builder, err := snapshot.NewBuilder(snapshot.Options{Policy: snapshot.PolicyOptions{Paths: paths, Modes: []string{"RBAC"}}})
	if err != nil {
		t.Fatal(err)
	}
	return New(builder.Build(files.NewReader()))
}

func FuzzExpectations(f *testing.F) {
	f.Add("apiVersion: kube-extauthz/v1\nkind: PolicyTest\ntests:\n- {as: u, request: GET /, headers: {a: b}, expect: 403}\n" +
		"- {as: u, groups: [g], attributes: {verb: get, resource: pods}, expect: deny}\n")
	empty := loadPaths(f)
	f.Fuzz(func(t *testing.T, text string) {
		var problems problem.List
		if expectations := parseExpectations("t.yaml", []byte(text), &problems); len(problems) == 0 {
			if report := empty.Test(t.Context(), expectations); report.Passed+len(report.Failures) != len(expectations) {
				t.Fatalf("%d expectations gave %+v", len(expectations), report)
			}
		}
	})
}

// FuzzSuggest checks that whatever a log holds stays text in the suggestion, and becomes no wildcard.
func FuzzSuggest(f *testing.F) {
	f.Add(`{"status":403,"user":"a: b\n- c","resourceAttributes":{"namespace":"no","verb":"get","resource":"1e3","subresource":"*","name":"~"}}` + "\n" +
		`{"status":200,"allowed":true,"user":"system:serviceaccount:a:b","alternatives":2,"checks":[{"nonResourceAttributes":{"verb":"get","path":"/a*"}},{}]}` + "\n{")
	f.Add("{\"status\":403,\"user\":\"a\xff\",\"resourceAttributes\":{\"verb\":\"get\",\"resource\":\"pods\"}}")
	f.Add("{\"status\":403,\"user\":\"a\",\"resourceAttributes\":{\"verb\":\"get\",\"resource\":\"pods\",\"name\":\"\xff\"}}")
	empty := loadPaths(f)
	f.Fuzz(func(t *testing.T, log string) {
		var suggestion Suggestion
		_, _ = suggestion.AddLog(t.Context(), decisionlog.NewReader(strings.NewReader(log)), empty, false)
		var manifests bytes.Buffer
		file := filepath.Join(t.TempDir(), "suggested.yaml")
		if err := errors.Join(suggestion.Write(&manifests), os.WriteFile(file, manifests.Bytes(), 0o600)); err != nil {
			t.Fatal(err)
		}
		suggested := loadPaths(t, file)
		if err := suggested.Err(); err != nil {
			t.Fatalf("%v in:\n%s", err, &manifests)
		}
		for g := range suggested.grants(anySubject) {
			for key, values := range ruleFields(g.rule) {
				for _, value := range values {
					if key != "resourceNames" && (value == "*" || strings.HasPrefix(value, "*/") && key == "resources" || key == "nonResourceURLs" && strings.HasSuffix(value, "*")) {
						t.Fatalf("a wildcard in:\n%s", &manifests)
					}
				}
			}
		}
		_, _ = suggested.ReplayLog(t.Context(), decisionlog.NewReader(strings.NewReader(log)))
	})
}
