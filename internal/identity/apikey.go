package identity

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// APIKey is whom a token stands for, and until when.
type APIKey struct {
	Name string
	User attributes.User
	// Expires is nil for a key that never does.
	Expires *time.Time
}

// APIKeys holds keys by the hash of their token.
type APIKeys map[[sha256.Size]byte]*APIKey

// IdentifyToken implements TokenSource.
func (keys APIKeys) IdentifyToken(_ context.Context, token string) (attributes.User, error) {
	key := keys[sha256.Sum256([]byte(token))]
	switch {
	case key == nil:
		return attributes.User{}, nil
	case key.Expires != nil && !time.Now().Before(*key.Expires):
		return attributes.User{}, fmt.Errorf("the API key %q expired at %s", key.Name, key.Expires.Format(time.RFC3339))
	}
	return key.User, nil
}

// RotatedTo returns the keys, each also under the one token that replaces its own in a newer version.
func (keys APIKeys) RotatedTo(newer APIKeys) APIKeys {
	added := map[string][][sha256.Size]byte{}
	for hash, key := range newer {
		if keys[hash] == nil {
			added[key.Name] = append(added[key.Name], hash)
		}
	}
	rotated := maps.Clone(keys)
	for hash, key := range keys {
		if replacements := added[key.Name]; newer[hash] == nil && len(replacements) == 1 {
			rotated[replacements[0]] = key
		}
	}
	return rotated
}
