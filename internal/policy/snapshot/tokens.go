package snapshot

import (
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/authnconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/jwt"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokenreview"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
	"github.com/kube-extauthz/kube-extauthz/internal/remote/kubeconfig"
)

// tokenState is what a Builder's token sources keep from load to load.
type tokenState struct {
	expressions claims.Compiler
	lookups     remote.Lookups
	follower    keyFollower
}

// tokenSources are those of one snapshot. One that is off is nil.
type tokenSources struct {
	static   identity.Secrets
	apiKeys  identity.Secrets
	issuers  jwt.Issuers
	verifier *jwt.Verifier
	review   reviewService
	follower *keyFollower
}

// reviewService is a Reviewer, and whom it asks.
type reviewService struct {
	reviewer *tokenreview.Reviewer
	server   string
}

func (l *load) tokenSources(configured []authnconfig.Issuer) tokenSources {
	o := &l.options.Identity.Tokens
	t := tokenSources{follower: &l.tokens.follower, apiKeys: l.apiKeys()}
	l.warnOfUnusedAPIKeys()
	if file := l.options.Identity.TokenFile; file != "" {
		text, _ := l.text(file)
		t.static = identity.ParseTokenFile(file, text, &l.problems)
	}
	if o.Review.ConfigFile != "" {
		t.review = l.reviewService()
	}
	// Even with no issuer left in the file: a token must then be refused, not ignored.
	if o.hasIssuers() {
		t.issuers = l.issuers(configured)
		t.verifier = l.tokenVerifier(t.issuers)
	}
	return t
}

func (l *load) tokenVerifier(issuers jwt.Issuers) *jwt.Verifier {
	return jwt.NewVerifier(issuers, l.options.Identity.Tokens.Review.ConfigFile == "", &l.tokens.lookups)
}

func (t *tokenSources) bearer() (sources []identity.TokenSource) {
	if t.static != nil {
		sources = append(sources, t.static)
	}
	if t.apiKeys != nil {
		sources = append(sources, t.apiKeys)
	}
	if t.verifier != nil {
		sources = append(sources, t.verifier)
	}
	if t.review.reviewer != nil {
		sources = append(sources, t.review.reviewer)
	}
	return sources
}

// TakesTokens tells whether any source of tokens is configured. Without one, a token is ignored.
func (s *Built) TakesTokens() bool { return len(s.identity.bearer()) > 0 }

// reviewService returns none only after reporting an error.
func (l *load) reviewService() reviewService {
	o := &l.options.Identity.Tokens
	connection := kubeconfig.Load(l.reader, o.Review.ConfigFile, &l.problems)
	if connection == nil {
		return reviewService{}
	}
	at := problem.Position{File: o.Review.ConfigFile}
	if o.Review.Version != "v1" && strings.Contains(connection.Config.Host, "/apis/authentication.k8s.io/v1/") {
		l.problems.Warnf(at, "this looks like a kube-apiserver, which serves TokenReview only as v1: set --authentication-token-webhook-version=v1")
	}
	reviewer, err := tokenreview.New(tokenreview.Config{
		Connection: connection.Config, Version: o.Review.Version, Audiences: o.Audiences, TTL: o.Review.TTL,
	})
	if err != nil {
		l.problems.Errorf(at, "%v", err)
		return reviewService{}
	}
	return reviewService{l.pool.reviewers.get(connection.Digest, reviewer), connection.Config.Host}
}

// TokenStats describe the token sources. Their counts go on across reloads.
type TokenStats struct {
	// Issuers holds each issuer's keys, by its name.
	Issuers map[string]keyset.Stats
	// Verified is the cache of JWTs.
	Verified remote.CacheStats
	// Review is nil without TokenReview.
	Review *tokenreview.Stats
}

// TokenStats is cheap, and safe for concurrent use.
func (s *Built) TokenStats() TokenStats {
	stats := TokenStats{Issuers: map[string]keyset.Stats{}}
	for name, issuer := range s.identity.issuers {
		stats.Issuers[name] = issuer.Keys.Stats()
	}
	if s.identity.verifier != nil {
		stats.Verified = s.identity.verifier.Stats()
	}
	if s.identity.review.reviewer != nil {
		stats.Review = new(s.identity.review.reviewer.Stats())
	}
	return stats
}
