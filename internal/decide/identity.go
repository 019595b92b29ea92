package decide

import (
	"context"
	"net/netip"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
)

// Identity is what a signed token tells a backend about its caller.
type Identity struct {
	// User is who the request was decided for. The token never outlasts its Expires.
	User attributes.User
	// Impersonator is the name of whoever acts as User, if anyone does.
	Impersonator string
	// Audience is the route's, or else the host.
	Audience string
	// ClientAddress is not valid where it is unknown.
	ClientAddress netip.Addr
}

// Identities signs and reads the tokens in X-Remote-Identity. It must be safe for concurrent use.
type Identities interface {
	Sign(ctx context.Context, identity *Identity, now time.Time) (token string, err error)
	// Verify takes a token of any audience. The User's Expires is the token's. Its error does not quote the token.
	Verify(token string, now time.Time) (Identity, error)
}

// IdentityHeader has the token.
const IdentityHeader = "x-remote-identity"

// signIdentity gives a request that passes by the policy its token, or refuses it.
func (e *evaluation) signIdentity(ctx context.Context) {
	if e.User.Name == attributes.Anonymous || !e.Allowed() && !e.Filtered {
		return
	}
	identity := &e.space.identity
	*identity = Identity{User: e.User, Audience: e.Plan.Audience, ClientAddress: e.ClientAddress}
	if identity.User.Expires = e.credentialEnds; e.Impersonator != nil {
		identity.Impersonator = e.Impersonator.Name
	}
	if identity.Audience == "" {
		var sound bool
		if identity.Audience, sound = hosts.Normalize(e.Request.Host); !sound || identity.Audience == "" {
			e.refuse(cause.Malformed, "the request has no host that could be the audience of its identity token")
			return
		}
	}
	var err error
	if e.identityToken, err = e.decider.Identities.Sign(ctx, identity, e.Time); err != nil {
		e.refuse(cause.Unavailable, "the identity token could not be signed")
		e.Err = err
	}
}
