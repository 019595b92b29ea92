package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/webhook"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// webhookKey is all that makes a webhook. While it stays the same, so does the
// engine, with its answers, connections and counts.
type webhookKey struct {
	name, expressions string
	settings          authzconfig.Settings
	connection        files.Digest
}

// webhook returns false only after reporting an error.
func (l *load) webhook(a *authzconfig.Authorizer) (locatedWebhook, bool) {
	w := a.Webhook
	connection := l.Connect(w.Kubeconfig)
	if connection == nil {
		return locatedWebhook{}, false
	}
	server := rest.CopyConfig(connection.Config)
	if w.Kubeconfig == "" {
		server.Host += "/apis/authorization.k8s.io/" + w.Version + "/subjectaccessreviews"
	}
	if w.Version != "v1" && strings.Contains(server.Host, "/apis/authorization.k8s.io/") {
		l.problems.Warnf(a.Position, "webhook %s: this looks like a kube-apiserver, which serves reviews only as v1: set the version to v1", a.Name)
	}
	config := webhook.Config{
		Name: a.Name, Connection: server, Version: w.Version, Timeout: w.Timeout,
		AuthorizedTTL: w.AuthorizedTTL, UnauthorizedTTL: w.UnauthorizedTTL, DenyOnFailure: w.DenyOnFailure,
	}
	if w.Match != nil {
		config.Match = w.Match
	}
	key := webhookKey{a.Name, fmt.Sprintf("%q", w.Expressions), w.Settings, connection.Digest}
	l.webhookKeys = append(l.webhookKeys, key)
	engine, err := webhook.New(config)
	if err != nil {
		l.problems.Errorf(a.Position, "%v", err)
		return locatedWebhook{}, false
	}
	return locatedWebhook{remote.Pooled(&l.builder.pool, key, engine), a, server.Host}, true
}

// reconnected returns an earlier chain that asks its webhooks with today's
// credentials. It asks no other server than it did.
func (l *load) reconnected(earlier []link) []link {
	chain := slices.Clone(earlier)
	for i, link := range chain {
		if was, ok := link.engine.(locatedWebhook); ok {
			if now, ok := l.webhook(was.written); ok && now.server == was.server {
				chain[i].engine = now
			}
		}
	}
	return chain
}

// locatedWebhook adds where a webhook is configured to its decisions. The
// engine does not know, so that a line added above it costs no cache.
type locatedWebhook struct {
	*webhook.Authorizer
	written *authzconfig.Authorizer
	server  string
}

func (w locatedWebhook) Authorize(ctx context.Context, a *attributes.Attributes) (engines.Decision, error) {
	decision, err := w.Authorizer.Authorize(ctx, a)
	if decision.Verdict != engines.NoOpinion {
		decision.Source.File, decision.Source.Line = w.written.Position.File, w.written.Position.Line
	}
	return decision, err
}

// Webhooks returns the webhooks in the chain, in order.
func (s *Built) Webhooks() []*webhook.Authorizer {
	var all []*webhook.Authorizer
	for _, engine := range s.Engines {
		if w, ok := engine.(locatedWebhook); ok {
			all = append(all, w.Authorizer)
		}
	}
	return all
}

// SameWebhooks tells whether two snapshots ask the same webhooks in the same way.
func (s *Built) SameWebhooks(other *Built) bool {
	return slices.Equal(s.Files.webhookKeys, other.Files.webhookKeys)
}
