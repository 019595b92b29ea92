// Package claims turns a token's claims into a user, by the rules of
// kube-apiserver's JWT authenticator.
//
// Errors are logged, so they name claims and leave out their values.
package claims

import (
	"encoding/json"
	"fmt"
)

// CredentialIDKey is the key in a user's extra that tells tokens apart.
const CredentialIDKey = "authentication.kubernetes.io/credential-id"

// Set is a token's claims, each still in JSON.
type Set map[string]json.RawMessage

// Has tells whether the claim is there, even as null.
func (s Set) Has(name string) bool {
	_, ok := s[name]
	return ok
}

// Text reads a claim that must be a string. Null is the empty one.
func (s Set) Text(name string) (text string, err error) {
	if !s.Has(name) {
		return "", fmt.Errorf("the claim %q is missing", name)
	}
	if json.Unmarshal(s[name], &text) != nil {
		return "", fmt.Errorf("the claim %q is not a string", name)
	}
	return text, nil
}

// Texts reads a claim that may be missing, a string, or a list of strings.
func (s Set) Texts(name string) (texts []string, err error) {
	if !s.Has(name) || json.Unmarshal(s[name], &texts) == nil {
		return texts, nil
	}
	if text, err := s.Text(name); err == nil {
		return []string{text}, nil
	}
	return nil, fmt.Errorf("the claim %q is neither a string nor a list of strings", name)
}

// Extra returns what every kind of token adds to a user's extra.
func (s Set) Extra() map[string][]string {
	extra := map[string][]string{}
	if id, err := s.Text("jti"); err == nil && id != "" {
		extra[CredentialIDKey] = []string{"JTI=" + id}
	}
	return extra
}
