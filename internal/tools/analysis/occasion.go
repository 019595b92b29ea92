package analysis

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	grantengine "github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/format/instant"
)

// Occasion is when, and from where, a question is asked. Either part may be left open.
type Occasion struct {
	At            time.Time  `json:"at,omitzero"`
	ClientAddress netip.Addr `json:"clientAddress,omitzero"`
}

func occasionOf(line *decisionlog.Line) Occasion {
	at, _ := instant.Parse(line.Time) // A line whose time was edited away leaves it open.
	return Occasion{at, line.ClientAddress}
}

// Or fills the open parts from another occasion.
func (o Occasion) Or(fallback Occasion) Occasion {
	if o.At.IsZero() {
		o.At = fallback.At
	}
	return Occasion{o.At, cmp.Or(o.ClientAddress, fallback.ClientAddress)}
}

func (o Occasion) orNow() Occasion {
	if o.At.IsZero() {
		o.At = time.Now()
	}
	return o
}

// Stamp puts a question on this occasion. An open time is now, and an open address stays unknown.
func (o Occasion) Stamp(a *attributes.Attributes) {
	a.Time, a.ClientAddress = o.orNow().At, o.ClientAddress
}

// outside tells why the bounds do not hold, whatever the open parts are. It returns nil if they may hold.
func (o Occasion) outside(b *engines.Bounds) error {
	if unknown, failure := b.Check(&attributes.Attributes{Time: o.At, ClientAddress: o.ClientAddress}); !unknown {
		return failure
	}
	return nil
}

// on returns the policy with the bounds of its deny rules settled, as far as the occasion tells:
// a rule that cannot apply is gone, and one whose bounds surely hold has none.
func (p *Policy) on(o Occasion) *Policy {
	then := *p
	then.Occasion, then.denyRules, then.settled = o, nil, map[*deny.Rule]string{}
	for _, rule := range p.denyRules {
		switch unknown, failure := rule.Check(&attributes.Attributes{Time: o.At, ClientAddress: o.ClientAddress}); {
		case failure == nil && rule.Narrow():
			unbounded := *rule
			unbounded.Bounds = engines.Bounds{}
			then.denyRules, then.settled[&unbounded] = append(then.denyRules, &unbounded), rule.Describe()
		case failure == nil || unknown:
			then.denyRules = append(then.denyRules, rule)
		}
	}
	return &then
}

// RulesFor is the engines' list of rules on the policy's occasion.
func (p *Policy) RulesFor(ctx context.Context, user attributes.User, namespace string) (engines.Rules, error) {
	chain := slices.Clone(p.Engines)
	for i, engine := range chain {
		if _, ok := engine.(*deny.Authorizer); ok {
			chain[i] = deny.New(p.on(p.Occasion.orNow()).denyRules)
		}
	}
	return chain.RulesFor(ctx, user, namespace)
}

// dependsOnOccasion tells whether the time or the address could matter to an answer.
func (p *Policy) dependsOnOccasion() bool {
	return slices.ContainsFunc(p.granter.Grants(), (*grantengine.Grant).Conditional) ||
		slices.ContainsFunc(p.denyRules, func(r *deny.Rule) bool { return r.Narrow() })
}

// BoundsPassed counts the starts and ends of windows up to a time. It grows whenever one changes an answer without a reload.
func (p *Policy) BoundsPassed(now time.Time) (passed int) {
	count := func(b *engines.Bounds) {
		for _, bound := range []time.Time{b.NotBefore, b.Expires} {
			if !bound.IsZero() && !now.Before(bound) {
				passed++
			}
		}
	}
	for _, g := range p.granter.Grants() {
		count(&g.Bounds)
	}
	for _, rule := range p.denyRules {
		count(&rule.Bounds)
	}
	if newer := p.Newer(); newer != nil {
		passed += New(newer).BoundsPassed(now)
	}
	return passed
}

// assumption picks the conditional Grants whose terms are taken to hold.
type assumption func(*grantengine.Grant) bool

func noDenialHolds(*deny.Rule) bool           { return false }
func everyDenialHolds(*deny.Rule) bool        { return true }
func noGrantHolds(*grantengine.Grant) bool    { return false }
func everyGrantHolds(*grantengine.Grant) bool { return true }

// enumerable returns the chain without what cannot be asked about everyone at once. It has
// no opaque engine, and takes the terms of deny rules and Grants to hold or not as it is told.
func (p *Policy) enumerable(denies func(*deny.Rule) bool, holds assumption) engines.Union {
	var rules []*deny.Rule
	for _, rule := range p.denyRules {
		if !rule.Conditional() || denies(rule) {
			unconditional := *rule
			unconditional.Bounds, unconditional.Condition = engines.Bounds{}, nil
			rules = append(rules, &unconditional)
		}
	}
	chain := slices.Clone(p.analysable)
	for i, engine := range chain {
		switch engine := engine.(type) {
		case *deny.Authorizer:
			chain[i] = deny.New(rules)
		case *grantengine.Authorizer:
			chain[i] = assuming{engine, holds}
		}
	}
	return chain
}

type assuming struct {
	*grantengine.Authorizer
	holds assumption
}

func (z assuming) Authorize(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
	for g := range z.Matching(a) {
		if !g.Conditional() || z.holds(g) {
			return engines.Decision{Verdict: engines.Allow}, nil
		}
	}
	return engines.Decision{Verdict: engines.NoOpinion}, nil
}

// termsOf is a Grant's terms, with the part that fails on the policy's occasion.
func (p *Policy) termsOf(g *grantengine.Grant) string {
	if failure := p.Occasion.orNow().outside(&g.Bounds); failure != nil {
		return g.Terms() + " (not in force: " + failure.Error() + ")"
	}
	return g.Terms()
}
