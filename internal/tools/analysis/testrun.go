package analysis

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// TestReport is how a policy fared against expectations.
type TestReport struct {
	Passed   int           `json:"passed"`
	Failures []TestFailure `json:"failures"`
	// Untouched are the rules and routes in files that had a part in no test.
	Untouched []engines.Source `json:"untouched"`
	// Warnings are about tests that may not ask what they seem to.
	Warnings problem.List `json:"warnings,omitempty"`
}

// TestFailure is an expectation that was not met.
type TestFailure struct {
	At          problem.Position `json:"at"`
	Name        string           `json:"name"`
	Expected    string           `json:"expected"`
	Explanation *Explanation     `json:"explanation"`
}

// Test runs the expectations.
func (p *Policy) Test(ctx context.Context, expectations []Expectation) *TestReport {
	report, decider := &TestReport{Failures: []TestFailure{}, Untouched: []engines.Source{}}, p.NewDecider()
	touched, grantsOf := map[engines.Source]bool{}, map[string][]*grant{}
	vocabulary := p.vocabulary()
	for _, e := range expectations {
		var result *extauthz.Result
		decider.Occasion = e.occasion.Or(p.Occasion)
		if e.request != nil {
			result = decider.Request(ctx, e.user, *e.request)
		} else {
			result = decider.Checks(ctx, e.user, []attributes.Attributes{*e.question}, 1)
		}
		if e.met(result.Status) {
			report.Passed++
		} else {
			report.Failures = append(report.Failures, TestFailure{e.At, e.Name, e.expect, p.Explain(ctx, result)})
		}

		report.Warnings = append(report.Warnings, e.misspellings...)
		if a := e.question; a != nil && !result.Allowed() && len(e.misspellings) == 0 {
			if hint := vocabulary.kindHint(a); hint != "" {
				report.Warnings.Warnf(e.At, "%s", hint)
			}
		}

		touched[result.Plan.Source], touched[result.Decision.Source] = true, true
		who := fmt.Sprintf("%q %q", result.User.Name, result.User.Groups)
		if _, known := grantsOf[who]; !known {
			grantsOf[who] = slices.Collect(p.grants(func(s Subject) bool { return s.Includes(&result.User) }))
		}
		for _, g := range grantsOf[who] {
			if slices.ContainsFunc(result.Plan.Checks, func(a attributes.Attributes) bool { return g.covers(&a) }) {
				touched[g.ruleAt], touched[g.via] = true, true
			}
		}
	}
	for _, source := range p.testable() {
		if !touched[source] {
			touched[source] = true
			report.Untouched = append(report.Untouched, source)
		}
	}
	return report
}

// met does not take a 400 for "deny": a misspelt request must not pass for a refused one.
func (e *Expectation) met(status int) bool {
	switch e.expect {
	case "allow":
		return status == http.StatusOK
	case "deny":
		return status == http.StatusForbidden || status == http.StatusUnauthorized
	}
	return e.expect == strconv.Itoa(status)
}

// testable returns the rules and routes that the policy's author wrote.
func (p *Policy) testable() []engines.Source {
	var sources []engines.Source
	if p.rbac != nil {
		for _, role := range p.rbac.Policy().Roles {
			for _, rule := range role.Rules {
				if source := role.Source(); !isStockRole(role) && len(role.Aggregates) == 0 {
					source.Line = rule.Line
					sources = append(sources, source)
				}
			}
		}
	}
	for _, g := range p.otherGrants() {
		sources = append(sources, g.ruleAt)
	}
	for _, g := range p.granter.Grants() {
		sources = append(sources, g.Source())
	}
	for _, rule := range p.denyRules {
		sources = append(sources, rule.Source())
	}
	for _, route := range routesOf(p.Routes) {
		sources = append(sources, route.Source)
	}
	return slices.DeleteFunc(sources, func(s engines.Source) bool { return s.File == "" || strings.HasPrefix(s.File, routes.PresetPrefix) })
}
