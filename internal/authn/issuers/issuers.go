// Package issuers takes identity from JWTs: those of an AuthenticationConfiguration's issuers, and a cluster's ServiceAccount tokens.
package issuers

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/authnconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// Source is an authn.Source.
type Source struct {
	configFile string
	// keyFiles and introspection each read ISSUER=FILE.
	keyFiles, introspection, systemIssuers []string
	// keyRefresh and keyMaxAge are for keys that are fetched.
	keyRefresh, keyMaxAge time.Duration
	// envoyClaimsKey is the payload_in_metadata of Envoy's jwt_authn filter.
	envoyClaimsKey string
	accounts       serviceAccounts

	// These go on from load to load.
	expressions claims.Compiler
	lookups     remote.Lookups
}

// AddFlags implements authn.Source.
func (s *Source) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.configFile, "authentication-config", "", "JWT issuers, an AuthenticationConfiguration `FILE`")
	flags.StringArrayVar(&s.keyFiles, "issuer-key-file", nil, "take an issuer's keys from a JWKS or PEM file, and fetch none; repeatable (`ISSUER=FILE`)")
	flags.StringArrayVar(&s.introspection, "token-introspection", nil, "ask this issuer about opaque tokens, as the client_id:secret in the file (`ISSUER=FILE`)")
	flagvalue.List(flags, &s.systemIssuers, "system-issuers", "JWT issuers whose tokens may name system: users and groups")
	flags.DurationVar(&s.keyRefresh, "issuer-keys-refresh-interval", keyset.DefaultRefresh, "how often to fetch an issuer's keys")
	flags.DurationVar(&s.keyMaxAge, "issuer-keys-max-age", keyset.DefaultMaxAge, "how long to trust them while the issuer is down")
	flags.StringVar(&s.envoyClaimsKey, "jwt-authn-metadata-key", "", "take claims that Envoy's jwt_authn has verified, from this payload_in_metadata `KEY`")
	flagvalue.List(flags, &s.accounts.Issuers, "service-account-issuer", "verify the ServiceAccount tokens of the cluster with this issuer")
	flags.StringArrayVar(&s.accounts.KeyFiles, "service-account-key-file", nil, "that cluster's keys, a PEM or JWKS `FILE`; repeatable")
	flags.StringVar(&s.accounts.Kubeconfig, "service-account-kubeconfig", "", "fetch them from the API server in this kubeconfig `FILE`")
	flags.BoolVar(&s.accounts.InCluster, "service-account-in-cluster", false, "fetch them from the pod's own API server")
}

// Check implements authn.Source.
func (s *Source) Check(shared *authn.Options) (authn.Use, error) {
	errs := []error{s.accounts.validate(), s.checkIntrospection(shared)}
	if own := shared.Value(authn.OwnIssuerFlag); own != "" && slices.Contains(s.accounts.Issuers, own) {
		errs = append(errs, errors.New("--identity-token-issuer is also a --service-account-issuer: give the gateway a name of its own"))
	}
	for _, pair := range s.keyFiles {
		if issuer, file, _ := strings.Cut(pair, "="); issuer == "" || file == "" {
			errs = append(errs, fmt.Errorf("--issuer-key-file: expected ISSUER=FILE, found %q", pair))
		}
	}
	if len(s.keyFiles) > 0 && s.configFile == "" {
		errs = append(errs, errors.New("--issuer-key-file needs --authentication-config, which says what the issuer's tokens mean"))
	}
	if s.envoyClaimsKey != "" && !s.isOn() {
		errs = append(errs, errors.New("--jwt-authn-metadata-key needs --authentication-config or --service-account-issuer, which say what the claims mean"))
	}
	if s.isOn() && (s.keyRefresh < time.Second || s.keyMaxAge <= s.keyRefresh) {
		errs = append(errs, errors.New("--issuer-keys-refresh-interval must be at least 1s, and less than --issuer-keys-max-age"))
	}
	if len(s.accounts.Issuers) > 0 && len(shared.Audiences) == 0 {
		errs = append(errs, errors.New("--service-account-issuer needs --api-audiences: name an audience of your own, such as --api-audiences=shop, "+
			"so that callers do not send tokens that also work on the API server"))
	}
	return authn.Use{Tokens: s.isOn(), Audiences: len(s.accounts.Issuers) > 0}, errors.Join(errs...)
}

// Load implements authn.Source.
func (s *Source) Load(l *authn.Loading) authn.Loaded {
	// It is on even with no issuer left in the file: a token must then be refused, not ignored.
	if !s.isOn() {
		return authn.Loaded{}
	}
	reading := &load{s, l}
	config := reading.config()
	issuers := reading.issuers(config.Issuers)
	return trusted{source: s, config: config, issuers: issuers, opaque: reading.introspector(config.Issuers, issuers), isLast: l.IsLastForTokens}.loaded()
}

func (s *Source) isOn() bool { return s.configFile != "" || len(s.accounts.Issuers) > 0 }

// serviceAccounts are the flags for verifying a cluster's tokens locally. With no
// source of keys, the issuer's public discovery is used.
type serviceAccounts struct {
	// Issuers are the names of one cluster.
	Issuers    []string
	KeyFiles   []string
	Kubeconfig string
	InCluster  bool
}

func (o *serviceAccounts) validate() error {
	sources := 0
	for _, given := range []bool{len(o.KeyFiles) > 0, o.Kubeconfig != "", o.InCluster} {
		if given {
			sources++
		}
	}
	const flags = "--service-account-key-file, --service-account-kubeconfig and --service-account-in-cluster"
	switch {
	case sources > 1:
		return errors.New("give only one of " + flags)
	case sources == 1 && len(o.Issuers) == 0:
		return errors.New(`ServiceAccount keys need --service-account-issuer: the claim "iss" of the cluster's tokens`)
	case sources == 0 && len(o.Issuers) > 0:
		if err := authnconfig.CheckURL(o.Issuers[0]); err != nil {
			return fmt.Errorf("--service-account-issuer: %w, or one of %s", err, flags)
		}
	}
	return nil
}
