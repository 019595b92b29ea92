// Package tokencache keeps what is known about tokens, and asks another server for it.
package tokencache

import (
	"crypto/sha256"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// These are about what Go spends beyond the text itself.
const (
	entryBytes = 256
	textBytes  = 24
	listBytes  = 160
)

// KeyOf hashes a token.
func KeyOf(token string) remote.Key { return sha256.Sum256([]byte(token)) }

// RefusalBytes estimates the memory of an entry that holds an error.
func RefusalBytes(refusal error) int { return entryBytes + len(refusal.Error()) }

// UserBytes estimates the memory of an entry that holds a user.
func UserBytes(user *attributes.User) int {
	bytes := entryBytes + len(user.Name) + len(user.UID) + textsBytes(user.Groups) + textsBytes(user.Scopes)
	for key, values := range user.Extra {
		bytes += listBytes + len(key) + textsBytes(values)
	}
	return bytes
}

func textsBytes(texts []string) (bytes int) {
	for _, text := range texts {
		bytes += textBytes + len(text)
	}
	return bytes
}
