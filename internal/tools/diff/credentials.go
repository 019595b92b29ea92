package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/authn"
)

// CredentialChange is a change in who can prove to be whom. It holds no secret, and no hash of one.
type CredentialChange struct {
	Credential string `json:"credential"`
	// Change is added, removed, changed, or "given a new secret".
	Change string `json:"change"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

func diffCredentials(before, after *access.Table) (changes []CredentialChange) {
	key := func(c authn.Credential) string { return fmt.Sprintf("%q %q %x", c.Name, c.Text, c.Secret) }
	gone, come := changed(before.Identity.Credentials(), after.Identity.Credentials(), key)
	unpaired := map[string][]authn.Credential{}
	for _, old := range gone {
		unpaired[old.Name] = append(unpaired[old.Name], old)
	}
	for _, next := range come {
		change := CredentialChange{Credential: next.Name, Change: "added", After: next.Text}
		if namesakes := unpaired[next.Name]; len(namesakes) > 0 {
			old := namesakes[0]
			if unpaired[next.Name], change.Change = namesakes[1:], "changed"; old.Secret != next.Secret {
				change.Change = "given a new secret"
			}
			if old.Text != next.Text {
				change.Before = old.Text
			}
		}
		changes = append(changes, change)
	}
	for _, namesakes := range unpaired {
		for _, old := range namesakes {
			changes = append(changes, CredentialChange{Credential: old.Name, Change: "removed", Before: old.Text})
		}
	}
	slices.SortFunc(changes, func(a, b CredentialChange) int {
		return cmp.Or(strings.Compare(a.Credential, b.Credential), strings.Compare(a.Change+a.Before+a.After, b.Change+b.Before+b.After))
	})
	return changes
}
