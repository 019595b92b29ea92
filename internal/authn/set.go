package authn

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/credential"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/signed"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// Set is all the sources of one load.
type Set struct {
	options *Options
	loaded  []Loaded
}

// Load reads the files of every source.
func Load(l Loading) Set {
	s := Set{options: l.Options}
	for i, source := range l.sources {
		l.IsLastForTokens = !readTokens(l.uses[i+1:])
		s.loaded = append(s.loaded, source.Load(&l))
	}
	l.warnOfDroppedHeaders()
	return s
}

// warnOfDroppedHeaders is no error, since a proxy of one's own may let such a header through.
func (l *Loading) warnOfDroppedHeaders() {
	byFlag := l.headers()
	byFlag["--token-headers"], byFlag["--client-address-header"] = l.Places.Headers, []string{l.AddressHeader}
	for flag, names := range byFlag {
		for _, name := range names {
			if strings.Contains(name, "_") {
				l.Problems.Warnf(problem.Position{File: flag}, `the shipped proxy configurations refuse or drop a header with "_" in its name, `+
					"so %s would never arrive: use a name such as %s", name, strings.ReplaceAll(name, "_", "-"))
			}
		}
	}
}

// WithSecretsOf returns the set with its users' new secrets, its issuers' new keys, and new credentials for its own servers.
func (s Set) WithSecretsOf(newer Set) Set {
	s.loaded = slices.Clone(s.loaded)
	for i, loaded := range s.loaded {
		if loaded.WithSecretsOf != nil {
			s.loaded[i] = loaded.WithSecretsOf(&newer.loaded[i])
		}
	}
	return s
}

// Fill sets all that a snapshot says about identity.
func (s Set) Fill(snapshot *decide.Snapshot) {
	o := s.options
	if snapshot.Authenticator = o.Authenticator; o.Authenticator == nil {
		snapshot.Authenticator = s.chain()
	}
	if signer := s.signer(); signer != nil {
		snapshot.Identities = signer
	}
	// A backend must not take a client's copy of these for the truth.
	snapshot.RemoveHeaders = o.headerNames()
	// Without a source of tokens, Authorization holds nothing of ours.
	if o.RemoveToken && (o.TakesTokens() || o.Given("remove-authorization-header")) {
		snapshot.CredentialHeaders = append(Lower(o.Places.Headers), credential.Authorization)
		snapshot.RemoveCookies, snapshot.RemoveTokenSubprotocol = o.Places.Cookies, o.Places.WebSocket
	}
	snapshot.Challenges, snapshot.IgnoreOtherCredentials = o.challenges(), o.IgnoreBearer
	snapshot.ClientAddressHeader, snapshot.Proxies = o.AddressHeader, o.Proxies()
}

// chain asks all sources of tokens in the place of the first.
func (s Set) chain() *identity.Chain {
	chain, bearer := &identity.Chain{Anonymous: s.options.Anonymous}, &identity.Bearer{Places: s.options.Places}
	bearer.Places.Headers = Lower(bearer.Places.Headers)
	for _, loaded := range s.loaded {
		if loaded.Tokens != nil {
			if bearer.Sources = append(bearer.Sources, loaded.Tokens); len(bearer.Sources) == 1 {
				chain.Sources = append(chain.Sources, bearer)
			}
		}
		if loaded.Identifier != nil {
			chain.Sources = append(chain.Sources, loaded.Identifier)
		}
		if a := loaded.Anonymous; a != nil {
			chain.Anonymous, chain.AnonymousPaths = a.Enabled, a.Paths
		}
	}
	if signer := s.signer(); signer != nil {
		bearer.Sources = slices.Insert(bearer.Sources, 0, identity.TokenSource(signer))
	}
	return chain
}

func (s Set) signer() *signed.Issuer {
	for _, loaded := range s.loaded {
		if loaded.Signer != nil {
			return loaded.Signer
		}
	}
	return nil
}

func (o *Options) challenges() (all []string) {
	const realm = ` realm="kube-extauthz"`
	bearer := "Bearer"
	if o.Places.Basic {
		// Basic comes first, as browsers and Docker read only a line's first scheme.
		// They read the rest as its parameters, so Bearer needs one too.
		all, bearer = []string{"Basic" + realm}, bearer+realm
	}
	switch {
	case o.ResourceMetadataURL != "":
		return append(all, `Bearer resource_metadata="`+o.ResourceMetadataURL+`"`)
	case !o.IgnoreBearer:
		return append(all, bearer)
	case len(all) == 0:
		// A 401 must offer a scheme, and one that is offered counts as ours.
		return []string{"kube-extauthz"}
	}
	return all
}

// TakesTokens tells whether any source reads tokens.
func (s Set) TakesTokens() bool { return s.options.TakesTokens() }

// Credentials lists them in order.
func (s Set) Credentials() (all []Credential) {
	for _, loaded := range s.loaded {
		if loaded.Credentials != nil {
			all = append(all, loaded.Credentials()...)
		}
	}
	slices.SortFunc(all, func(a, b Credential) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Text, b.Text))
	})
	return all
}

// Clients are those of the pool that the set uses.
func (s Set) Clients() (all []remote.Retirer) {
	for _, loaded := range s.loaded {
		all = append(all, loaded.Clients...)
	}
	return all
}

// Stats is cheap, and safe for concurrent use.
func (s Set) Stats() Stats {
	stats := Stats{Issuers: map[string]keyset.Stats{}}
	for _, loaded := range s.loaded {
		if loaded.Count != nil {
			loaded.Count(&stats)
		}
	}
	return stats
}

// Follow does the sources' background work, such as fetching keys, until stop returns. Without it,
// keys are fetched only as requests come. Fetches in flight go on, since the next set may want them.
func (s Set) Follow(log zerolog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running guard.Group
	for _, loaded := range s.loaded {
		if loaded.Follow != nil {
			running.Go(func() { loaded.Follow(ctx, log) })
		}
	}
	return func() {
		cancel()
		running.Wait()
	}
}
