package snapshot

import (
	"slices"
	"strings"

	"github.com/spiffe/go-spiffe/v2/spiffeid"

	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/jwt"
	"github.com/kube-extauthz/kube-extauthz/internal/problem"
)

// authenticator also returns the headers that identity is read from: a backend
// must not take a client's copy of them for the truth.
func (l *load) authenticator() (chain *identity.Chain, headers []string, tokens tokenSources) {
	o, config := &l.options.Identity, l.authenticationConfig()
	chain = &identity.Chain{Anonymous: o.Anonymous}
	if a := config.Anonymous; a != nil {
		chain.Anonymous, chain.AnonymousPaths = a.Enabled, a.Paths
	}
	if len(o.UserHeaders) > 0 {
		proxy := &identity.FrontProxy{UserHeaders: lower(o.UserHeaders), GroupHeaders: lower(o.GroupHeaders), AllowedNames: o.AllowedNames}
		if o.FrontProxyCAFile != "" {
			proxy.Verifier = l.verifier(o.FrontProxyCAFile)
		}
		chain.Sources = append(chain.Sources, proxy)
		headers = slices.Concat(proxy.UserHeaders, proxy.GroupHeaders)
	}
	if o.ClientCAFile != "" {
		chain.Sources = append(chain.Sources, &identity.ClientCertificates{Verifier: l.verifier(o.ClientCAFile), Proxies: o.SPIFFEProxies})
	}
	tokens = l.tokenSources(config.Issuers)
	if bearer := tokens.bearer(); len(bearer) > 0 {
		chain.Sources = append(chain.Sources, bearer)
	}
	// After Bearer, so that claims cannot cover for a bad token beside them.
	if key := o.Tokens.EnvoyClaimsKey; key != "" {
		chain.Sources = append(chain.Sources, &jwt.EnvoyClaims{Issuers: tokens.issuers, Key: key})
	}
	if o.Tokens.RemoveHeader {
		headers = append(headers, "authorization")
	}
	if len(o.TrustDomains) > 0 {
		spiffe := &identity.SPIFFE{Proxies: o.SPIFFEProxies}
		for _, name := range o.TrustDomains {
			spiffe.Domains = append(spiffe.Domains, spiffeid.RequireTrustDomainFromString(name))
		}
		chain.Sources = append(chain.Sources, spiffe)
	}
	return chain, headers, tokens
}

// verifier returns nil only after reporting an error.
func (l *load) verifier(file string) *identity.Verifier {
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
