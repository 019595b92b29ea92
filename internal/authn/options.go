package authn

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/credential"
	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
)

// Options say how callers are recognised. The zero value has no source.
type Options struct {
	// Authenticator, if set, takes the place of all sources.
	Authenticator decide.Authenticator
	// Places are where a token may be.
	Places credential.Places
	// IgnoreBearer leaves "Authorization: Bearer", and any other scheme that is not read, to the backend.
	IgnoreBearer bool
	// RemoveToken keeps the token from the backend, wherever it may be.
	RemoveToken bool
	// Audiences are for ServiceAccount tokens and TokenReview.
	Audiences           []string
	ResourceMetadataURL string
	// AddressHeader holds the client's address, in place of the check's own field. AddressPeer says that this field does.
	AddressHeader string
	AddressPeer   bool
	Anonymous     bool
	// InTree, if set, leads each path into one of two trees that are being compared.
	InTree func(path string) string

	sources []Source
	// uses are the sources', once Check has run.
	uses  []Use
	flags *pflag.FlagSet
}

// AddFlags adds the flags of the sources, which are asked in that order, and those that they share.
func (o *Options) AddFlags(to *pflag.FlagSet, sources ...Source) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags, o.flags, o.sources = false, flags, sources
	for _, source := range sources {
		source.AddFlags(flags)
	}
	flagvalue.List(flags, &o.Audiences, "api-audiences", "ServiceAccount and reviewed tokens must be for one of these; needed with --service-account-issuer")
	flags.BoolVar(&o.RemoveToken, "remove-authorization-header", true, "keep the token from the backend, in each place where one is read, unless the route has credential: keep")
	flagvalue.Negated(flags, &o.IgnoreBearer, "token-bearer", "take a token from Authorization: Bearer; if false, that header is left to the backend")
	flags.BoolVar(&o.Places.Basic, "token-basic-auth", false, "also take a token from the password of Authorization: Basic")
	flags.BoolVar(&o.Places.WebSocket, "token-websocket", false, "also take a token from a WebSocket subprotocol, as kube-apiserver does")
	flagvalue.List(flags, &o.Places.Headers, "token-headers", "also take a token from these headers, such as x-api-key")
	flagvalue.List(flags, &o.Places.Cookies, "token-cookies", "also take a token from these cookies")
	flags.BoolVar(&o.Anonymous, "anonymous-auth", true, "treat a request without a credential as system:anonymous")
	to.AddFlagSet(flags)
	o.AddAddressFlags(to)
}

// AddAddressFlags adds the part of AddFlags that says where the client's address is.
func (o *Options) AddAddressFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.AddressPeer, "client-address-peer", false, "clients connect straight to the proxy, so policy may take its peer's IP address for theirs")
	flags.StringVar(&o.AddressHeader, "client-address-header", "", "take the client's IP address from this `HEADER`, which the proxy must overwrite")
}

// Given tells a flag that the user gave from one left at its default.
func (o *Options) Given(flag string) bool { return o.flags != nil && o.flags.Changed(flag) }

// Check must precede any load.
func (o *Options) Check() error {
	errs := make([]error, len(o.sources))
	o.uses = make([]Use, len(o.sources))
	for i, source := range o.sources {
		o.uses[i], errs[i] = source.Check(o)
	}
	errs = append(append(errs, o.checkPlaces()...), checkMetadataURL(o.ResourceMetadataURL))
	if len(o.Audiences) > 0 && !slices.ContainsFunc(o.uses, func(u Use) bool { return u.Audiences }) {
		errs = append(errs, errors.New("--api-audiences needs --service-account-issuer or --authentication-token-webhook-config-file: other issuers have their own audiences"))
	}
	if o.AddressHeader != "" && !httpguts.ValidHeaderFieldName(o.AddressHeader) {
		errs = append(errs, fmt.Errorf("--client-address-header: %q is not a header name", o.AddressHeader))
	}
	if o.AddressHeader != "" && o.AddressPeer {
		errs = append(errs, errors.New("give only one of --client-address-header and --client-address-peer"))
	}
	return errors.Join(errs...)
}

// TakesTokens tells whether any source reads tokens. Without one, a token is ignored.
func (o *Options) TakesTokens() bool { return readTokens(o.uses) }

func readTokens(uses []Use) bool {
	return slices.ContainsFunc(uses, func(u Use) bool { return u.Tokens })
}

// Proxies are the principals of the peers that only pass requests on.
func (o *Options) Proxies() (all []string) {
	for _, use := range o.uses {
		all = append(all, use.Proxies...)
	}
	return all
}

// Warnings are about flags that are unsafe on purpose.
func (o *Options) Warnings() (all []string) {
	for _, use := range o.uses {
		if use.Warning != "" {
			all = append(all, use.Warning)
		}
	}
	return all
}

// headers are those that name a caller, by flag.
func (o *Options) headers() map[string][]string {
	byFlag := map[string][]string{}
	for _, use := range o.uses {
		maps.Copy(byFlag, use.Headers)
	}
	return byFlag
}

func (o *Options) headerNames() []string {
	return Lower(slices.Concat(slices.Collect(maps.Values(o.headers()))...))
}

func (o *Options) hasPlaces() bool {
	return o.Places.Basic || o.Places.WebSocket || len(o.Places.Headers)+len(o.Places.Cookies) > 0
}

func (o *Options) checkPlaces() (errs []error) {
	if o.hasPlaces() && !o.TakesTokens() {
		errs = append(errs, errors.New("--token-basic-auth, --token-websocket, --token-headers and --token-cookies "+
			"need a source of tokens, such as --api-keys or --authentication-config"))
	}
	if o.IgnoreBearer && (!o.hasPlaces() || o.ResourceMetadataURL != "") {
		errs = append(errs, errors.New("--token-bearer=false needs another place for tokens, such as --token-headers, and cannot go with --resource-metadata-url"))
	}
	// These are logged, or are read in a way of their own.
	taken := append(o.headerNames(),
		credential.Authorization, credential.Cookie, credential.Subprotocols, "host", "user-agent", "x-request-id", "traceparent", "tracestate")
	for _, name := range Lower(o.Places.Headers) {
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

// checkMetadataURL admits only what can stand between quotes in a header.
func checkMetadataURL(text string) error {
	u, err := url.Parse(text)
	if text != "" && (err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil ||
		strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' })) {
		return errors.New("--resource-metadata-url: expected a URL such as https://api.example.com/.well-known/oauth-protected-resource, " +
			"without a user, and with spaces, quotes and other special characters percent-encoded")
	}
	return nil
}

// Fingerprint covers the flags' values. It leaves out paths: the files' content stands for them.
func (o *Options) Fingerprint() string {
	values := []string{o.ResourceMetadataURL, o.AddressHeader}
	if o.flags != nil {
		o.flags.VisitAll(func(flag *pflag.Flag) {
			if kind, _ := pflag.UnquoteUsage(flag); kind == "PATH" || strings.HasSuffix(kind, "FILE") {
				values = append(values, strconv.FormatBool(flag.Changed))
			} else {
				values = append(values, flagvalue.Quoted(flag))
			}
		})
	}
	return fmt.Sprintf("%q", values)
}

// Lower returns header names as a request has them.
func Lower(names []string) []string {
	lowered := make([]string, len(names))
	for i, name := range names {
		lowered[i] = strings.ToLower(name)
	}
	return lowered
}

// Value returns what one of the sources' flags is set to, or nothing if the flags have not been added.
func (o *Options) Value(flag string) string {
	if !o.Given(flag) {
		return ""
	}
	return o.flags.Lookup(flag).Value.String()
}
