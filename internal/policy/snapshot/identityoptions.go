package snapshot

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spiffe/go-spiffe/v2/spiffeid"
	"golang.org/x/net/http/httpguts"
)

// IdentityOptions say how callers are recognised.
type IdentityOptions struct {
	UserHeaders, GroupHeaders []string
	AllowedNames              []string
	FrontProxyCAFile          string
	ClientCAFile              string
	TokenFile                 string
	Tokens                    TokenOptions
	TrustDomains              []string
	SPIFFEProxies             []string
	Anonymous                 bool
}

func (o *IdentityOptions) validate() error {
	errs := []error{o.Tokens.validate()}
	switch {
	case len(o.UserHeaders) > 0 && len(o.AllowedNames) == 0:
		errs = append(errs, errors.New("--requestheader-username-headers needs --requestheader-allowed-names: the clients that may assert an identity"))
	case len(o.UserHeaders) == 0 && (len(o.GroupHeaders)+len(o.AllowedNames) > 0 || o.FrontProxyCAFile != ""):
		errs = append(errs, errors.New("the --requestheader-* flags need --requestheader-username-headers"))
	}
	for _, name := range slices.Concat(o.UserHeaders, o.GroupHeaders) {
		if !httpguts.ValidHeaderFieldName(name) {
			errs = append(errs, fmt.Errorf("--requestheader-*-headers: %q is not a header name", name))
		}
	}
	for _, domain := range o.TrustDomains {
		if _, err := spiffeid.TrustDomainFromString(domain); err != nil {
			errs = append(errs, fmt.Errorf("--spiffe-trust-domains: %q: %w", domain, err))
		}
	}
	for _, proxy := range o.SPIFFEProxies {
		// A bare trust domain is a valid ID, but no workload's: the proxy would go on being the user.
		if id, err := spiffeid.FromString(proxy); err != nil || id.Path() == "" {
			errs = append(errs, fmt.Errorf("--spiffe-proxies: %q is not a workload's SPIFFE ID, such as spiffe://cluster.local/ns/istio-system/sa/gateway", proxy))
		}
	}
	return errors.Join(errs...)
}

// fingerprint covers the options that bear on a decision, and no path.
func (o *IdentityOptions) fingerprint() string {
	return fmt.Sprintf("%q %q %q %q %q %t %s", o.UserHeaders, o.GroupHeaders, o.AllowedNames, o.TrustDomains, o.SPIFFEProxies,
		o.Anonymous, o.Tokens.fingerprint())
}
