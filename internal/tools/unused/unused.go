// Package unused lists the access that no request of a log needed.
package unused

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/format/instant"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/replay"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
)

// Report is the access that no request of a log needed. All of Unused,
// UnusedSubjects and UnusedRules can go together, and no recorded request gets another answer.
type Report struct {
	// From and To are the times of the log's first and last lines.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Requests counts those that were asked again. Skipped counts the others, by reason.
	Requests        int            `json:"requests"`
	Skipped         map[string]int `json:"skipped"`
	UnreadableLines int            `json:"unreadableLines"`
	// NowRefused counts requests that the log allows, and the policy does not. They hint at a wrong policy or mode.
	NowRefused int `json:"nowRefused"`
	// UnreadReviews counts a cluster's SubjectAccessReviews whose question the log lacks.
	UnreadReviews int `json:"unreadReviews"`

	// Unused are whole bindings, Grants and ABAC lines. UnusedSubjects are of those that others did use.
	Unused         []Access `json:"unused"`
	UnusedSubjects []Access `json:"unusedSubjects"`
	UnusedRules    []Rules  `json:"unusedRules"`
	// Overlapping allowed only what another allowed too. Any one of them can go, but perhaps not two.
	Overlapping []Access `json:"overlapping"`
	// Assumed allowed no request in the log, but may have been needed in a way that the log does not show.
	Assumed []Access `json:"assumed,omitempty"`
	// Defaults counts the bindings that were left out as Kubernetes' own.
	Defaults int `json:"defaults"`
}

// Access is what some subjects have from one binding, Grant or ABAC line.
type Access struct {
	Source   engines.Source   `json:"source"`
	Grants   string           `json:"grants"`
	Subjects []access.Subject `json:"subjects"`
	// Beside is one that overlaps it.
	Beside engines.Source `json:"beside,omitzero"`
}

// Rules are some rules of a role or a Grant, or all of them.
type Rules struct {
	Source engines.Source `json:"source"`
	All    bool           `json:"all"`
	Rules  []Rule         `json:"rules"`
}

// Rule is a rule by its position, which starts at 0, and by its line if it is in a file.
type Rule struct {
	Index int    `json:"index"`
	Line  int    `json:"line,omitempty"`
	Text  string `json:"text"`
}

// Empty tells that there is nothing to remove.
func (r *Report) Empty() bool {
	return len(r.Unused)+len(r.UnusedSubjects)+len(r.UnusedRules) == 0
}

// witness stands before the engines, and keeps each question that they allow.
type witness struct {
	engines.Authorizer
	allowed []witnessed
}

type witnessed struct {
	question attributes.Attributes
	engine   string
}

func (w *witness) Authorize(ctx context.Context, a *attributes.Attributes) (engines.Decision, error) {
	decision, err := w.Authorizer.Authorize(ctx, a)
	if decision.Verdict == engines.Allow {
		w.allowed = append(w.allowed, witnessed{*a, decision.Engine})
	}
	return decision, err
}

// Find streams a log through the policy. withDefaults takes Kubernetes' own bindings like any other.
func Find(ctx context.Context, t *access.Table, log *decisionlog.Reader, withDefaults bool) (*Report, error) {
	report, seen := &Report{Skipped: map[string]int{}}, &witness{Authorizer: t.Authorizer}
	decider, marked := trial.Through(t, seen), newUnseen(newMarks(t, withDefaults))
	anyChecked := false // A public route needs no grant, so its requests show nothing.
	for line := range log.Lines() {
		report.extendPeriod(line)
		seen.allowed = seen.allowed[:0]
		result := replay.Line(ctx, decider, line)
		reason := replay.WhyUnusable(line)
		if result == nil && reason == "" {
			// The routes would need more than the line holds, or the request needed no check.
			result = decider.Checks(ctx, line.User(), line.Questions(), line.Alternatives)
		} else if line.Allowed && result != nil && !result.Allowed() {
			report.NowRefused++
		}
		if line.Reviewer != nil && *line.Reviewer != "" {
			marked.reviewed(line)
		}
		if result == nil {
			if report.Skipped[reason]++; line.Allowed {
				marked.cutShort(line)
			}
			continue
		}
		if result.Status == http.StatusServiceUnavailable {
			return nil, fmt.Errorf("decision %s: %w", line.ID, result.Err)
		}
		anyChecked = anyChecked || result.Attributes != nil
		if report.Requests++; !line.Allowed && !line.Filtered && !result.Allowed() {
			continue
		}
		for i := range seen.allowed {
			marked.need(ctx, &seen.allowed[i].question, seen.allowed[i].engine)
		}
		if line.Cluster != nil {
			if marked.inCluster(ctx, line); line.Cluster.Delegated && line.Cluster.Asked == nil {
				report.UnreadReviews++
			}
		}
	}
	if err := log.Err(); err != nil {
		return nil, err
	}
	if !anyChecked {
		return nil, errors.New("it holds no request that policy decided, so everything would look unused")
	}
	report.UnreadableLines = log.Unreadable
	report.list(marked.marks, withDefaults)
	return report, nil
}

