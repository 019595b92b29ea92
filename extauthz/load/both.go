package load

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
)

// bothChains is a Policy's Chain while a file is broken, for a program that asks it directly.
type bothChains struct{ whole, candidate engines.Union }

// Authorize gives the stricter of two answers.
func (b *bothChains) Authorize(ctx context.Context, a *attributes.Attributes) (engines.Decision, error) {
	decision, err := b.whole.Authorize(ctx, a)
	if other, otherErr := b.candidate.Authorize(ctx, a); other.Verdict < decision.Verdict {
		return other, otherErr
	}
	return decision, err
}

func (b *bothChains) RulesFor(ctx context.Context, user attributes.User, namespace string) (engines.Rules, error) {
	rules, err := b.whole.RulesFor(ctx, user, namespace)
	other, otherErr := b.candidate.RulesFor(ctx, user, namespace)
	return engines.Rules{
		Resource: sar.CommonRules(rules.Resource, other.Resource), NonResource: sar.CommonRules(rules.NonResource, other.NonResource), Incomplete: true,
	}, errors.Join(err, otherErr)
}

// bothRouters is a Policy's Router while a file is broken, for a program that fills in its own Snapshot.
type bothRouters struct{ whole, candidate extauthz.Router }

// Route refuses a request that two route maps plan differently, since one plan cannot stand for both.
func (b *bothRouters) Route(r *attributes.Request) (extauthz.Plan, error) {
	plan, err := b.whole.Route(r)
	if err != nil {
		return plan, err
	}
	other, err := b.candidate.Route(r)
	if other.Source = plan.Source; err == nil && !reflect.DeepEqual(plan, other) {
		return extauthz.Plan{Route: plan.Route, Refusal: "this route has changed, and the change has yet to load"}, nil
	}
	return plan, err
}

// withCandidate takes the pairs in a snapshot apart, so that each version asks its own engines
// about its own plan. Both keep the engines that the program has added to the chain.
func withCandidate(s extauthz.Snapshot, chain engines.Union) extauthz.Snapshot {
	for i, engine := range chain {
		pair, isPair := engine.(*bothChains)
		if !isPair {
			continue
		}
		s.Authorizer = slices.Concat(chain[:i], pair.whole, chain[i+1:])
		s.Candidate = &extauthz.Candidate{Authorizer: slices.Concat(chain[:i], pair.candidate, chain[i+1:])}
		if routers, isPair := s.Router.(*bothRouters); isPair {
			s.Router, s.Candidate.Router = routers.whole, routers.candidate
		}
	}
	return s
}
