// Package replay decides recorded requests again.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
)

// maxChanges bounds the distinct changes that are kept, and so memory. The rest are counted.
const maxChanges = 20_000

// Line decides a recorded request again, at its time and from its address. It returns
// nil if policy had no say in it, or if the line does not hold what this policy would need.
func Line(ctx context.Context, d *trial.Decider, line *decisionlog.Line) *decide.Answer {
	if line.Name == "" || line.Status == http.StatusBadRequest || line.Truncated || line.Undecided() || line.Cause == cause.ImpersonationBarred ||
		line.Cause == cause.UnreadableAnswer {
		return nil
	}
	d.At = d.Occasion.OrThatOf(line)
	if result, needed := replayImpersonation(ctx, d, line); needed {
		return result
	}
	if line.Impersonator != nil {
		impersonator := line.Impersonator.User()
		if result := impersonation(ctx, d, line, impersonator); !result.Allowed() {
			return result
		}
	}
	user, questions := line.User(), line.Questions()
	for i := range questions {
		questions[i].Review = line.Review != "" || line.Cluster != nil
		questions[i].WithoutTeams = questions[i].Review && impersonate.NamesIdentity(questions[i].Verb)
	}
	switch {
	case line.RefusedImpersonation():
		return impersonation(ctx, d, line, user)
	case HasRoutesFor(d.Table, line) && line.Review == "" && line.Cluster == nil:
		return reroute(ctx, d, line, questions)
	case len(questions) == 0, line.Cause == cause.InsufficientScope:
		return nil
	}
	return d.Checks(ctx, user, questions, line.Alternatives)
}

// HasRoutesFor tells whether the policy has the routes that a line needs. A team's folder brings the team's, but not the platform's.
func HasRoutesFor(t *access.Table, line *decisionlog.Line) bool {
	team, _, prefixed := strings.Cut(line.Route, "/")
	return t.Routes.Maps(line.Host) || prefixed && t.Team(team) != nil
}

func impersonation(ctx context.Context, d *trial.Decider, line *decisionlog.Line, caller attributes.User) *decide.Answer {
	checks, plan := decisionlog.Questions(line.ImpersonationChecks, caller), decide.Plan{Checks: line.Questions(), Team: d.Routes.TeamAt(line.Host)}
	if line.Review != "" {
		plan, _ = decide.KubernetesPlan(line.Method, line.Path) // The request is the call, and not what it asks about.
	} else if line.RefusedImpersonation() {
		plan, _ = d.Routes.Reroute(routes.Recorded{Method: line.Method, Host: line.Host, Path: line.Path, Values: line.Values}) // Without checks, no team's grant counts.
	}
	decide.ConfineImpersonation(d.TeamOf, checks, &plan)
	return d.Checks(ctx, caller, checks, 1)
}

// reroute sends the request through this policy's routes, with what the log kept of it.
func reroute(ctx context.Context, d *trial.Decider, line *decisionlog.Line, questions []attributes.Attributes) *decide.Answer {
	routed := routedBy(d.Routes, line, questions)
	if newer := d.Newer(); newer != nil && routed != nil {
		if routed.Newer = routedBy(newer.Routes, line, questions); routed.Newer == nil {
			return nil
		}
	}
	if routed == nil {
		return nil
	}
	return d.Decide(ctx, line.User(), routed, attributes.Request{Method: line.Method, Host: line.Host, Target: line.Path})
}