func (r *Report) extendPeriod(line *decisionlog.Line) {
	text := line.Time
	if line.Cluster != nil {
		text = cmp.Or(line.Cluster.Logged, text)
	}
	at, err := instant.Parse(text)
	if err != nil {
		return
	}
	if r.From.IsZero() || at.Before(r.From) {
		r.From = at.UTC()
	}
	if at.After(r.To) {
		r.To = at.UTC()
	}
}

func (r *Report) list(m *marks, withStock bool) {
	r.Unused, r.UnusedSubjects, r.Overlapping, r.UnusedRules = []Access{}, []Access{}, []Access{}, []Rules{}
	for i, row := range m.Rows() {
		if !isRemovable(row) || continuesLine(m.Rows(), i) {
			continue
		}
		if !withStock && isStockBinding(row) && !slices.ContainsFunc(m.uses[i], func(u use) bool { return !u.stock }) {
			r.Defaults++
			continue
		}
		r.listSubjects(row, m.uses[i])
		if row.Grant != nil && slices.ContainsFunc(m.uses[i], func(u use) bool { return u.used }) {
			r.listRules(m, row.Source, row.Grant.Rules)
		}
	}
	for _, role := range m.Roles() {
		if !access.IsStockRole(role) && len(role.Aggregates) == 0 {
			r.listRules(m, role.Source(), role.Rules)
		}
	}
	for _, list := range [][]Access{r.Unused, r.UnusedSubjects, r.Overlapping, r.Assumed} {
		slices.SortStableFunc(list, func(a, b Access) int { return cmp.Compare(a.Source.Object, b.Source.Object) })
	}
	slices.SortStableFunc(r.UnusedRules, func(a, b Rules) int { return cmp.Compare(a.Source.Object, b.Source.Object) })
}

func (r *Report) listSubjects(row *access.Row, uses []use) {
	what := cmp.Or(row.Rules.Name, "its own rules")
	if row.Binding == nil && row.Grant == nil {
		what = access.DescribeRule(&row.Rules.Roles[0].Rules[0].PolicyRule)
	}
	idle := Access{Source: row.Source, Grants: what, Subjects: []access.Subject{}}
	for i, u := range uses {
		switch subject := row.Subjects[i : i+1]; {
		case u.stock:
		case !u.used:
			idle.Subjects = append(idle.Subjects, subject...)
		case !u.seen:
			r.Assumed = append(r.Assumed, Access{Source: row.Source, Grants: what, Subjects: subject})
		case !u.alone:
			r.Overlapping = append(r.Overlapping, Access{row.Source, what, subject, u.beside.Source})
		}
	}
	if len(idle.Subjects) == len(uses) {
		r.Unused = append(r.Unused, idle)
	} else if len(idle.Subjects) > 0 {
		r.UnusedSubjects = append(r.UnusedSubjects, idle)
	}
}

func (r *Report) listRules(m *marks, source engines.Source, rules []rbac.Rule) {
	var idle []Rule
	for i := range rules {
		if rule := &rules[i].PolicyRule; !m.rules[rule] {
			idle = append(idle, Rule{i, rules[i].Line, access.DescribeRule(rule)})
		}
	}
	if len(idle) > 0 {
		r.UnusedRules = append(r.UnusedRules, Rules{source, len(idle) == len(rules), idle})
	}
}
