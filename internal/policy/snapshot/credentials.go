package snapshot

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/manifest"
)

// Credential is one way in which the files let a caller prove who it is.
type Credential struct {
	// Name is the same in each version of the credential, and Text says what it stands for. Both may be shown.
	Name, Text string
	// Secret is a token's hash. It is only to be compared: a short token can be guessed from it.
	Secret [sha256.Size]byte
}

// Credentials lists them in order. Without --api-keys, it has the APIKeys among the manifests.
func (s *Built) Credentials() (all []Credential) {
	id := &s.identity
	for hash, token := range id.static {
		all = append(all, Credential{"Token of " + token.User.Name, describeUser(&token.User), hash})
	}
	keys := id.apiKeys
	if keys == nil {
		keys = manifest.IndexAPIKeys(s.keysAmongManifests, new(problem.List))
	}
	for hash, key := range keys {
		end := ", and never expires"
		if key.Expires != nil {
			end = ", until " + key.Expires.UTC().Format(time.RFC3339)
		}
		all = append(all, Credential{"APIKey " + key.Name, describeUser(&key.User) + end, hash})
	}
	for name, verifier := range map[string]*identity.Verifier{"Client CA": id.clientCA, "Front proxy CA": id.proxyCA} {
		for _, authority := range verifier.Authorities() {
			all = append(all, Credential{Name: name + " " + authority.Subject.String(), Text: fmt.Sprintf("the certificate with the SHA-256 %x", sha256.Sum256(authority.Raw))})
		}
	}
	for _, issuer := range id.configured {
		all = append(all, Credential{Name: "Issuer " + issuer.URL, Text: issuer.Written})
	}
	for name, issuer := range id.issuers {
		if fixed, ok := issuer.Keys.(keyset.Set); ok {
			for _, key := range fixed {
				all = append(all, Credential{Name: "Key of the issuer " + name, Text: "the public key " + key.Fingerprint()})
			}
		}
	}
	if server := id.review.server; server != "" {
		all = append(all, Credential{"TokenReview", "by " + withoutSecrets(server), sha256.Sum256([]byte(strings.Replace(server, withoutSecrets(server), "", 1)))})
	}
	if a := id.anonymous; a != nil {
		all = append(all, Credential{Name: "Anonymous access", Text: fmt.Sprintf("enabled: %t, paths: %s", a.Enabled, cmp.Or(strings.Join(slices.Sorted(slices.Values(a.Paths)), " "), "all"))})
	}
	slices.SortFunc(all, func(a, b Credential) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Text, b.Text))
	})
	return all
}

// withoutSecrets leaves out the user, the password and the query of a kubeconfig's server, which may lack its scheme.
func withoutSecrets(server string) string {
	server, _, _ = strings.Cut(server[strings.LastIndexByte(server, '@')+1:], "?")
	return strings.TrimPrefix(strings.TrimPrefix(server, "https://"), "http://")
}

func describeUser(user *attributes.User) string {
	text := "user " + user.Name
	if user.UID != "" {
		text += ", uid " + user.UID
	}
	if groups := slices.DeleteFunc(slices.Sorted(slices.Values(user.Groups)), func(g string) bool { return g == attributes.AllAuthenticated }); len(groups) > 0 {
		text += fmt.Sprintf(", groups %q", groups)
	}
	return text
}
