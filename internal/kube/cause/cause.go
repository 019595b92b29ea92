// Package cause names why a request was refused before, or apart from, the answer of an engine.
package cause

// Cause is empty for a request that is allowed, or that the policy refuses. Its values stand in the logs.
type Cause string

const (
	// Malformed is for a request that cannot be read, or that a backend might read differently.
	Malformed Cause = "Malformed"
	// Unauthenticated is for a credential that is missing or bad.
	Unauthenticated Cause = "Unauthenticated"
	// CrossOrigin is for a credential that a browser may have sent at another site's bidding.
	CrossOrigin Cause = "CrossOrigin"
	// NoRoute is for a request that the route map has no route for, so that no grant can allow it.
	NoRoute Cause = "NoRoute"
	// InsufficientScope is for a token that lacks one of the route's OAuth scopes.
	InsufficientScope Cause = "InsufficientScope"
	// ImpersonationBarred is for Impersonate-* headers behind a proxy that cannot keep them from the backend.
	ImpersonationBarred Cause = "ImpersonationBarred"
	// ReloadFailed is for a request that the last whole load and the newer files read differently.
	ReloadFailed Cause = "ReloadFailed"
	// Unavailable is for a server that has no policy yet, is overloaded, or cannot reach what it depends on.
	Unavailable Cause = "Unavailable"
	// UnreadableAnswer is for a backend's answer that had to be filtered, and could not be.
	UnreadableAnswer Cause = "UnreadableAnswer"
	// Internal is for a fault of ours.
	Internal Cause = "Internal"
)
