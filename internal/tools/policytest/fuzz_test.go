package policytest

import (
	"sync/atomic"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
)

func FuzzExpectations(f *testing.F) {
	f.Add("apiVersion: kube-extauthz.github.io/v1\nkind: PolicyTest\ntests:\n- {as: u, request: GET /, headers: {a: b}, expect: 403}\n" +
		"- {as: u, groups: [g], attributes: {verb: get, resource: pods}, expect: deny}\n")
	empty := tables.Of(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		var problems problem.List
		if expectations := parseExpectations("t.yaml", []byte(text), &problems); len(problems) == 0 {
			if report := Run(t.Context(), empty, expectations, new(atomic.Int64)); report.Passed+len(report.Failures) != len(expectations) {
				t.Fatalf("%d expectations gave %+v", len(expectations), report)
			}
		}
	})
}
