package snapshot

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spiffe/go-spiffe/v2/spiffeid"
	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/credential"
)

// IdentityOptions say how callers are recognised.
type IdentityOptions struct {
	// Offered tells that the program takes these options at all. Most tools do not.
	Offered bool
	// Authenticator, if set, takes the place of all sources of identity.
	Authenticator             extauthz.Authenticator
	UserHeaders, GroupHeaders []string
	// GroupSeparator is nil for a comma.
	GroupSeparator   *string
	AllowedNames     []string
	FrontProxyCAFile string
	ClientCAFile     string
	TokenFile        string
	// APIKeys is a manifest file, or a tree of them.
	APIKeys             string
	Places              credential.Places
	ResourceMetadataURL string
	Tokens              TokenOptions
	TrustDomains        []string
	SPIFFEProxies       []string
	// AddressHeader holds the client's address, in place of the check's own field. AddressPeer says that this field does.
	AddressHeader string
	AddressPeer   bool
	// IgnoreBearer leaves "Authorization: Bearer", and any other scheme that is not read, to the backend.
	IgnoreBearer bool
	Anonymous    bool
}

func (o *IdentityOptions) groupSeparator() string {
	if o.GroupSeparator == nil {
		return ","
	}
	return *o.GroupSeparator
}

func (o *IdentityOptions) validate() error {
	errs := append(o.validatePlaces(), o.Tokens.validate(), validateMetadataURL(o.ResourceMetadataURL))
	switch {
	case len(o.UserHeaders) > 0 && len(o.AllowedNames) == 0:
		errs = append(errs, errors.New("--requestheader-username-headers needs --requestheader-allowed-names: the clients that may assert an identity"))
	case len(o.UserHeaders) == 0 && (len(o.GroupHeaders)+len(o.AllowedNames) > 0 || o.FrontProxyCAFile != "" || o.groupSeparator() != ","):
		errs = append(errs, errors.New("the --requestheader-* flags need --requestheader-username-headers"))
	}
	for _, name := range slices.Concat(o.UserHeaders, o.GroupHeaders) {
		if !httpguts.ValidHeaderFieldName(name) {
			errs = append(errs, fmt.Errorf("--requestheader-*-headers: %q is not a header name", name))
		}
	}
	if o.AddressHeader != "" && !httpguts.ValidHeaderFieldName(o.AddressHeader) {
		errs = append(errs, fmt.Errorf("--client-address-header: %q is not a header name", o.AddressHeader))
	}
	if o.AddressHeader != "" && o.AddressPeer {
		errs = append(errs, errors.New("give only one of --client-address-header and --client-address-peer"))
	}
	if len(o.TrustDomains) > 0 && len(o.SPIFFEProxies) == 0 {
		errs = append(errs, errors.New("--spiffe-trust-domains needs --spiffe-proxies: list the SPIFFE ID of each gateway in front of Envoy, "+
			"or a caller without a token would be taken for that gateway; write --spiffe-proxies=none if there is no gateway"))
	}
	for _, domain := range o.TrustDomains {
		if _, err := spiffeid.TrustDomainFromString(domain); err != nil {
			errs = append(errs, fmt.Errorf("--spiffe-trust-domains: %q: %w", domain, err))
		}
	}
	for _, proxy := range o.proxies() {
		// A bare trust domain is a valid ID, but no workload's: the proxy would go on being the user.
		if id, err := spiffeid.FromString(proxy); err != nil || id.Path() == "" {
			errs = append(errs, fmt.Errorf("--spiffe-proxies: %q is not a workload's SPIFFE ID, such as spiffe://cluster.local/ns/istio-system/sa/gateway", proxy))
		}
	}
	return errors.Join(errs...)
}

// proxies takes "none" for the empty list.
func (o *IdentityOptions) proxies() []string {
	if slices.Equal(o.SPIFFEProxies, []string{"none"}) {
		return nil
	}
	return o.SPIFFEProxies
}

func (o *IdentityOptions) hasTokenSources() bool {
	return o.TokenFile != "" || o.APIKeys != "" || o.Tokens.hasIssuers() || o.Tokens.Review.ConfigFile != ""
}

func (o *IdentityOptions) hasPlaces() bool {
	return o.Places.Basic || o.Places.WebSocket || len(o.Places.Headers)+len(o.Places.Cookies) > 0
}

func (o *IdentityOptions) validatePlaces() (errs []error) {
	if o.hasPlaces() && !o.hasTokenSources() {
		errs = append(errs, errors.New("--token-basic-auth, --token-websocket, --token-headers and --token-cookies "+
			"need a source of tokens, such as --api-keys or --authentication-config"))
	}
	if o.IgnoreBearer && (!o.hasPlaces() || o.ResourceMetadataURL != "") {
		errs = append(errs, errors.New("--token-bearer=false needs another place for tokens, such as --token-headers, and cannot go with --resource-metadata-url"))
	}
	// These are logged, or are read in a way of their own.
	taken := append(lower(slices.Concat(o.UserHeaders, o.GroupHeaders)),
		credential.Authorization, credential.Cookie, credential.Subprotocols, "host", "user-agent", "x-request-id", "traceparent", "tracestate")
	for _, name := range lower(o.Places.Headers) {
		if !httpguts.ValidHeaderFieldName(name) {
			errs = append(errs, fmt.Errorf("--token-headers: %q is not a header name", name))
		} else if slices.Contains(taken, name) || strings.HasPrefix(name, "impersonate-") || strings.HasPrefix(name, "x-remote-") {
			errs = append(errs, fmt.Errorf("--token-headers: %s already has a meaning: name a header that holds only the token", name))
		}
	}
	for _, name := range o.Places.Cookies {
		if !httpguts.ValidHeaderFieldName(name) {
			errs = append(errs, fmt.Errorf("--token-cookies: %q is not a cookie name", name))
		}
	}
	return errs
}

// validateMetadataURL admits only what can stand between quotes in a header.
func validateMetadataURL(text string) error {
	u, err := url.Parse(text)
	if text != "" && (err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil ||
		strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' })) {
		return errors.New("--resource-metadata-url: expected a URL such as https://api.example.com/.well-known/oauth-protected-resource, " +
			"without a user, and with spaces, quotes and other special characters percent-encoded")
	}
	return nil
}

// fingerprint covers the options that bear on a decision, and no path.
func (o *IdentityOptions) fingerprint() string {
	return fmt.Sprintf("%q %q %q %q %q %q %t %s %t %t %t %q %q %t %q %q", o.UserHeaders, o.GroupHeaders, o.groupSeparator(), o.AllowedNames,
		o.TrustDomains, o.proxies(), o.Anonymous, o.Tokens.fingerprint(), o.IgnoreBearer, o.Places.Basic, o.Places.WebSocket,
		o.Places.Headers, o.Places.Cookies, o.APIKeys != "", o.ResourceMetadataURL, o.AddressHeader)
}
