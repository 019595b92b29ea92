package policytest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/explain"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/hint"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
)

// Report is how a policy fared against expectations.
type Report struct {
	Passed   int       `json:"passed"`
	Failures []Failure `json:"failures"`
	// Untouched are the rules and routes in files that had a part in no test.
	Untouched []engines.Source `json:"untouched"`
	// Warnings are about tests that may not ask what they seem to.
	Warnings problem.List `json:"warnings,omitempty"`
}

// Failure is an expectation that was not met.
type Failure struct {
	At          problem.Position     `json:"at"`
	Name        string               `json:"name"`
	Expected    string               `json:"expected"`
	Explanation *explain.Explanation `json:"explanation"`
}

// Run checks the expectations, and counts them in ran as it goes.
func Run(ctx context.Context, t *access.Table, expectations []Expectation, ran *atomic.Int64) *Report {
	report, decider := &Report{Failures: []Failure{}, Untouched: []engines.Source{}}, trial.New(t)
	touched, vocabulary := map[engines.Source]bool{}, hint.Learn(t)
	for _, e := range expectations {
		ran.Add(1)
		var result *decide.Answer
		decider.At = e.occasion.Or(t.Occasion)
		if e.request != nil {
			result = decider.Request(ctx, e.user, *e.request)
		} else {
			result = decider.Checks(ctx, e.user, []attributes.Attributes{*e.question}, 1)
		}
		if e.met(result.Status) {
			report.Passed++
		} else {
			report.Failures = append(report.Failures, Failure{e.At, e.Name, e.expect, explain.Answer(ctx, t, result)})
		}

		report.Warnings = append(report.Warnings, e.misspellings...)
		if a := e.question; a != nil && !result.Allowed() && len(e.misspellings) == 0 {
			if text := vocabulary.KindHint(a); text != "" {
				report.Warnings.Warnf(e.At, "%s", text)
			}
		}
		if text := teamWarning(t, &e, result); text != "" {
			report.Warnings.Warnf(e.At, "%s", text)
		}

		touched[result.Plan.Source], touched[result.Decision.Source] = true, true
		for i := range result.Plan.Checks {
			touch(t, &result.Plan.Checks[i], touched)
		}
	}
	for _, source := range testable(t) {
		if !touched[source] && (t.OnlyTeam == "" || source.Team == t.OnlyTeam) {
			touched[source] = true
			report.Untouched = append(report.Untouched, source)
		}
	}
	return report
}

// teamWarning is for a test that is met for want of a mark, or whose answer is up to a folder that was not read.
func teamWarning(t *access.Table, e *Expectation, result *decide.Answer) string {
	host := result.Request.Host
	if team := t.Routes.MissingMark(host, result.Plan.Values); team != "" && e.met(result.Status) && result.Request.Context[routes.Mark] == "" {
		return fmt.Sprintf(`this is refused only because it lacks "context: {%s: %s}"`, routes.Mark, team)
	}
	concerned := []string{result.Plan.Team}
	for i := range result.Plan.Checks {
		concerned = append(concerned, t.Owner(result.Plan.Checks[i].Namespace))
	}
	for _, team := range concerned {
		if team != "" && t.OnlyTeam != "" && team != t.OnlyTeam {
			return "the answer is also up to the team " + team + ", whose folder is not read"
		}
	}
	return ""
}

// touch marks each rule that covers a check, and the row that gives it.
func touch(t *access.Table, a *attributes.Attributes, touched map[engines.Source]bool) {
	for h := range t.Near(a) {
		for rule, role := range h.Rules.All() {
			if h.InScope(a) && h.RuleAllows(&rule.PolicyRule, a) {
				touched[h.SourceOf(rule, role)], touched[h.Source] = true, true
			}
		}
	}
}

// AllowedUsers returns those whom the expectations would have allowed something.
func AllowedUsers(expectations []Expectation) (users []string) {
	for i := range expectations {
		if e := &expectations[i]; e.met(http.StatusOK) {
			users = append(users, e.user.Name)
		}
	}
	return users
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
func testable(t *access.Table) []engines.Source {
	var sources []engines.Source
	for _, role := range t.Roles() {
		for _, rule := range role.Rules {
			if source := role.Source(); !access.IsStockRole(role) && len(role.Aggregates) == 0 {
				source.Line = rule.Line
				sources = append(sources, source)
			}
		}
	}
	for _, row := range t.Listed() {
		sources = append(sources, row.Source)
	}
	for _, g := range t.Grants {
		sources = append(sources, g.Source())
	}
	for _, rule := range t.DenyRows {
		sources = append(sources, rule.Source())
	}
	for _, route := range routes.Of(t.Routes) {
		sources = append(sources, route.Source)
	}
	return slices.DeleteFunc(sources, func(s engines.Source) bool { return s.File == "" || strings.HasPrefix(s.File, routes.PresetPrefix) })
}
