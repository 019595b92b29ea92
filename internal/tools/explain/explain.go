// Package explain says why a request got its answer, and what would allow it.
package explain

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/hint"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/suggest"
)

// Explanation is why a request got its answer.
type Explanation struct {
	Method string   `json:"method,omitempty"`
	Host   string   `json:"host,omitempty"`
	Path   string   `json:"path,omitempty"`
	User   string   `json:"user"`
	Groups []string `json:"groups"`
	// Occasion is given where the policy could depend on it.
	access.Occasion
	Route string `json:"route,omitempty"`
	// RouteSource is where the route is written.
	RouteSource engines.Source `json:"routeSource,omitzero"`
	// Scopes are those that the route needs.
	Scopes []string `json:"scopes,omitempty"`
	// Team is the one whose routes serve the host.
	Team string `json:"team,omitempty"`

	Allowed bool   `json:"allowed"`
	Status  int    `json:"status"`
	Reason  string `json:"reason,omitempty"`
	// DryRun tells that the request passes whatever Status says.
	DryRun bool `json:"dryRun,omitempty"`
	// Filter says what an item needs, if the module would let the refused request pass for a part of a list.
	Filter string `json:"filter,omitempty"`
	// StreamEnds is when a stream would be ended or, for a recorded decision, when it was to be.
	StreamEnds string `json:"streamEnds,omitempty"`
	// Hint names a cause of the refusal that the checks do not show.
	Hint   string             `json:"hint,omitempty"`
	Checks []CheckExplanation `json:"checks"`
	// Alternatives, if above 1, puts Checks in groups of which one each is enough.
	Alternatives int `json:"alternatives,omitempty"`
	// Grant is the smallest manifests that would let the request pass, if any would.
	Grant string `json:"grant,omitempty"`
	// GrantTeam is set if they would load in that team's folder.
	GrantTeam string `json:"grantTeam,omitempty"`
	Revision  string `json:"revision"`
	// Recorded is set when a line of the decision log is explained.
	Recorded *Recorded `json:"recorded,omitempty"`
}

// CheckExplanation is one question with the engines' answers.
type CheckExplanation struct {
	decisionlog.Check
	Question string `json:"question"`
	Allowed  bool   `json:"allowed"`
	// Engines ends with the one that decided. Those after it were not asked.
	Engines []EngineAnswer `json:"engines"`
	// Rule is the rule that granted, if its engine lists them.
	Rule *GrantingRule `json:"rule,omitempty"`
	// Denial is the deny rule that refused, with its window and exceptions.
	Denial     *access.Denial `json:"denial,omitempty"`
	NearMisses []NearMiss     `json:"nearMisses,omitempty"`
}

// EngineAnswer is one engine's decision.
type EngineAnswer struct {
	Engine  string         `json:"engine"`
	Verdict string         `json:"verdict"`
	Reason  string         `json:"reason,omitempty"`
	Source  engines.Source `json:"source,omitzero"`
	Error   string         `json:"error,omitempty"`
}

// GrantingRule is a rule and where it is written.
type GrantingRule struct {
	Text   string         `json:"text"`
	Source engines.Source `json:"source"`
	// Condition is the terms of the Grant that gives the rule, if it has any.
	Condition string `json:"condition,omitempty"`
}

