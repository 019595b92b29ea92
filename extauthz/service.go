// Package extauthz is the pipeline that decides a request, and Envoy's
// ext_authz Check service over it:
//
//	request -> identity -> impersonation -> route and attributes -> authorizer -> answer
package extauthz

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/contract"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/review"
)

// ErrUnavailable marks an Authenticator's error as the failure of something
// that it depends on. The answer is then 503 and not 401.
var ErrUnavailable = contract.ErrUnavailable

// ErrNoCredential is an Authenticator's error where anonymous callers are not
// welcome. A public route takes them all the same.
var ErrNoCredential = contract.ErrNoCredential

// ErrCrossOrigin is an Authenticator's error for a credential that a browser sends by
// itself, on a request that another site may have caused. The answer is then 403.
var ErrCrossOrigin = contract.ErrCrossOrigin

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
	// Candidate, if set, must let a request pass too.
	Candidate *Candidate

	discovery   func() review.Discovery
	credentials *credentialRules
	// second is the snapshot with the parts of its Candidate.
	second *Snapshot
}

// Candidate is what the files hold beside a broken one. It identifies the caller, plans and decides
// by itself, so it can take access away and cannot give any. A part that is nil is the snapshot's.
type Candidate struct {
	Authenticator Authenticator
	Authorizer    engines.Authorizer
	Router        Router
}

// Service decides requests by the snapshot last published. Until there is one
// it answers 503. It is safe for concurrent use.
type Service struct {
	// Observe, if set before first use, is called once with every result,
	// before the answer is sent, and with the call's context. It must not block, and may keep the result.
	Observe func(context.Context, *Result)
	// MaxBytesInFlight, if set before first use, bounds the requests that each server from NewGRPCServer,
	// each HTTPCheckHandler and each ReviewHandler holds at once. Past it they answer 503. Large
	// requests may take only half of it, and a check can have 16 MiB. Zero is the server's 80 MiB.
	MaxBytesInFlight int64
	// Now, if set before first use, gives each result's Time in place of the clock. Grants and deny rules expire by it.
	Now func() time.Time

	current atomic.Pointer[Snapshot]
}

// Publish makes a snapshot decide all requests from now on.
func (s *Service) Publish(snapshot Snapshot) error {
	if snapshot.Authenticator == nil || snapshot.Authorizer == nil {
		return errors.New("a snapshot needs an Authenticator and an Authorizer")
	}
	for _, challenge := range snapshot.Challenges {
		if challenge == "" || !httpguts.ValidHeaderFieldValue(challenge) {
			return fmt.Errorf("the challenge %q cannot stand in a header", challenge)
		}
	}
	snapshot.ClientAddressHeader = strings.ToLower(snapshot.ClientAddressHeader)
	snapshot.credentials = newCredentialRules(&snapshot)
	snapshot.discovery = sync.OnceValue(func() review.Discovery { return review.NewDiscovery(snapshot.Authorizer) })
	snapshot.second = snapshot.asCandidate()
	s.current.Store(&snapshot)
	return nil
}
