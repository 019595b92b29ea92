// Package engines is the contract between authorization engines and their
// callers, with the engines that need no policy.
//
// The semantics are kube-apiserver's. Engines are asked in order, and the
// first Allow or Deny wins. RBAC, ABAC, Node and even AlwaysDeny refuse with
// NoOpinion. A caller lets a request through on Allow alone, even if an error
// comes with it.
package engines

import (
	"context"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// Verdict is an engine's answer. The zero value refuses.
type Verdict uint8

const (
	// Deny refuses the request and ends the chain.
	Deny Verdict = iota
	// NoOpinion leaves the request to the next engine.
	NoOpinion
	// Allow lets the request through and ends the chain.
	Allow
)

// String returns the name of the constant.
func (v Verdict) String() string {
	switch v {
	case Allow:
		return "Allow"
	case NoOpinion:
		return "NoOpinion"
	default:
		return "Deny"
	}
}

// Source is the piece of policy behind a decision.
type Source struct {
	// Object is a kind and a name, such as "RoleBinding dev/readers".
	Object string `json:"object"`
	// File and Line are empty for an object that came from no file.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Team is empty for the platform's own policy.
	Team string `json:"team,omitempty"`
}

// Decision is a verdict with its explanation.
type Decision struct {
	Verdict Verdict
	// Engine names the engine that allowed or denied. It is empty with NoOpinion.
	Engine string
	// Reason is what kube-apiserver would say, which is often nothing.
	Reason string
	// Detail is more of the reason, for operators and not for the caller.
	Detail string
	Source Source
	// Until is when the passing of time alone takes an Allow away, or turns NoOpinion into Deny. It is zero for never.
	Until time.Time
}

// Earlier returns the earlier of two times, of which the zero time stands for never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Authorizer decides requests. It must be safe for concurrent use, and must
// neither change the attributes nor keep them.
//
// An error means that something the engine depends on has failed.
type Authorizer interface {
	Authorize(ctx context.Context, a *attributes.Attributes) (Decision, error)
}

// Rules lists what a user may do. The rules' slices are shared with the
// engine, so they must not be changed.
type Rules struct {
	Resource    []authorizationv1.ResourceRule
	NonResource []authorizationv1.NonResourceRule
	// Incomplete tells that the list does not give the user's exact access.
	Incomplete bool
}

// RuleResolver lists what a user may do in a namespace, or cluster-wide if the
// namespace is empty. The rules that come with an error still hold.
type RuleResolver interface {
	RulesFor(ctx context.Context, user attributes.User, namespace string) (Rules, error)
}

// RuleFilter is for an engine that denies: a Union passes it the rules of the
// engines after it, to take out what they cannot grant.
type RuleFilter interface {
	FilterRules(user attributes.User, namespace string, rules Rules) Rules
}

// Engine both decides and lists.
type Engine interface {
	Authorizer
	RuleResolver
}
