// Package impersonate knows which permissions a caller needs in order to act as another user.
//
// The old verb "impersonate" allows any request as that user. From Kubernetes 1.36, a caller may
// instead have a constrained pair, such as "impersonate:user-info" on the user and
// "impersonate-on:user-info:list" on what the request lists.
package impersonate

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/engines"
)

// Verb is the old verb, which has no constraint.
const Verb = "impersonate"

// ConstrainedSince is the first release that has constrained impersonation on by default.
const ConstrainedSince = engines.Kubernetes136

// Mode is a kind of constrained impersonation.
type Mode string

// The modes, by whom the caller acts as.
const (
	// AssociatedNode is the node that the calling ServiceAccount's token is bound to.
	AssociatedNode Mode = "associated-node"
	ArbitraryNode  Mode = "arbitrary-node"
	ServiceAccount Mode = "serviceaccount"
	// UserInfo is any other user. Only this mode allows groups, a uid and extras.
	UserInfo Mode = "user-info"
)

// Modes lists them all.
func Modes() []Mode { return []Mode{AssociatedNode, ArbitraryNode, ServiceAccount, UserInfo} }

// Verb is the one that the caller needs on the identity.
func (m Mode) Verb() string { return Verb + ":" + string(m) }

// On is the verb that the caller needs on the object of a request with that verb.
func (m Mode) On(verb string) string { return Verb + "-on:" + string(m) + ":" + verb }

// ModeOf is the inverse of Mode.Verb.
func ModeOf(verb string) (Mode, bool) {
	mode, ok := strings.CutPrefix(verb, Verb+":")
	return Mode(mode), ok && slices.Contains(Modes(), Mode(mode))
}

// SplitOn is the inverse of Mode.On.
func SplitOn(verb string) (mode Mode, requestVerb string, ok bool) {
	rest, ok := strings.CutPrefix(verb, Verb+"-on:")
	if !ok {
		return "", "", false
	}
	name, requestVerb, ok := strings.Cut(rest, ":")
	return Mode(name), requestVerb, ok && slices.Contains(Modes(), Mode(name))
}

// NamesIdentity tells whether the verb is the old one or a mode's, so that its object is someone to act as.
func NamesIdentity(verb string) bool {
	_, constrained := ModeOf(verb)
	return constrained || verb == Verb
}

// Identities returns the resources that the mode's verb is asked about, all in authentication.k8s.io.
func (m Mode) Identities() []string {
	switch m {
	case UserInfo:
		return []string{"users", "groups", "uids", "userextras"}
	case ServiceAccount:
		return []string{"serviceaccounts"}
	}
	return []string{"nodes"}
}
