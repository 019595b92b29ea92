// Package frontproxy takes identity from the headers that a trusted client of Envoy sets.
package frontproxy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
)

// Source is an authn.Source.
type Source struct {
	userHeaders, groupHeaders, allowedNames []string
	groupSeparator, caFile                  string
}

// AddFlags implements authn.Source.
func (s *Source) AddFlags(flags *pflag.FlagSet) {
	flagvalue.List(flags, &s.userHeaders, "requestheader-username-headers", "headers in which a front proxy names the user")
	flagvalue.List(flags, &s.groupHeaders, "requestheader-group-headers", "headers in which a front proxy names groups")
	flags.StringVar(&s.groupSeparator, "requestheader-group-separator", ",", "the `TEXT` between groups in those headers; empty makes each line one group")
	flagvalue.List(flags, &s.allowedNames, "requestheader-allowed-names", "principals of Envoy's clients that may set those headers; * trusts every client")
	flags.StringVar(&s.caFile, "requestheader-client-ca-file", "", "verify the front proxy's certificate against this PEM `FILE`")
}

// Check implements authn.Source.
func (s *Source) Check(*authn.Options) (authn.Use, error) {
	var errs []error
	switch {
	case len(s.userHeaders) > 0 && len(s.allowedNames) == 0:
		errs = append(errs, errors.New("--requestheader-username-headers needs --requestheader-allowed-names: the clients that may assert an identity"))
	case len(s.userHeaders) == 0 && (len(s.groupHeaders)+len(s.allowedNames) > 0 || s.caFile != "" || s.groupSeparator != ","):
		errs = append(errs, errors.New("the --requestheader-* flags need --requestheader-username-headers"))
	}
	for _, name := range slices.Concat(s.userHeaders, s.groupHeaders) {
		if !httpguts.ValidHeaderFieldName(name) {
			errs = append(errs, fmt.Errorf("--requestheader-*-headers: %q is not a header name", name))
		}
	}
	use := authn.Use{Headers: map[string][]string{"--requestheader-username-headers": s.userHeaders, "--requestheader-group-headers": s.groupHeaders}}
	if slices.Contains(s.allowedNames, identity.AnyClient) {
		use.Warning = "--requestheader-allowed-names=* lets every client claim any identity"
	}
	return use, errors.Join(errs...)
}

// Load implements authn.Source.
func (s *Source) Load(l *authn.Loading) authn.Loaded {
	if len(s.userHeaders) == 0 {
		return authn.Loaded{}
	}
	verifier, credentials := l.Authority(s.caFile, "Front proxy CA")
	return authn.Loaded{Credentials: credentials, Identifier: &identity.FrontProxy{
		UserHeaders: authn.Lower(s.userHeaders), GroupHeaders: authn.Lower(s.groupHeaders), GroupSeparator: s.groupSeparator,
		AllowedNames: s.allowedNames, Verifier: verifier,
	}}
}
