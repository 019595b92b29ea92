package engines

import (
	"context"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// AlwaysAllow allows every request.
type AlwaysAllow struct{}

// EngineName is "AlwaysAllow".
func (AlwaysAllow) EngineName() string { return "AlwaysAllow" }

// Authorize allows.
func (z AlwaysAllow) Authorize(context.Context, *attributes.Attributes) (Decision, error) {
	return Decision{Verdict: Allow, Engine: z.EngineName()}, nil
}

// RulesFor lists everything.
func (AlwaysAllow) RulesFor(context.Context, attributes.User, string) (Rules, error) {
	all := []string{"*"}
	return Rules{
		Resource:    []authorizationv1.ResourceRule{{Verbs: all, APIGroups: all, Resources: all}},
		NonResource: []authorizationv1.NonResourceRule{{Verbs: all, NonResourceURLs: all}},
	}, nil
}

// AlwaysDeny allows nothing. As in Kubernetes it does not end the chain: a
// later engine may still allow.
type AlwaysDeny struct{}

// EngineName is "AlwaysDeny".
func (AlwaysDeny) EngineName() string { return "AlwaysDeny" }

// Authorize has no opinion.
func (AlwaysDeny) Authorize(context.Context, *attributes.Attributes) (Decision, error) {
	return Decision{Verdict: NoOpinion, Reason: "Everything is forbidden."}, nil
}

// RulesFor lists nothing.
func (AlwaysDeny) RulesFor(context.Context, attributes.User, string) (Rules, error) {
	return Rules{}, nil
}

// PrivilegedGroups allows everything to the members of these groups.
// kube-apiserver starts every chain with it, for "system:masters". An empty name,
// which splitting an empty setting gives, is no group.
type PrivilegedGroups []string

// EngineName is "PrivilegedGroup".
func (PrivilegedGroups) EngineName() string { return "PrivilegedGroup" }

// Authorize allows a member, and has no opinion on anyone else.
func (p PrivilegedGroups) Authorize(_ context.Context, a *attributes.Attributes) (Decision, error) {
	for _, group := range p {
		if group != "" && slices.Contains(a.User.Groups, group) {
			return Decision{Verdict: Allow, Engine: p.EngineName(), Source: Source{Object: "Group " + group}}, nil
		}
	}
	return Decision{Verdict: NoOpinion}, nil
}

// RulesFor lists nothing, because kube-apiserver leaves this privilege out of
// rule lists.
func (PrivilegedGroups) RulesFor(context.Context, attributes.User, string) (Rules, error) {
	return Rules{}, nil
}
