package identity

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// maxTokenBytes is above a JWT that lists several hundred groups.
const maxTokenBytes = 48 << 10

// TokenSource reads one kind of bearer token. It returns a user without a name
// for a token that is not its own, and an error for a bad one of its own.
type TokenSource interface {
	IdentifyToken(ctx context.Context, token string) (attributes.User, error)
}

// Bearer takes the identity from the Authorization header, by asking the token
// sources in order.
type Bearer []TokenSource

// Identify implements Identifier.
func (sources Bearer) Identify(ctx context.Context, r *attributes.Request) (attributes.User, error) {
	header, count := r.Headers.Get("authorization")
	if count > 1 || strings.Contains(header, ",") {
		return attributes.User{}, errors.New("the request has more than one credential in Authorization")
	}
	if header = strings.Trim(header, " \t"); header == "" {
		return attributes.User{}, nil
	}
	scheme, token, _ := strings.Cut(header, " ")
	switch {
	case !strings.EqualFold(scheme, "bearer") || token == "" || strings.Contains(token, " "):
		return attributes.User{}, errors.New(`the Authorization header is not "Bearer TOKEN"`)
	case len(token) > maxTokenBytes:
		return attributes.User{}, fmt.Errorf("the bearer token is longer than %d bytes", maxTokenBytes)
	}
	for _, source := range sources {
		if user, err := source.IdentifyToken(ctx, token); err != nil || user.Name != "" {
			return user, err
		}
	}
	return attributes.User{}, errors.New("unknown bearer token")
}
