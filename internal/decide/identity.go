package decide

import (
	"net/netip"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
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
	Sign(identity *Identity, now time.Time) (token string, err error)
	// Verify takes a token of any audience. The User's Expires is the token's. Its error does not quote the token.
	Verify(token string, now time.Time) (Identity, error)
}