// Answer takes that of a trial, and asks each engine in turn about each of its checks.
func Answer(ctx context.Context, t *access.Table, result *decide.Answer) *Explanation {
	e := &Explanation{
		User: result.User.Name, Groups: result.User.Groups, Route: result.Plan.Route, RouteSource: result.Plan.Source, Scopes: result.Plan.Scopes,
		Allowed: result.Allowed(), Status: result.Status, Reason: result.Decision.Reason, DryRun: result.DryRun, Revision: t.Revision, Checks: []CheckExplanation{},
	}
	occasion := access.Occasion{At: result.Time.UTC(), ClientAddress: result.ClientAddress}
	if t.DependsOnOccasion() {
		e.Occasion = occasion
	}
	if result.Filtered {
		e.Filter = result.Plan.Filter.String()
	}
	if !result.StreamEnds.IsZero() {
		e.StreamEnds = result.StreamEnds.UTC().Format(time.RFC3339)
	}
	if result.Request.Method != "" {
		e.Method, e.Host = result.Request.Method, result.Request.Host
		e.Path, _, _ = strings.Cut(result.Request.Target, "?")
		e.Team = t.Routes.TeamAt(e.Host)
	}
	checks, alternatives := result.Plan.Checks, max(result.Plan.Alternatives, 1)
	if len(result.ImpersonationChecks) > 0 && result.Impersonator == nil {
		checks, alternatives = result.ImpersonationChecks, 1
	}
	if alternatives > 1 {
		e.Alternatives = alternatives
	}

	var wanted suggest.Suggestion
	var missing []*attributes.Attributes
	asked := sha256.New()
	grantable := t.RBAC != nil
	for group := range slices.Chunk(checks, alternatives) {
		var undecided *attributes.Attributes
		allowed := false
		for i := range group {
			group[i].User = result.User
			occasion.Stamp(&group[i])
			check, verdict := explainCheck(ctx, t, &group[i])
			e.Checks = append(e.Checks, check)
			asked.Write([]byte(check.Question))
			if allowed = allowed || check.Allowed; verdict == engines.NoOpinion && undecided == nil {
				undecided = &group[i]
			}
		}
		if !allowed && undecided != nil {
			missing = append(missing, undecided)
		}
		// No grant overcomes a Deny.
		grantable = grantable && (allowed || undecided != nil && wanted.Add(undecided))
	}
	if a := result.Attributes; !e.Allowed && a != nil && a.Verb == "" {
		e.Hint = noVerbHint(e.Method)
	} else if !e.Allowed && a != nil && grantable {
		if e.Hint = hint.GrantOnlyNamespace(t, a.Namespace); t.HasTermsFor(a) {
			e.Hint = "a Grant allows this on its terms; the grant proposed below has none, so consider changing that Grant instead"
		}
	}
	if result.Cause == cause.InsufficientScope {
		e.Hint = result.Decision.Reason + ": no grant can make up for that, so the caller needs another token"
	}
	if result.Plan.Refusal != "" {
		e.Hint = refusalHint(t, result)
	}
	if !e.Allowed && e.User == attributes.Anonymous && result.Impersonator == nil && len(e.Checks) > 0 {
		e.Hint = cmp.Or(e.Hint, "the request has no credential, so it is decided as "+attributes.Anonymous+": what that user is granted is open to everyone")
	}
	if grantable {
		wanted.Tag = fmt.Sprintf("-%.3x", asked.Sum(nil))
		var manifests strings.Builder
		_ = wanted.Write(&manifests) // A strings.Builder takes everything.
		e.Grant, e.GrantTeam = manifests.String(), grantorOf(t, missing)
		e.Hint = cmp.Or(e.Hint, platformOnlyHint(t, missing))
	}
	return e
}

func noVerbHint(method string) string {
	text := strings.TrimSpace("the method "+method) + ` has no verb on a resource, so only verbs: ["*"] allows it`
	if upper := strings.ToUpper(method); target.ResourceVerb(upper, true) != "" {
		return text + ": write " + upper + " in upper case"
	}
	return text + ": give it a route with a verb of its own"
}

func explainCheck(ctx context.Context, t *access.Table, a *attributes.Attributes) (CheckExplanation, engines.Verdict) {
	check := CheckExplanation{Check: decisionlog.CheckOf(a), Question: access.DescribeWhole(a)}
	t = t.In(a.Namespace)
	for _, engine := range t.Engines {
		decision, err := engine.Authorize(ctx, a)
		check.Engines = append(check.Engines, answerOf(inspect.Name(engine), decision, err))
		if decision.Verdict == engines.Allow && len(t.InForce()) > 1 {
			if refusal, err := t.Newer().Authorizer.Authorize(ctx, a); refusal.Verdict != engines.Allow {
				check.Engines = append(check.Engines, answerOf(newerName(t), refusal, err))
				check.Denial = denialBy(t.InForce()[1], a, refusal.Source)
				return check, refusal.Verdict
			}
		}
		if check.Allowed = decision.Verdict == engines.Allow; check.Allowed {
			check.Rule = grantingRule(t, a, decision.Source)
		}
		if decision.Verdict != engines.NoOpinion {
			check.Denial = denialBy(t, a, decision.Source)
			return check, decision.Verdict
		}
	}
	check.NearMisses = nearMisses(ctx, t, a)
	return check, engines.NoOpinion
}

// newerName stands for the newer files among the engines.
func newerName(t *access.Table) string {
	if len(t.HeldTeams()) > 0 {
		return "HeldTeam"
	}
	return "FailedReload"
}

func answerOf(engine string, decision engines.Decision, err error) EngineAnswer {
	answer := EngineAnswer{Engine: engine, Verdict: decision.Verdict.String(), Reason: decision.Reason, Source: decision.Source, Error: decision.Detail}
	if err != nil {
		answer.Error = strings.TrimSpace(err.Error() + "\n" + decision.Detail)
	}
	return answer
}

func grantingRule(t *access.Table, a *attributes.Attributes, via engines.Source) *GrantingRule {
	for h := range t.Near(a) {
		for rule, role := range h.Rules.All() {
			if h.Source == via && h.InScope(a) && h.RuleAllows(&rule.PolicyRule, a) {
				return &GrantingRule{access.DescribeRule(&rule.PolicyRule), h.SourceOf(rule, role), access.TermsOf(h.Row, a)}
			}
		}
	}
	return nil
}

func denialBy(t *access.Table, a *attributes.Attributes, via engines.Source) *access.Denial {
	for _, d := range t.DenyRows {
		if d.Source() == via {
			return new(d.Denial(a))
		}
	}
	return nil
}
