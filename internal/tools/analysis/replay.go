package analysis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// maxReplayChanges bounds the distinct changes that are kept, and so memory. The rest are counted.
const maxReplayChanges = 20_000

// Replay decides a recorded request again, at its time and from its address. It returns
// nil if policy had no say in it, or if the line does not hold what this policy would need.
func (d *Decider) Replay(ctx context.Context, line *decisionlog.Line) *extauthz.Result {
	if line.Name == "" || line.Status == http.StatusBadRequest || line.Truncated || line.Undecided() || line.Cause == cause.ImpersonationBarred {
		return nil
	}
	d.Occasion = d.policy.Occasion.Or(occasionOf(line))
	if result, needed := d.replayImpersonation(ctx, line); needed {
		return result
	}
	if line.Impersonator != nil {
		impersonator := line.Impersonator.User()
		if result := d.Checks(ctx, impersonator, decisionlog.Questions(line.ImpersonationChecks, impersonator), 1); !result.Allowed() {
			return result
		}
	}
	user, questions := line.User(), line.Questions()
	for i := range questions {
		questions[i].Review = line.Review != "" || line.Cluster != nil
	}
	switch {
	case line.RefusedImpersonation():
		return d.Checks(ctx, user, decisionlog.Questions(line.ImpersonationChecks, user), 1)
	case d.policy.Routes != nil && line.Review == "" && line.Cluster == nil:
		return d.reroute(ctx, line, questions)
	case len(questions) == 0:
		return nil
	}
	return d.Checks(ctx, user, questions, line.Alternatives)
}

// reroute sends the request through this policy's routes, with what the log kept of it.
func (d *Decider) reroute(ctx context.Context, line *decisionlog.Line, questions []attributes.Attributes) *extauthz.Result {
	// The log does not say whether a public OPTIONS was so as a preflight.
	preflight := line.Allowed && len(questions) == 0
	plan, err := d.policy.Routes.Reroute(routes.Recorded{Method: line.Method, Host: line.Host, Path: line.Path, Preflight: preflight, Values: line.Values})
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
			i := slices.IndexFunc(d.policy.Routes.Routes, func(r *routes.Route) bool { return r.Name == plan.Route })
			if !d.policy.Routes.Routes[i].Kubernetes.Selectors {
				now.Name, now.FieldSelector, now.LabelSelector = "", nil, nil
			}
		}
	}
	return d.decide(ctx, line.User(), &givenPlan{plan, err}, attributes.Request{Method: line.Method, Host: line.Host, Target: line.Path})
}

// ReplayReport is the recorded decisions that a policy would change.
type ReplayReport struct {
	// Changes join the decisions that have the same user and question.
	Changes []ReplayChange `json:"changes"`
	// Replayed counts decisions. Skipped ones were not made by policy, or hold too little for this one.
	Replayed   int `json:"replayed"`
	Skipped    int `json:"skipped"`
	NowAllowed int `json:"nowAllowed"`
	NowRefused int `json:"nowRefused"`
	// Unlisted counts changed decisions beyond what Changes can hold.
	Unlisted        int `json:"unlisted,omitempty"`
	UnreadableLines int `json:"unreadableLines"`
}

// ReplayChange is one changed answer.
type ReplayChange struct {
	User       string `json:"user"`
	Question   string `json:"question"`
	NowAllowed bool   `json:"nowAllowed"`
	Count      int    `json:"count"`
	// FirstID is a decision to give to explain.
	FirstID string `json:"firstID"`
}

// ReplayLog streams a log through the policy.
func (p *Policy) ReplayLog(ctx context.Context, log *decisionlog.Reader) (*ReplayReport, error) {
	report, decider := new(ReplayReport), p.NewDecider()
	changes := map[ReplayChange]*ReplayChange{}
	for line := range log.Lines() {
		result := decider.Replay(ctx, line)
		if result == nil {
			report.Skipped++
			continue
		}
		if result.Status == http.StatusServiceUnavailable {
			return nil, fmt.Errorf("decision %s: %w", line.ID, result.Err)
		}
		if report.Replayed++; result.Allowed() == line.Allowed {
			continue
		}
		key := ReplayChange{User: result.User.Name, NowAllowed: result.Allowed(), Question: line.Method + " " + line.Path}
		if key.NowAllowed {
			report.NowAllowed++
		} else {
			report.NowRefused++
		}
		if result.Attributes != nil {
			key.Question = Describe(result.Attributes)
		}
		switch {
		case changes[key] != nil:
			changes[key].Count++
		case len(changes) < maxReplayChanges:
			changes[key] = &ReplayChange{key.User, key.Question, key.NowAllowed, 1, line.ID}
		default:
			report.Unlisted++
		}
	}
	report.Changes, report.UnreadableLines = []ReplayChange{}, log.Unreadable
	for _, change := range slices.SortedFunc(maps.Values(changes), func(a, b *ReplayChange) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Question, b.Question), cmp.Compare(a.FirstID, b.FirstID))
	}) {
		report.Changes = append(report.Changes, *change)
	}
	return report, log.Err()
}
