package analysis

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
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/format/instant"
)

// UnusedReport is the access that no request of a log needed. All of Unused,
// UnusedSubjects and UnusedRules can go together, and no recorded request gets another answer.
type UnusedReport struct {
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
	Unused         []UnusedAccess `json:"unused"`
	UnusedSubjects []UnusedAccess `json:"unusedSubjects"`
	UnusedRules    []UnusedRules  `json:"unusedRules"`
	// Overlapping allowed only what another allowed too. Any one of them can go, but perhaps not two.
	Overlapping []UnusedAccess `json:"overlapping"`
	// Assumed allowed no request in the log, but may have been needed in a way that the log does not show.
	Assumed []UnusedAccess `json:"assumed,omitempty"`
	// Defaults counts the bindings that were left out as Kubernetes' own.
	Defaults int `json:"defaults"`
}

// UnusedAccess is what some subjects have from one binding, Grant or ABAC line.
type UnusedAccess struct {
	Source   engines.Source `json:"source"`
	Grants   string         `json:"grants"`
	Subjects []Subject      `json:"subjects"`
	// Beside is one that overlaps it.
	Beside engines.Source `json:"beside,omitzero"`
}

// UnusedRules are some rules of a role or a Grant, or all of them.
type UnusedRules struct {
	Source engines.Source `json:"source"`
	All    bool           `json:"all"`
	Rules  []UnusedRule   `json:"rules"`
}

// UnusedRule is a rule by its position, which starts at 0, and by its line if it is in a file.
type UnusedRule struct {
	Index int    `json:"index"`
	Line  int    `json:"line,omitempty"`
	Text  string `json:"text"`
}

// Empty tells that there is nothing to remove.
func (r *UnusedReport) Empty() bool {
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

// Unused streams a log through the policy. withDefaults takes Kubernetes' own bindings like any other.
func (p *Policy) Unused(ctx context.Context, log *decisionlog.Reader, withDefaults bool) (*UnusedReport, error) {
	report, seen := &UnusedReport{Skipped: map[string]int{}}, &witness{Authorizer: p.Authorizer}
	decider, marked := p.newDecider(seen), newUnseen(newMarks(p, withDefaults))
	anyChecked := false // A public route needs no grant, so its requests show nothing.
	for line := range log.Lines() {
		report.extendPeriod(line)
		seen.allowed = seen.allowed[:0]
		result := decider.Replay(ctx, line)
		reason := whyUnusable(line)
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
		if report.Requests++; !line.Allowed && !result.Allowed() {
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
	report.list(marked.marks)
	return report, nil
}

// whyUnusable is empty for a line that holds a question to policy.
func whyUnusable(line *decisionlog.Line) string {
	switch {
	case line.Name == "":
		return "had a bad credential"
	case line.Undecided():
		return "got no verdict from the cluster's authorizer"
	case line.Truncated:
		return "were cut short in the log"
	case line.RefusedImpersonation():
		return "were refused an impersonation"
	case line.Status == http.StatusBadRequest:
		return "were malformed"
	}
	return ""
}

func (r *UnusedReport) extendPeriod(line *decisionlog.Line) {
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

func (r *UnusedReport) list(m *marks) {
	r.Unused, r.UnusedSubjects, r.Overlapping, r.UnusedRules = []UnusedAccess{}, []UnusedAccess{}, []UnusedAccess{}, []UnusedRules{}
	for _, g := range m.givers {
		r.listSubjects(g)
		if g.of != nil && slices.ContainsFunc(g.holdings, func(h *holding) bool { return h.used }) {
			r.listRules(m, g.source, g.of.Rules)
		}
	}
	if m.policy.rbac != nil {
		for _, role := range m.policy.rbac.Policy().Roles {
			if !isStockRole(role) && len(role.Aggregates) == 0 {
				r.listRules(m, role.Source(), role.Rules)
			}
		}
	}
	for _, list := range [][]UnusedAccess{r.Unused, r.UnusedSubjects, r.Overlapping, r.Assumed} {
		slices.SortStableFunc(list, func(a, b UnusedAccess) int { return cmp.Compare(a.Source.Object, b.Source.Object) })
	}
	slices.SortStableFunc(r.UnusedRules, func(a, b UnusedRules) int { return cmp.Compare(a.Source.Object, b.Source.Object) })
}

func (r *UnusedReport) listSubjects(g *giver) {
	idle := UnusedAccess{Source: g.source, Grants: g.what, Subjects: []Subject{}}
	for _, h := range g.holdings {
		switch {
		case h.stock:
		case !h.used:
			idle.Subjects = append(idle.Subjects, h.subject)
		case !h.seen:
			r.Assumed = append(r.Assumed, UnusedAccess{Source: g.source, Grants: g.what, Subjects: []Subject{h.subject}})
		case !h.alone:
			r.Overlapping = append(r.Overlapping, UnusedAccess{g.source, g.what, []Subject{h.subject}, h.beside.source})
		}
	}
	switch {
	case g.stock && !slices.ContainsFunc(g.holdings, func(h *holding) bool { return !h.stock }):
		r.Defaults++
	case len(idle.Subjects) == len(g.holdings):
		r.Unused = append(r.Unused, idle)
	case len(idle.Subjects) > 0:
		r.UnusedSubjects = append(r.UnusedSubjects, idle)
	}
}

func (r *UnusedReport) listRules(m *marks, source engines.Source, rules []rbac.Rule) {
	var idle []UnusedRule
	for i := range rules {
		if rule := &rules[i].PolicyRule; !m.rules[rule] {
			idle = append(idle, UnusedRule{i, rules[i].Line, describeRule(rule)})
		}
	}
	if len(idle) > 0 {
		r.UnusedRules = append(r.UnusedRules, UnusedRules{source, len(idle) == len(rules), idle})
	}
}
