package identity

import (
	"context"
	"errors"
	"fmt"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/credential"
)

// maxTokenBytes is above a JWT that lists several hundred groups.
const maxTokenBytes = 48 << 10

// TokenSource reads one kind of bearer token. It returns a user without a name
// for a token that is not its own, and an error for a bad one of its own.
type TokenSource interface {
	IdentifyToken(ctx context.Context, token string) (attributes.User, error)
}

// Bearer takes the identity from a request's token, by asking the token sources in order.
type Bearer struct {
	Places  credential.Places
	Sources []TokenSource
}

// Identify implements Identifier.
func (b *Bearer) Identify(ctx context.Context, r *attributes.Request) (attributes.User, error) {
	token, err := b.Places.Find(r.Headers)
	switch {
	case err != nil || token.Text == "":
		return attributes.User{}, err
	case token.Ambient && credential.MayBeForged(r):
		return attributes.User{}, decide.ErrCrossOrigin
	case len(token.Text) > maxTokenBytes:
		return attributes.User{}, fmt.Errorf("the bearer token is longer than %d bytes", maxTokenBytes)
	}
	for _, source := range b.Sources {
		if user, err := source.IdentifyToken(ctx, token.Text); err != nil || user.Name != "" {
			return user, err
		}
	}
	return attributes.User{}, errors.New("unknown bearer token")
}
