package identity

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// Secret is whom a static token or an API key stands for, and until when.
type Secret struct {
	// Name is an API key's.
	Name string
	User attributes.User
	// Expires is nil for one that never does.
	Expires *time.Time
}

// Secrets are held by the hash of their token, so that the time a lookup
// takes says nothing about how much of a token was right.
type Secrets map[[sha256.Size]byte]*Secret

// IdentifyToken implements TokenSource.
func (all Secrets) IdentifyToken(_ context.Context, token string) (attributes.User, error) {
	secret := all[sha256.Sum256([]byte(token))]
	switch {
	case secret == nil:
		return attributes.User{}, nil
	case secret.Expires == nil:
		return secret.User, nil
	case !time.Now().Before(*secret.Expires):
		return attributes.User{}, fmt.Errorf("the API key %q expired at %s", secret.Name, secret.Expires.Format(time.RFC3339))
	}
	user := secret.User
	user.Expires = *secret.Expires
	return user, nil
}

// WithNewSecrets adds those of a newer version that are for a user, uid and groups which all has
// too. Each expires when the last of that user's old ones does, so that it admits nobody new.
func (all Secrets) WithNewSecrets(newer Secrets) Secrets {
	holder := func(s *Secret) string {
		return fmt.Sprintf("%q %q %q", s.User.Name, s.User.UID, slices.Sorted(slices.Values(s.User.Groups)))
	}
	last := map[string]*Secret{}
	for _, secret := range all {
		if known := last[holder(secret)]; known == nil || secret.outlasts(known) {
			last[holder(secret)] = secret
		}
	}
	both := maps.Clone(all)
	for hash, secret := range newer {
		if old := last[holder(secret)]; old != nil && all[hash] == nil {
			both[hash] = &Secret{Name: secret.Name, User: secret.User, Expires: old.Expires}
		}
	}
	return both
}

func (s *Secret) outlasts(other *Secret) bool {
	return other.Expires != nil && (s.Expires == nil || s.Expires.After(*other.Expires))
}
