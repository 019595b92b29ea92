package snapshot

import (
	"slices"
	"strings"

	"github.com/spiffe/go-spiffe/v2/spiffeid"

	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/credential"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/authnconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/jwt"
)

// identitySources are what the files say about who is who. A part that is off is nil.
type identitySources struct {
	anonymous         *authnconfig.Anonymous
	proxyCA, clientCA *identity.Verifier
	configured        []authnconfig.Issuer
	tokenSources
}

func (l *load) identitySources() identitySources {
	o, config := &l.options.Identity, l.authenticationConfig()
	return identitySources{config.Anonymous, l.verifier(o.FrontProxyCAFile), l.verifier(o.ClientCAFile), config.Issuers, l.tokenSources(config.Issuers)}
}

func (l *load) authenticator(from *identitySources) extauthz.Authenticator {
	o := &l.options.Identity
	if o.Authenticator != nil {
		return o.Authenticator
	}
	chain := &identity.Chain{Anonymous: o.Anonymous}
	if a := from.anonymous; a != nil {
		chain.Anonymous, chain.AnonymousPaths = a.Enabled, a.Paths
	}
	if len(o.UserHeaders) > 0 {
		chain.Sources = append(chain.Sources, &identity.FrontProxy{
			UserHeaders: lower(o.UserHeaders), GroupHeaders: lower(o.GroupHeaders), AllowedNames: o.AllowedNames, Verifier: from.proxyCA,
			GroupSeparator: o.groupSeparator(),
		})
	}
	if o.ClientCAFile != "" {
		chain.Sources = append(chain.Sources, &identity.ClientCertificates{Verifier: from.clientCA, Proxies: o.proxies()})
	}
	if sources := from.bearer(); len(sources) > 0 {
		places := o.Places
		places.Headers = lower(places.Headers)
		chain.Sources = append(chain.Sources, &identity.Bearer{Places: places, Sources: sources})
	}
	// After Bearer, so that claims cannot cover for a bad token beside them.
	if key := o.Tokens.EnvoyClaimsKey; key != "" {
		chain.Sources = append(chain.Sources, &jwt.EnvoyClaims{Issuers: from.issuers, Key: key})
	}
	if len(o.TrustDomains) > 0 {
		spiffe := &identity.SPIFFE{Proxies: o.proxies()}
		for _, name := range o.TrustDomains {
			spiffe.Domains = append(spiffe.Domains, spiffeid.RequireTrustDomainFromString(name))
		}
		chain.Sources = append(chain.Sources, spiffe)
	}
	return chain
}

// describeCredentials tells the pipeline what to keep from the backend, and what a 401 offers.
func (l *load) describeCredentials(s *extauthz.Snapshot) {
	o := &l.options.Identity
	// A backend must not take a client's copy of these for the truth.
	s.RemoveHeaders = lower(slices.Concat(o.UserHeaders, o.GroupHeaders))
	// Without a source of tokens, Authorization holds nothing of ours.
	if o.Tokens.RemoveHeader && (o.hasTokenSources() || l.options.Policy.given("remove-authorization-header")) {
		s.CredentialHeaders = append(lower(o.Places.Headers), credential.Authorization)
		s.RemoveCookies, s.RemoveTokenSubprotocol = o.Places.Cookies, o.Places.WebSocket
	}
	s.Challenges, s.IgnoreOtherCredentials = o.challenges(), o.IgnoreBearer
}

func (o *IdentityOptions) challenges() (all []string) {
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

// warnOfDroppedHeaders is no error, since a proxy of one's own may let such a header through.
func (l *load) warnOfDroppedHeaders() {
	o := &l.options.Identity
	for flag, names := range map[string][]string{
		"--token-headers": o.Places.Headers, "--requestheader-username-headers": o.UserHeaders,
		"--requestheader-group-headers": o.GroupHeaders, "--client-address-header": {o.AddressHeader},
	} {
		for _, name := range names {
			if strings.Contains(name, "_") {
				l.problems.Warnf(problem.Position{File: flag}, `the shipped proxy configurations refuse or drop a header with "_" in its name, `+
					"so %s would never arrive: use a name such as %s", name, strings.ReplaceAll(name, "_", "-"))
			}
		}
	}
}

// verifier returns nil without a file, and after reporting an error.
func (l *load) verifier(file string) *identity.Verifier {
	if file == "" {
		return nil
	}
	bundle, ok := l.text(file)
	if !ok {
		return nil
	}
	verifier, err := identity.NewVerifier(bundle)
	if err != nil {
		l.problems.Errorf(problem.Position{File: file}, "%v", err)
	}
	return verifier
}

func lower(names []string) []string {
	lowered := make([]string, len(names))
	for i, name := range names {
		lowered[i] = strings.ToLower(name)
	}
	return lowered
}
