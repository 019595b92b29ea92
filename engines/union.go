package engines

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// Union is a chain of engines. An empty one has no opinion.
type Union []Engine

// Authorize returns the first Allow or Deny. Failing that it has no opinion,
// and gives every engine's reason, a line each, the first detail, and every engine's error.
//
// Once the context has ended it asks no further engine, and denies with an error: the
// engine that was cut short might have denied what a later one allows.
func (u Union) Authorize(ctx context.Context, a *attributes.Attributes) (Decision, error) {
	undecided := Decision{Verdict: NoOpinion}
	var errs []error
	for _, engine := range u {
		if ended := ctx.Err(); ended != nil {
			return Decision{Verdict: Deny, Reason: "the check ended before it was decided"}, errors.Join(append(errs, ended)...)
		}
		decision, err := engine.Authorize(ctx, a)
		undecided.Until = Earlier(undecided.Until, decision.Until)
		if decision.Verdict != NoOpinion {
			decision.Until = undecided.Until
			// The answer stands, but the engine that failed might have given another.
			if len(errs) > 0 {
				decision.Detail = strings.TrimSpace(decision.Detail + "\nan earlier engine failed: " + utilerrors.NewAggregate(errs).Error())
			}
			return decision, err
		}
		if err != nil {
			errs = append(errs, err)
		}
		if undecided.Reason != "" && decision.Reason != "" {
			undecided.Reason += "\n"
		}
		undecided.Reason += decision.Reason
		undecided.Detail = cmp.Or(undecided.Detail, decision.Detail)
	}
	return undecided, utilerrors.NewAggregate(errs)
}

// RulesFor joins the lists of all engines.
func (u Union) RulesFor(ctx context.Context, user attributes.User, namespace string) (Rules, error) {
	var later Rules
	errs := make([]error, len(u))
	for i, engine := range slices.Backward(u) {
		if filter, ok := engine.(RuleFilter); ok {
			later = filter.FilterRules(user, namespace, later)
		}
		var rules Rules
		rules, errs[i] = engine.RulesFor(ctx, user, namespace)
		later = Rules{
			Resource:    slices.Concat(rules.Resource, later.Resource),
			NonResource: slices.Concat(rules.NonResource, later.NonResource),
			Incomplete:  rules.Incomplete || later.Incomplete,
		}
	}
	return later, utilerrors.NewAggregate(errs)
}
