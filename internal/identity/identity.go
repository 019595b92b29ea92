// Package identity finds out who makes a request.
package identity

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

// errNamesNobody is for a valid credential that holds no user name. Another
// credential may still name one, but the caller is not anonymous.
var errNamesNobody = errors.New("the client certificate has no common name")

// Identifier reads one kind of credential. It returns a user without a name if the
// request has none of that kind, and an error if it has a bad one.
type Identifier interface {
	Identify(ctx context.Context, r *attributes.Request) (attributes.User, error)
}

// Chain asks its sources in order. A bad credential ends the search: if it
// fell back to a later one, a mesh's end users would inherit their gateway's
// identity by sending a wrong token.
type Chain struct {
	Sources []Identifier
	// Anonymous lets in a request that has no credential, as system:anonymous.
	Anonymous bool
	// AnonymousPaths, if there are any, are the only paths on which it does.
	AnonymousPaths []string
}

// Authenticate returns the user of the first credential that the request has.
func (c *Chain) Authenticate(ctx context.Context, r *attributes.Request) (attributes.User, error) {
	var nameless error
	for _, source := range c.Sources {
		user, err := source.Identify(ctx, r)
		switch {
		case errors.Is(err, errNamesNobody):
			nameless = err
		case err != nil:
			return attributes.User{}, err
		case user.Name != "":
			return builtin.Authenticated(user), nil
		}
	}
	switch {
	case nameless != nil:
		return attributes.User{}, nameless
	case !c.takesAnonymous(r.Target):
		return attributes.User{}, decide.ErrNoCredential
	}
	return builtin.Anonymous(), nil
}

func (c *Chain) takesAnonymous(target string) bool {
	if !c.Anonymous || len(c.AnonymousPaths) == 0 {
		return c.Anonymous
	}
	escaped, _, _ := strings.Cut(target, "?")
	path, err := url.PathUnescape(escaped)
	return err == nil && slices.Contains(c.AnonymousPaths, path)
}
