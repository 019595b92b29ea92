package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

// APIKey is a key as it is written.
type APIKey struct {
	identity.Secret
	Hash [sha256.Size]byte
	At   problem.Position
}

// Source names the key, and tells where it is.
func (k *APIKey) Source() engines.Source {
	return engines.Source{Object: "APIKey " + k.Name, File: k.At.File, Line: k.At.Line}
}

// Parse reads one file, as Load reads each of its own.
func (l *Loader) Parse(file string, text []byte) *Objects {
	return l.parse(new(document.Parser), document.Split(file, text), nil)
}

func (r *reader) apiKey(o object) {
	meta := r.open(&o)
	if namespace := meta.fields.Get("namespace"); namespace.Present() {
		namespace.Errorf("an APIKey has no namespace: bindings say where its user may act")
	}
	spec := o.Struct("apiVersion", "kind", "metadata", "spec").Get("spec").Own("sha256", "user", "groups", "expires")
	key := &APIKey{Hash: tokenHash(spec.Get("sha256")), At: o.Position()}
	user := attributes.User{
		Name:  keyHolder(spec.Get("user"), spec.Get("user").RequiredText()),
		Extra: map[string][]string{claims.CredentialIDKey: {"APIKey=" + meta.name}},
	}
	for _, item := range spec.Get("groups").Items() {
		group := keyHolder(item, item.Text())
		if group == "" {
			item.Errorf("groups: an item is empty: give it a name, or remove it")
		}
		user.Groups = append(user.Groups, group)
	}
	key.Name, key.User = meta.name, builtin.Authenticated(user)
	if expires := spec.Get("expires"); expires.Present() {
		key.Expires = new(expires.Time())
	}
	r.APIKeys = append(r.APIKeys, key)
}

// tokenHash quotes nothing: what stands there by mistake may be the token itself.
func tokenHash(v document.Value) (hash [sha256.Size]byte) {
	decoded, err := hex.DecodeString(v.FreeText())
	copy(hash[:], decoded)
	if err != nil || len(decoded) != len(hash) {
		v.Errorf(`sha256: expected the token's SHA-256 as 64 hexadecimal digits, which "kube-extauthz keys create" writes`)
	} else if hash == sha256.Sum256(nil) {
		v.Errorf("sha256: this is the hash of an empty token: hash the token's text")
	}
	return hash
}

// keyHolder keeps whoever may add keys from becoming a node, a ServiceAccount or one of system:masters.
func keyHolder(v document.Value, name string) string {
	if strings.HasPrefix(name, "system:") {
		v.Errorf(`an APIKey cannot name %q, or any "system:" user or group: choose another name, and bind a role to it`, name)
	}
	return name
}

// IndexAPIKeys makes a token source, and reports keys that share a name or a token.
func IndexAPIKeys(keys []*APIKey, problems *problem.List) identity.Secrets {
	reportDuplicates(keys, problems, func(k *APIKey) objectKey { return objectKey{name: k.Name} })
	index, fileOf := make(identity.Secrets, len(keys)), make(map[string]string, len(keys))
	for _, key := range keys {
		if first := index[key.Hash]; first == nil {
			index[key.Hash], fileOf[key.Name] = &key.Secret, key.At.File
		} else if first.Name != key.Name && key.Hash != [sha256.Size]byte{} {
			problems.Conflictf(key.At, fileOf[first.Name], "APIKey %s has the sha256 of APIKey %s: give each key a token of its own", key.Name, first.Name)
		}
	}
	return index
}
