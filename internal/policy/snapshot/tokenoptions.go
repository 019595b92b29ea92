package snapshot

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/identity/authnconfig"
)

// TokenOptions say which bearer tokens are taken, beside static ones.
type TokenOptions struct {
	// ConfigFile is an AuthenticationConfiguration.
	ConfigFile string
	// KeyFiles each read ISSUER=FILE.
	KeyFiles      []string
	SystemIssuers []string
	// KeyRefresh and KeyMaxAge are for keys that are fetched.
	KeyRefresh, KeyMaxAge time.Duration
	// EnvoyClaimsKey is the payload_in_metadata of Envoy's jwt_authn filter.
	EnvoyClaimsKey  string
	ServiceAccounts ServiceAccountOptions
	Review          TokenReviewOptions
	// Audiences are for ServiceAccount tokens and TokenReview.
	Audiences []string
	// RemoveHeader keeps the token from the backend, wherever it may be.
	RemoveHeader bool
}

// ServiceAccountOptions are for verifying a cluster's tokens locally. With no
// source of keys, the issuer's public discovery is used.
type ServiceAccountOptions struct {
	// Issuers are the names of one cluster.
	Issuers    []string
	KeyFiles   []string
	Kubeconfig string
	InCluster  bool
}

// TokenReviewOptions are kube-apiserver's for a token webhook.
type TokenReviewOptions struct {
	// ConfigFile is a kubeconfig.
	ConfigFile string
	Version    string
	TTL        time.Duration
}

func (o *TokenOptions) hasIssuers() bool {
	return o.ConfigFile != "" || len(o.ServiceAccounts.Issuers) > 0
}

func (o *TokenOptions) validate() error {
	errs := []error{o.ServiceAccounts.validate()}
	for _, pair := range o.KeyFiles {
		if issuer, file, _ := strings.Cut(pair, "="); issuer == "" || file == "" {
			errs = append(errs, fmt.Errorf("--issuer-key-file: expected ISSUER=FILE, found %q", pair))
		}
	}
	if len(o.KeyFiles) > 0 && o.ConfigFile == "" {
		errs = append(errs, errors.New("--issuer-key-file needs --authentication-config, which says what the issuer's tokens mean"))
	}
	if o.EnvoyClaimsKey != "" && !o.hasIssuers() {
		errs = append(errs, errors.New("--jwt-authn-metadata-key needs --authentication-config or --service-account-issuer, which say what the claims mean"))
	}
	if o.hasIssuers() && (o.KeyRefresh < time.Second || o.KeyMaxAge <= o.KeyRefresh) {
		errs = append(errs, errors.New("--issuer-keys-refresh-interval must be at least 1s, and less than --issuer-keys-max-age"))
	}
	if len(o.Audiences) > 0 && len(o.ServiceAccounts.Issuers) == 0 && o.Review.ConfigFile == "" {
		errs = append(errs, errors.New("--api-audiences needs --service-account-issuer or --authentication-token-webhook-config-file: other issuers have their own audiences"))
	}
	if len(o.ServiceAccounts.Issuers) > 0 && len(o.Audiences) == 0 {
		errs = append(errs, errors.New("--service-account-issuer needs --api-audiences: name an audience of your own, such as --api-audiences=shop, "+
			"so that callers do not send tokens that also work on the API server"))
	}
	if o.Review.TTL < 0 {
		errs = append(errs, errors.New("--authentication-token-webhook-cache-ttl must not be negative: 0s turns caching off"))
	}
	return errors.Join(errs...)
}

func (o *ServiceAccountOptions) validate() error {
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

// fingerprint covers the options that bear on a decision, and no path.
func (o *TokenOptions) fingerprint() string {
	var keyOwners []string
	for _, pair := range o.KeyFiles {
		issuer, _, _ := strings.Cut(pair, "=")
		keyOwners = append(keyOwners, issuer)
	}
	return fmt.Sprintf("%q %q %d %d %q %q %q %d %q %t", keyOwners, o.SystemIssuers, o.KeyRefresh, o.KeyMaxAge, o.EnvoyClaimsKey,
		o.ServiceAccounts.Issuers, o.Review.Version, o.Review.TTL, o.Audiences, o.RemoveHeader)
}
