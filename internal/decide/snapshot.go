package decide

import (
	"context"
	"errors"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
)

// An Authenticator's error is 401, unless it is one of these.
var (
	// ErrUnavailable marks the failure of something that it depends on. The answer is then 503.
	ErrUnavailable = errors.New("a dependency is unavailable")
	// ErrNoCredential refuses an anonymous caller, except on a public route.
	ErrNoCredential = errors.New("the request has no credential")
	// ErrCrossOrigin refuses with 403 a credential that a browser may have sent at another site's bidding.
	ErrCrossOrigin = errors.New("a write or an upgrade from another origin cannot use a cookie, Basic credentials or a client certificate")
)

// BodyNeededError marks a Router's error that the request's body could have prevented.
type BodyNeededError struct{ Err error }

func (e BodyNeededError) Error() string { return e.Err.Error() }
func (e BodyNeededError) Unwrap() error { return e.Err }

// Router finds out what a request needs. An error means that the request is
// malformed, and is shown to the caller. It must not change r. If a request asks the backend for
// another method, as with X-HTTP-Method-Override, Route is called for each, and both plans apply.
type Router interface {
	Route(r *attributes.Request) (Plan, error)
}

// Authenticator finds out who makes a request. An error refuses the request,
// and is logged, so it must not quote a credential. The pipeline adds the group
// system:authenticated, or system:unauthenticated for system:anonymous. It must not change r.
type Authenticator interface {
	Authenticate(ctx context.Context, r *attributes.Request) (attributes.User, error)
}

// AuthenticatorFunc makes a function an Authenticator.
type AuthenticatorFunc func(ctx context.Context, r *attributes.Request) (attributes.User, error)

// Authenticate calls f.
func (f AuthenticatorFunc) Authenticate(ctx context.Context, r *attributes.Request) (attributes.User, error) {
	return f(ctx, r)
}

// Snapshot is everything that decides a request. A request sees exactly one.
type Snapshot struct {
	// Revision names the snapshot in results.
	Revision      string
	Authenticator Authenticator
	Authorizer    engines.Authorizer
	// Router is nil to read every request by the Kubernetes URL grammar.
	Router Router
	// EmulatedVersion decides whether impersonation can be constrained, as it can from 1.36.
	EmulatedVersion engines.KubernetesVersion
	// DryRun lets requests pass that policy forbids. A malformed request, a bad
	// credential and a refused impersonation are still refused.
	DryRun bool
	// RemoveHeaders are names of headers to keep from the backend,
	// beside all x-remote-* and impersonate-* headers.
	RemoveHeaders []string
	// CredentialHeaders are names of headers that hold a token. The backend gets them
	// only in a dry run, and where a Plan has KeepCredential.
	CredentialHeaders []string
	// RemoveCookies does the same for cookies. The backend gets the others.
	RemoveCookies []string
	// RemoveTokenSubprotocol does the same for the WebSocket subprotocol that holds a token.
	RemoveTokenSubprotocol bool
	// IgnoreOtherCredentials is a Plan's field of that name, for every request.
	IgnoreOtherCredentials bool
	// MaxStreamDuration bounds a stream, since nothing checks it again. Zero is DefaultMaxStreamDuration, and below zero is no bound.
	MaxStreamDuration time.Duration
	// Challenges are what a 401 offers in WWW-Authenticate: one for each Authorization
	// scheme that the Authenticator reads. The default is "Bearer".
	Challenges []string
	// WholeBodies says that the proxy never cuts a body short. Without it, the body
	// in a check over gRPC is believed only if it matches the request's Content-Length.
	WholeBodies bool
	// ClientAddressHeader, if set, holds the client's IP address in place of a request's
	// SourceAddress. The proxy must overwrite it, or clients choose their own address.
	ClientAddressHeader string
	// Proxies are the principals of peers that only pass requests on. Their SourceAddress is not the client's.
	Proxies []string
	// Identities, if set, gives the backend a signed token for each caller whom the policy allows.
	Identities Identities
	// TeamOf, if there are teams, returns the one that owns a namespace, or nothing.
	TeamOf func(namespace string) string
	// Candidate, if set, must let a request pass too.
	Candidate *Candidate
}

// Candidate is what the files hold beside a broken one. It identifies the caller, plans and decides
// by itself, so it can take access away and cannot give any. A part that is nil is the snapshot's.
type Candidate struct {
	Authenticator Authenticator
	Authorizer    engines.Authorizer
	Router        Router
	// Teams, if any, are those whose files are broken. Only requests on their hosts or in their namespaces are then decided twice.
	Teams []string
}
