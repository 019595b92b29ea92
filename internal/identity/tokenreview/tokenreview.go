// Package tokenreview asks a cluster, or a webhook that speaks its API, whose a token is.
package tokenreview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokencache"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// DefaultTTL is kube-apiserver's.
const DefaultTTL = 2 * time.Minute

const (
	// Anyone can make up tokens, so refusals have a cache of their own and push out no user.
	acceptedBytes = 4 << 20
	refusedBytes  = 512 << 10
	// doubtfulTTL is for a refusal with an error, which may be the service's own passing trouble.
	doubtfulTTL = 10 * time.Second

	timeout        = 10 * time.Second
	maxAttempts    = 3
	maxInFlight    = 256
	maxAnswerBytes = 1 << 20
)

// Config says whom to ask, and how.
type Config struct {
	// Connection's Host is the whole URL to post to.
	Connection *rest.Config
	// Version is "v1" or "v1beta1".
	Version string
	// Audiences, if there are any, must hold one of a token's.
	Audiences []string
	// TTL is how long answers are kept.
	TTL time.Duration
}

// Reviewer is a token source that takes every token for its own. It is safe for concurrent use.
type Reviewer struct {
	service           remote.Service[verdict]
	accepted, refused *remote.Cache[verdict]
	client            *remote.Client
	url               string
	form              form
	ttl               time.Duration

	calls struct{ accepted, refused, failed atomic.Uint64 }
}

// New makes no call, and starts nothing.
func New(config Config) (*Reviewer, error) {
	target, err := remote.ServerURL(config.Connection)
	if err != nil {
		return nil, err
	}
	client, err := remote.NewClient(config.Connection, maxAnswerBytes)
	if err != nil {
		return nil, err
	}
	accepted, refused := remote.NewCache[verdict](acceptedBytes), remote.NewCache[verdict](refusedBytes)
	return &Reviewer{
		service: remote.Service[verdict]{
			Calls:   remote.Calls[verdict]{Timeout: timeout, MaxInFlight: maxInFlight, Disconnect: client.Disconnect},
			Retries: remote.Retries{Attempts: maxAttempts, Transient: isTransient},
			Caches:  []*remote.Cache[verdict]{accepted, refused},
		},
		accepted: accepted, refused: refused, client: client, url: target.String(),
		form: form{apiVersion: group + config.Version, audiences: config.Audiences}, ttl: config.TTL,
	}, nil
}

// IdentifyToken implements identity.TokenSource.
func (r *Reviewer) IdentifyToken(ctx context.Context, token string) (attributes.User, error) {
	key := tokencache.KeyOf(token)
	if known, ok := r.service.Cached(key); ok {
		return known.user, known.refusal
	}
	// The call may outlive its caller's request.
	copied := strings.Clone(token)
	v, err := r.service.Ask(ctx, key, func(ctx context.Context) (verdict, error) {
		v, err := r.post(ctx, copied)
		if err != nil {
			r.calls.failed.Add(1)
			return verdict{}, err
		}
		r.keep(key, v)
		return v, nil
	})
	if err != nil {
		return attributes.User{}, fmt.Errorf("TokenReview: %w: %w", decide.ErrUnavailable, err)
	}
	return v.user, v.refusal
}

// post fails if the service gives no verdict.
func (r *Reviewer) post(ctx context.Context, token string) (verdict, error) {
	question, err := r.form.encode(token)
	if err != nil {
		return verdict{}, err
	}
	body, err := r.client.Send(ctx, r.url, question)
	if err != nil {
		return verdict{}, remote.WithoutURL(err)
	}
	return r.form.decode(body, token)
}

func isTransient(err error) (delay time.Duration, transient bool) {
	if response, ok := errors.AsType[*remote.StatusError](err); ok {
		return 0, response.Code == http.StatusTooManyRequests || response.Code >= http.StatusInternalServerError
	}
	return 0, errors.Is(err, io.EOF) || utilnet.IsConnectionReset(err) || utilnet.IsHTTP2ConnectionLost(err)
}

// keep counts a verdict, and caches it.
func (r *Reviewer) keep(key remote.Key, v verdict) {
	ttl := r.ttl
	if v.doubtful {
		ttl = min(ttl, doubtfulTTL)
	}
	until := time.Now().Add(ttl)
	if v.refusal != nil {
		r.calls.refused.Add(1)
		r.refused.Put(key, v, tokencache.RefusalBytes(v.refusal), until)
		return
	}
	r.calls.accepted.Add(1)
	if expires := v.user.Expires; !expires.IsZero() && expires.Before(until) {
		until = expires
	}
	r.accepted.Put(key, v, tokencache.UserBytes(&v.user), until)
}

// Retire closes the connections as soon as no request needs them.
func (r *Reviewer) Retire() { r.service.Retire() }

// Stats are counts since New.
type Stats struct {
	remote.Stats
	// Accepted, Refused and Failed count calls to the service, retries among them.
	Accepted, Refused, Failed uint64
}

// Stats is cheap.
func (r *Reviewer) Stats() Stats {
	return Stats{r.service.Stats(), r.calls.accepted.Load(), r.calls.refused.Load(), r.calls.failed.Load()}
}
