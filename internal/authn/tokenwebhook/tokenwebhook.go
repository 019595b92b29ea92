// Package tokenwebhook takes identity from a TokenReview service.
package tokenwebhook

import (
	"crypto/sha256"
	"errors"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokencache"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokenreview"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// Source is an authn.Source.
type Source struct {
	kubeconfig, version string
	ttl                 time.Duration
}

// AddFlags implements authn.Source.
func (s *Source) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.kubeconfig, "authentication-token-webhook-config-file", "", "send other tokens to the TokenReview URL in this kubeconfig `FILE`")
	flagvalue.Choice(flags, &s.version, "authentication-token-webhook-version", "", "the version of TokenReview to send", "v1beta1", "v1")
	flags.DurationVar(&s.ttl, "authentication-token-webhook-cache-ttl", tokencache.DefaultTTL, "how long to cache its answers")
}

// Check implements authn.Source.
func (s *Source) Check(*authn.Options) (authn.Use, error) {
	use := authn.Use{Tokens: s.kubeconfig != "", Audiences: s.kubeconfig != ""}
	if s.ttl < 0 {
		return use, errors.New("--authentication-token-webhook-cache-ttl must not be negative: 0s turns caching off")
	}
	return use, nil
}

// Load implements authn.Source.
func (s *Source) Load(l *authn.Loading) authn.Loaded {
	if s.kubeconfig == "" {
		return authn.Loaded{}
	}
	at := problem.Position{File: l.Locate(s.kubeconfig)}
	connection := l.Connect(at.File)
	if connection == nil {
		return authn.Loaded{}
	}
	server := connection.Config.Host
	if s.version != "v1" && strings.Contains(server, "/apis/authentication.k8s.io/v1/") {
		l.Problems.Warnf(at, "this looks like a kube-apiserver, which serves TokenReview only as v1: set --authentication-token-webhook-version=v1")
	}
	fresh, err := tokenreview.New(tokenreview.Config{Connection: connection.Config, Version: s.version, Audiences: l.Audiences, TTL: s.ttl})
	if err != nil {
		l.Problems.Errorf(at, "%v", err)
		return authn.Loaded{}
	}
	// The connection alone is the key, since flags do not change.
	return service{remote.Pooled(l.Pool, connection.Digest, fresh), server}.loaded()
}

// service is a Reviewer, and whom it asks.
type service struct {
	*tokenreview.Reviewer
	server string
}

func (s service) loaded() authn.Loaded {
	return authn.Loaded{
		Tokens: s, Clients: []remote.Retirer{s.Reviewer}, Credentials: s.credentials,
		Count: func(stats *authn.Stats) { stats.Review = new(s.Stats()) },
		// Our credentials for it may be renewed, but another server could admit anybody.
		WithSecretsOf: func(newer *authn.Loaded) authn.Loaded {
			if now, ok := newer.Tokens.(service); ok && now.server == s.server {
				return *newer
			}
			return s.loaded()
		},
	}
}

func (s service) credentials() []authn.Credential {
	shown := withoutSecrets(s.server)
	return []authn.Credential{{Name: "TokenReview", Text: "by " + shown, Secret: sha256.Sum256([]byte(strings.Replace(s.server, shown, "", 1)))}}
}

// withoutSecrets leaves out the user, the password and the query of a kubeconfig's server, which may lack its scheme.
func withoutSecrets(server string) string {
	server, _, _ = strings.Cut(server[strings.LastIndexByte(server, '@')+1:], "?")
	return strings.TrimPrefix(strings.TrimPrefix(server, "https://"), "http://")
}
