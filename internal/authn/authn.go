// Package authn builds a snapshot's Authenticator from flags and files. Each source of identity is a
// package below this one, with its own flags, and package identity has what they do for each request.
package authn

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/authnconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/signed"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokencache"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// OwnIssuerFlag names the issuer of the tokens that we make, which no source may trust.
const OwnIssuerFlag = "identity-token-issuer"

// Source is one way for a caller to prove who it is. It holds its flags' values, and what it keeps from load to load.
type Source interface {
	// AddFlags must call a flag's value FILE or PATH if it is one. All other values become part of the revision.
	AddFlags(flags *pflag.FlagSet)
	// Check says what the flags ask for, or what is wrong with them.
	Check(shared *Options) (Use, error)
	// Load reports faults to l. It is called even if the source is off, and then returns the zero value.
	Load(l *Loading) Loaded
}

// Use is what the other sources, and the backend's headers, depend on.
type Use struct {
	// Tokens tells that the source reads bearer tokens, and Audiences that it reads --api-audiences.
	Tokens, Audiences bool
	// Headers name a caller, so the backend does not get them. They are by flag.
	Headers map[string][]string
	// Proxies are the principals of peers that only pass requests on.
	Proxies []string
	// Warning is logged as a server starts.
	Warning string
}

// Loaded is a source as the files had it. Any field may be nil.
type Loaded struct {
	// Tokens is given the token that Options.Places finds, and Identifier the whole request.
	Tokens     identity.TokenSource
	Identifier identity.Identifier
	// Signer signs for the backend. Its own tokens are refused before any source sees them.
	Signer *signed.Issuer
	// Anonymous replaces --anonymous-auth.
	Anonymous *authnconfig.Anonymous
	// WithSecretsOf takes from a newer load what admits nobody new, such as its users' new secrets.
	// Without it, a new secret is refused for as long as any other file is broken.
	WithSecretsOf func(newer *Loaded) Loaded
	// Credentials lists what diff compares.
	Credentials func() []Credential
	// Clients are those from the Pool that it uses.
	Clients []remote.Retirer
	// Follow runs in the background for as long as the load is published.
	Follow func(ctx context.Context, log zerolog.Logger)
	// Count adds to the metrics.
	Count func(*Stats)
}

// Credential is one way in which the files let a caller prove who it is.
type Credential struct {
	// Name is the same in each version of the credential, and Text says what it stands for. Both may be shown.
	Name, Text string
	// Secret is a token's hash. It is only to be compared: a short token can be guessed from it.
	Secret [sha256.Size]byte
}

// Describe is a Credential's Text for a user.
func Describe(user *attributes.User) string {
	text := "user " + user.Name
	if user.UID != "" {
		text += ", uid " + user.UID
	}
	if groups := slices.DeleteFunc(slices.Sorted(slices.Values(user.Groups)), func(g string) bool { return g == attributes.AllAuthenticated }); len(groups) > 0 {
		text += fmt.Sprintf(", groups %q", groups)
	}
	return text
}

// Stats describe the token sources. Their counts go on across reloads.
type Stats struct {
	// Issuers holds each issuer's keys, by its name.
	Issuers map[string]keyset.Stats
	// Verified is the cache of JWTs.
	Verified remote.CacheStats
	// Review is nil without TokenReview, and Introspection without that.
	Review, Introspection *tokencache.Stats
}
