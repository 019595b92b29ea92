package jwt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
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
	if expires, err = Expiry(set); err != nil {
		return time.Time{}, cmp.Or(i.admitUntil(set, time.Time{}), err)
	}
	return expires, i.admitUntil(set, expires)
}

// Introspected takes what the issuer has said of an active token. That need not name the issuer, nor have an end.
func (i *Issuer) Introspected(ctx context.Context, set claims.Set) (attributes.User, error) {
	if !set.Has("iss") {
		set["iss"], _ = json.Marshal(i.Name) //nolint:errcheck // Text always encodes.
	}
	if name, err := set.Text("iss"); err != nil || name != i.Name {
		return attributes.User{}, errors.New("the token is another issuer's")
	}
	expires, err := instant(set, "exp")
	if err = cmp.Or(err, i.admitUntil(set, expires)); err != nil {
		return attributes.User{}, err
	}
	return i.user(ctx, set, expires)
}

func (i *Issuer) admitUntil(set claims.Set, expires time.Time) error {
	if err := checkShape(set); err != nil {
		return err
	}
	audiences, err := set.Texts("aud")
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(audiences, func(a string) bool { return slices.Contains(i.Audiences, a) }) {
		return fmt.Errorf("the token is for none of the audiences %q", i.Audiences)
	}
	now := time.Now()
	if !expires.IsZero() && !now.Before(expires) {
		return fmt.Errorf("the token expired at %s", expires.Format(time.RFC3339))
	}
	start, err := instant(set, "nbf")
	if err == nil && start.After(now.Add(clockSkew)) {
		err = fmt.Errorf("the token is not valid before %s", start.Format(time.RFC3339))
	}
	return err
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
	user.Expires, user.Scopes = expires, scopesIn(set)
	return builtin.Authenticated(user), nil
}

// scopesIn reads "scope", or else "scp", each of which issuers write as words or as a list. A claim of another type gives none.
func scopesIn(set claims.Set) []string {
	name := "scope"
	if !set.Has(name) {
		name = "scp"
	}
	if words, err := set.Text(name); err == nil {
		return slices.DeleteFunc(strings.Split(words, " "), isNoScope)
	}
	list, _ := set.Texts(name) //nolint:errcheck // kube-apiserver takes such a token too.
	return slices.DeleteFunc(list, isNoScope)
}

func isNoScope(text string) bool { return !decide.IsScope(text) }

func isSystem(name string) bool { return strings.HasPrefix(name, "system:") }

// blame names the issuer in an error, if there is one.
func (i *Issuer) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("issuer %s: %w", i.Name, err)
}
