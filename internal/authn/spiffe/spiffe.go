// Package spiffe takes identity from the SPIFFE ID of a peer in a mesh.
package spiffe

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	"github.com/spiffe/go-spiffe/v2/spiffeid"

	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
)

// Source is an authn.Source.
type Source struct {
	trustDomains, proxies []string
}

// AddFlags implements authn.Source.
func (s *Source) AddFlags(flags *pflag.FlagSet) {
	flagvalue.List(flags, &s.trustDomains, "spiffe-trust-domains", "take identity from SPIFFE IDs in these domains; the first one's are ServiceAccounts")
	flagvalue.List(flags, &s.proxies, "spiffe-proxies", "SPIFFE IDs of peers that only pass requests on, such as an ingress gateway; they are never the user; needed with --spiffe-trust-domains, and none if there are none")
}

// Check implements authn.Source.
func (s *Source) Check(*authn.Options) (authn.Use, error) {
	use := authn.Use{Proxies: s.proxies}
	if slices.Equal(s.proxies, []string{"none"}) {
		use.Proxies = nil
	}
	var errs []error
	if len(s.trustDomains) > 0 && len(s.proxies) == 0 {
		errs = append(errs, errors.New("--spiffe-trust-domains needs --spiffe-proxies: list the SPIFFE ID of each gateway in front of Envoy, "+
			"or a caller without a token would be taken for that gateway; write --spiffe-proxies=none if there is no gateway"))
	}
	for _, domain := range s.trustDomains {
		if _, err := spiffeid.TrustDomainFromString(domain); err != nil {
			errs = append(errs, fmt.Errorf("--spiffe-trust-domains: %q: %w", domain, err))
		}
	}
	for _, proxy := range use.Proxies {
		// A bare trust domain is a valid ID, but no workload's: the proxy would go on being the user.
		if id, err := spiffeid.FromString(proxy); err != nil || id.Path() == "" {
			errs = append(errs, fmt.Errorf("--spiffe-proxies: %q is not a workload's SPIFFE ID, such as spiffe://cluster.local/ns/istio-system/sa/gateway", proxy))
		}
	}
	return use, errors.Join(errs...)
}

// Load implements authn.Source.
func (s *Source) Load(l *authn.Loading) authn.Loaded {
	if len(s.trustDomains) == 0 {
		return authn.Loaded{}
	}
	spiffe := &identity.SPIFFE{Proxies: l.Proxies()}
	for _, name := range s.trustDomains {
		spiffe.Domains = append(spiffe.Domains, spiffeid.RequireTrustDomainFromString(name))
	}
	return authn.Loaded{Identifier: spiffe}
}
