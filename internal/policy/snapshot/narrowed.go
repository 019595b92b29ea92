package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
)

// narrowed returns a whole snapshot without what newer engines and identity
// files refuse. It keeps its revision and its routes.
func (l *load) narrowed(whole, newer *Built, latest identitySources) *Built {
	// Another server is a new issuer, and is sent no token yet.
	if latest.review.server != whole.identity.review.server {
		latest.review = whole.identity.review
	}
	s := l.reconnected(whole)
	o := &l.options.Identity
	authenticator := &identity.Narrowed{Older: o.chain(l.rotated(whole.identity, &latest)), Newer: o.chain(&latest), Denied: map[string]bool{}}
	noteDenials(authenticator, s.Engines)
	if newer != nil {
		s.newer = l.reconnected(newer)
		noteDenials(authenticator, s.newer.Engines)
	}
	s.identity, s.Authenticator, s.Authorizer = latest, authenticator, s.authorizer()
	return s
}

// rotated gives those who were known before the credentials that they have now.
func (l *load) rotated(known identitySources, now *identitySources) *identitySources {
	// An authority can name anyone, so a new one is a new issuer. But the flags name the front proxies.
	known.clientCA = known.clientCA.RenewedBy(now.clientCA)
	if slices.Contains(l.options.Identity.AllowedNames, identity.AnyClient) {
		known.proxyCA = known.proxyCA.RenewedBy(now.proxyCA)
	} else {
		known.proxyCA = now.proxyCA
	}
	known.static, known.apiKeys, known.review = known.static.RotatedTo(now.static), known.apiKeys.RotatedTo(now.apiKeys), now.review
	if known.verifier != nil {
		known.issuers = known.issuers.WithKeysOf(now.issuers)
		known.verifier = l.tokenVerifier(known.issuers)
	}
	return &known
}

// noteDenials finds where being in a group can cost a user access.
func noteDenials(n *identity.Narrowed, chain engines.Union) {
	for _, engine := range chain {
		facts := inspect.Of(engine)
		n.Opaque = n.Opaque || !facts.ByNameAndGroups
		for _, group := range facts.DeniedGroups {
			n.Denied[group] = true
		}
	}
}

// Newer returns the snapshot of a failed reload whose engines must allow too, or nil.
func (s *Built) Newer() *Built { return s.newer }

func (s *Built) authorizer() engines.Authorizer {
	if s.newer == nil {
		return s.Engines
	}
	return both{s.Engines, s.newer.Engines}
}

// both allows only what two chains allow.
type both struct{ older, newer engines.Union }

// LastGood returns the chain of the revision that is served.
func (b both) LastGood() engines.Union { return b.older }

func (b both) Authorize(ctx context.Context, a *attributes.Attributes) (engines.Decision, error) {
	decision, err := b.older.Authorize(ctx, a)
	if decision.Verdict != engines.Allow {
		return decision, err
	}
	if refusal, err := b.newer.Authorize(ctx, a); refusal.Verdict != engines.Allow {
		refusal.Detail = strings.TrimSpace(refusal.Detail + "\nrefused by the policy of a reload that failed on another file")
		return refusal, err
	}
	return decision, err
}

// RulesFor lists the rules that both chains have. Others may overlap.
func (b both) RulesFor(ctx context.Context, user attributes.User, namespace string) (engines.Rules, error) {
	older, olderErr := b.older.RulesFor(ctx, user, namespace)
	newer, newerErr := b.newer.RulesFor(ctx, user, namespace)
	return engines.Rules{
		Resource: inBoth(older.Resource, newer.Resource), NonResource: inBoth(older.NonResource, newer.NonResource), Incomplete: true,
	}, errors.Join(olderErr, newerErr)
}

func inBoth[Rule authorizationv1.ResourceRule | authorizationv1.NonResourceRule](some, others []Rule) []Rule {
	present := make(map[string]bool, len(others))
	for _, rule := range others {
		present[fmt.Sprintf("%q", rule)] = true
	}
	return slices.DeleteFunc(some, func(rule Rule) bool { return !present[fmt.Sprintf("%q", rule)] })
}
