// Package webhook is kube-apiserver's Webhook mode: it sends each question to
// a remote service as a SubjectAccessReview.
//
// A status with "allowed" allows, one with "denied" ends the chain, one with
// both denies with an error, and one with neither is no opinion.
//
// Answers are cached, and callers with the same question share one call. Each
// caller gives up shortly before its own deadline, but the call goes on, so
// that even a slow service fills the cache. A caller that gives up is denied
// with an error, whatever the failure policy.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// kube-apiserver's defaults.
const (
	DefaultAuthorizedTTL   = 5 * time.Minute
	DefaultUnauthorizedTTL = 30 * time.Second
	DefaultTimeout         = 30 * time.Second
)

// Matcher picks the requests that a webhook is asked about. It must be safe
// for concurrent use.
type Matcher interface {
	Matches(ctx context.Context, a *attributes.Attributes) (bool, error)
}

// Config describes one webhook.
type Config struct {
	// Name tells webhooks apart in decisions and errors. Empty means "default".
	Name string
	// Connection's Host is the whole URL that reviews are posted to. Its TLS
	// settings, credentials, Proxy and Dial apply; its rate limit and Timeout do not.
	Connection *rest.Config
	// Version is that of the SubjectAccessReview: "v1" or "v1beta1". Empty
	// means "v1beta1", as in kube-apiserver.
	Version string
	// Timeout bounds a call with its retries. Zero means DefaultTimeout.
	Timeout time.Duration
	// AuthorizedTTL is how long an Allow is cached, and UnauthorizedTTL how
	// long any other answer is. Zero turns that caching off.
	AuthorizedTTL, UnauthorizedTTL time.Duration
	// DenyOnFailure ends the chain when the call or Match fails. Otherwise a
	// failure is no opinion, and a later engine may allow.
	DenyOnFailure bool
	// Match, if set, limits the webhook to some requests. It has no opinion on the rest.
	Match Matcher
}

// Authorizer asks a webhook. It is safe for concurrent use.
type Authorizer struct {
	name          string
	source        engines.Source
	match         Matcher
	denyOnFailure bool
	answers       *answers
	counters      counters
}

var _ engines.Engine = (*Authorizer)(nil)

// New checks the configuration. It makes no call.
func New(config Config) (*Authorizer, error) {
	config.Name = cmp.Or(config.Name, "default")
	config.Version = cmp.Or(config.Version, v1beta1)
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	w := &Authorizer{
		name: config.Name, source: engines.Source{Object: "Webhook " + config.Name},
		match: config.Match, denyOnFailure: config.DenyOnFailure,
	}
	if err := config.validate(); err != nil {
		return nil, w.wrap(err)
	}
	var err error
	if w.answers, err = newAnswers(&config, &w.counters); err != nil {
		return nil, w.wrap(err)
	}
	return w, nil
}

func (c *Config) validate() error {
	switch {
	case c.Connection == nil || c.Connection.Host == "":
		return errors.New("a Connection with a Host is required")
	case c.Version != v1 && c.Version != v1beta1:
		return fmt.Errorf("unknown version %q: expected %s or %s", c.Version, v1, v1beta1)
	case min(c.Timeout, c.AuthorizedTTL, c.UnauthorizedTTL) < 0:
		return errors.New("the timeout and the TTLs must not be negative")
	}
	return nil
}

// Name is the name in the Config.
func (w *Authorizer) Name() string { return w.name }

// EngineName is "Webhook" for every webhook. Name tells them apart.
func (*Authorizer) EngineName() string { return inspect.WebhookEngine }

// Authorize gives the webhook's answer, or the failure policy's with an error.
func (w *Authorizer) Authorize(ctx context.Context, a *attributes.Attributes) (engines.Decision, error) {
	if w.match != nil {
		matches, err := w.match.Matches(ctx, a)
		if err != nil {
			w.counters.matchErrors.Add(1)
			return w.fail(ctx, fmt.Errorf("match conditions: %w", err))
		}
		if !matches {
			w.counters.skipped.Add(1)
			return engines.Decision{Verdict: engines.NoOpinion}, nil
		}
	}
	answer, err := w.answers.get(ctx, a)
	switch {
	case err != nil:
		return w.fail(ctx, err)
	case answer.Allowed && answer.Denied:
		return w.decide(engines.Deny, answer.Reason), w.wrap(errors.New("the answer is both allowed and denied"))
	case answer.Denied:
		return w.decide(engines.Deny, answer.Reason), nil
	case answer.Allowed:
		return w.decide(engines.Allow, answer.Reason), nil
	default:
		return engines.Decision{Verdict: engines.NoOpinion, Reason: answer.Reason}, nil
	}
}

func (w *Authorizer) decide(verdict engines.Verdict, reason string) engines.Decision {
	return engines.Decision{Verdict: verdict, Engine: w.EngineName(), Reason: reason, Source: w.source}
}

// fail keeps the failure policy for the webhook's own failures. After one of ours it may yet
// deny, so a caller who slows it down or floods it must not get to the next engine.
func (w *Authorizer) fail(ctx context.Context, err error) (engines.Decision, error) {
	if w.denyOnFailure || ctx.Err() != nil || errors.Is(err, context.Canceled) || errors.As(err, new(remote.GaveUpError)) {
		return w.decide(engines.Deny, ""), w.wrap(err)
	}
	return engines.Decision{Verdict: engines.NoOpinion}, w.wrap(err)
}

func (w *Authorizer) wrap(err error) error { return fmt.Errorf("webhook %q: %w", w.name, err) }

// RulesFor lists nothing, and marks the list incomplete. The error is in
// kube-apiserver's words, since rule reviews show it to clients.
func (w *Authorizer) RulesFor(context.Context, attributes.User, string) (engines.Rules, error) {
	return engines.Rules{Incomplete: true}, errors.New("webhook authorizer does not support user rule resolution")
}

// Close ends the calls in flight and waits for them. Later calls fail. Without
// it, calls end at their timeout and idle connections after 90 seconds.
func (w *Authorizer) Close() { w.answers.Close() }

// Retire is the Close for an Authorizer that has been replaced while some
// requests may still reach it. It returns at once, and they still get their
// answers. But whenever none is waiting, calls end and connections are closed.
func (w *Authorizer) Retire() { w.answers.Retire() }
