package jwt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

// clockSkew is how early a token may come, as in kube-apiserver. None may come late.
const clockSkew = time.Minute

// Mapper makes a user of claims.
type Mapper interface {
	User(ctx context.Context, set claims.Set) (attributes.User, error)
}

// Issuer is someone whose tokens we take.
type Issuer struct {
	// Name is the claim "iss" of its tokens.
	Name string
	// Audiences must hold one of a token's.
	Audiences []string
	Keys      keyset.Provider
	Mapper    Mapper
	// System lets its tokens name users and groups that start with "system:".
	System bool
}

// Issuers holds issuers by name.
type Issuers map[string]*Issuer

// WithKeysOf returns the issuers with the keys that they have among newer ones.
// One that is not among those has none.
func (all Issuers) WithKeysOf(newer Issuers) Issuers {
	rotated := make(Issuers, len(all))
	for name, issuer := range all {
		rotated[name] = new(*issuer)
		rotated[name].Keys = keyset.Set{}
		if now := newer[name]; now != nil {
			rotated[name].Keys = now.Keys
		}
	}
	return rotated
}

func (all Issuers) of(set claims.Set) (*Issuer, error) {
	name, err := set.Text("iss")
	if err != nil {
		return nil, err
	}
	// Google leaves the scheme out of some tokens, and kube-apiserver bears with it.
	if name == "accounts.google.com" {
		name = "https://" + name
	}
	if issuer := all[name]; issuer != nil {
		return issuer, nil
	}
	return nil, fmt.Errorf("the token's issuer %.100q is not configured", name)
}

// admit checks that the claims are meant for us, and for now.
func (i *Issuer) admit(set claims.Set) (expires time.Time, err error) {
	if err := checkShape(set); err != nil {
		return time.Time{}, err
	}
	audiences, err := set.Texts("aud")
	if err != nil {
		return time.Time{}, err
	}
	if !slices.ContainsFunc(audiences, func(a string) bool { return slices.Contains(i.Audiences, a) }) {
		return time.Time{}, fmt.Errorf("the token is for none of the audiences %q", i.Audiences)
	}
	if expires, err = Expiry(set); err != nil {
		return time.Time{}, err
	}
	now := time.Now()
	if !now.Before(expires) {
		return time.Time{}, fmt.Errorf("the token expired at %s", expires.Format(time.RFC3339))
	}
	start, err := instant(set, "nbf")
	if err == nil && start.After(now.Add(clockSkew)) {
		err = fmt.Errorf("the token is not valid before %s", start.Format(time.RFC3339))
	}
	return expires, err
}

// user is for claims that are admitted, and whose signature is verified.
func (i *Issuer) user(ctx context.Context, set claims.Set, expires time.Time) (attributes.User, error) {
	user, err := i.Mapper.User(ctx, set)
	if err != nil {
		return attributes.User{}, err
	}
	// Whoever may name a group at the issuer could else make it system:masters.
	if !i.System && (isSystem(user.Name) || slices.ContainsFunc(user.Groups, isSystem)) {
		return attributes.User{}, errors.New(`the token names a "system:" user or group, and its issuer is not in --system-issuers`)
	}
	user.Expires = expires
	return builtin.Authenticated(user), nil
}

func isSystem(name string) bool { return strings.HasPrefix(name, "system:") }

// blame names the issuer in an error, if there is one.
func (i *Issuer) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("issuer %s: %w", i.Name, err)
}