// routedBy returns nil if these routes need more than the line holds.
func routedBy(m *routes.Map, line *decisionlog.Line, questions []attributes.Attributes) *trial.Routed {
	// The log does not say whether a public OPTIONS was so as a preflight.
	preflight := line.Allowed && len(questions) == 0
	plan, err := m.Reroute(routes.Recorded{Method: line.Method, Host: line.Host, Path: line.Path, Preflight: preflight, Values: line.Values})
	if errors.Is(err, routes.ErrNotRecorded) {
		return nil
	}
	// What the grammar took from the query is not in the path, but in the recorded check.
	if err == nil && !plan.Discreet && len(plan.Checks) == 1 && len(questions) == 1 {
		now, then := &plan.Checks[0], &questions[0]
		if now.Name == "" && now.Resource == then.Resource && now.Namespace == then.Namespace && now.APIGroup == then.APIGroup && now.APIVersion == then.APIVersion {
			now.FieldSelector, now.LabelSelector = then.FieldSelector, then.LabelSelector
			if now.Verb == "list" && (then.Verb == "list" || then.Verb == "watch") {
				now.Verb, now.Name = then.Verb, then.Name
			}
			ignoresSelectors := func(r *routes.Route) bool {
				return r.Name == plan.Route && r.Kubernetes != nil && !r.Kubernetes.Selectors
			}
			if m != nil && slices.ContainsFunc(m.Routes, ignoresSelectors) {
				now.Name, now.FieldSelector, now.LabelSelector = "", nil, nil
			}
		}
	}
	return &trial.Routed{Plan: plan, Malformed: err}
}

// Report is the recorded decisions that a policy would change.
type Report struct {
	// Changes join the decisions that have the same user and question.
	Changes []Change `json:"changes"`
	// Replayed counts decisions. Skipped ones were not made by policy, or hold too little for this one.
	Replayed   int `json:"replayed"`
	Skipped    int `json:"skipped"`
	NowAllowed int `json:"nowAllowed"`
	NowRefused int `json:"nowRefused"`
	// Unlisted counts changed decisions beyond what Changes can hold.
	Unlisted        int `json:"unlisted,omitempty"`
	UnreadableLines int `json:"unreadableLines"`
}

// Change is one changed answer.
type Change struct {
	User       string `json:"user"`
	Question   string `json:"question"`
	NowAllowed bool   `json:"nowAllowed"`
	Count      int    `json:"count"`
	// FirstID is a decision to give to explain.
	FirstID string `json:"firstID"`
}

// Log streams a log through the policy.
func Log(ctx context.Context, t *access.Table, log *decisionlog.Reader) (*Report, error) {
	report, decider := new(Report), trial.New(t)
	changes := map[Change]*Change{}
	for line := range log.Lines() {
		result := Line(ctx, decider, line)
		if result == nil {
			report.Skipped++
			continue
		}
		if result.Status == http.StatusServiceUnavailable {
			return nil, fmt.Errorf("decision %s: %w", line.ID, result.Err)
		}
		// Only the routes can tell whether a list would be filtered. Any other refusal may be from a front end that cannot filter.
		lostFilter := line.Filtered && !result.Filtered && HasRoutesFor(t, line)
		if report.Replayed++; result.Allowed() == line.Allowed && !lostFilter {
			continue
		}
		key := Change{User: result.User.Name, NowAllowed: result.Allowed(), Question: line.Method + " " + line.Path}
		if key.NowAllowed {
			report.NowAllowed++
		} else {
			report.NowRefused++
		}
		if result.Attributes != nil {
			key.Question = access.DescribeWhole(result.Attributes)
		}
		switch {
		case changes[key] != nil:
			changes[key].Count++
		case len(changes) < maxChanges:
			changes[key] = &Change{key.User, key.Question, key.NowAllowed, 1, line.ID}
		default:
			report.Unlisted++
		}
	}
	switch {
	case log.Err() != nil:
		return nil, log.Err()
	case log.Read == 0:
		return nil, errors.New("it is empty")
	case report.Replayed == 0:
		return nil, fmt.Errorf("it holds no request that can be decided again: skipped %d that policy did not make, or of which the log holds too little", report.Skipped)
	}
	report.Changes, report.UnreadableLines = []Change{}, log.Unreadable
	for _, change := range slices.SortedFunc(maps.Values(changes), func(a, b *Change) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Question, b.Question), cmp.Compare(a.FirstID, b.FirstID))
	}) {
		report.Changes = append(report.Changes, *change)
	}
	return report, nil
}

// WhyUnusable is empty for a line that holds a question to policy.
func WhyUnusable(line *decisionlog.Line) string {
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
