// Package tokenreview asks a cluster, or a webhook that speaks its API, whose a token is.
package tokenreview

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/jwt"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokencache"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/contract"
	"github.com/kube-extauthz/kube-extauthz/internal/remote/deadline"
)

// DefaultTTL is kube-apiserver's.
const DefaultTTL = 2 * time.Minute

const (
	// Anyone can make up tokens, so refusals have a cache of their own and push out no user.
	acceptedBytes = 4 << 20
	refusedBytes  = 512 << 10
	// doubtfulTTL is for a refusal with an error, which may be the service's own passing trouble.
	doubtfulTTL = 10 * time.Second
	// maxInFlight bounds the goroutines and sockets that a stalled service can hold.
	maxInFlight = 256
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
	client            *client
	ttl               time.Duration
	accepted, refused *tokencache.Cache[verdict]

	lookups            tokencache.Counters
	shared, overloaded atomic.Uint64

	// A call leaves inFlight only once its verdict is in a cache.
	mu       sync.Mutex
	inFlight map[tokencache.Key]*call
}

// call's verdict and err may be read once done is closed.
type call struct {
	done    chan struct{}
	verdict verdict
	err     error
}

// New makes no call, and starts nothing.
func New(config Config) (*Reviewer, error) {
	client, err := newClient(&config)
	if err != nil {
		return nil, err
	}
	return &Reviewer{
		client: client, ttl: config.TTL, inFlight: map[tokencache.Key]*call{},
		accepted: tokencache.New[verdict](acceptedBytes), refused: tokencache.New[verdict](refusedBytes),
	}, nil
}

// IdentifyToken implements identity.TokenSource.
func (r *Reviewer) IdentifyToken(ctx context.Context, token string) (attributes.User, error) {
	key := tokencache.KeyOf(token)
	if known, ok := r.lookUp(key); ok {
		r.lookups.Hits.Add(1)
		return known.user, known.refusal
	}
	r.lookups.Misses.Add(1)
	c, err := r.join(key, token)
	if err == nil {
		err = deadline.Await(ctx, c.done)
	}
	if err == nil {
		err = c.err
	}
	if err != nil {
		return attributes.User{}, fmt.Errorf("TokenReview: %w: %w", contract.ErrUnavailable, err)
	}
	return c.verdict.user, c.verdict.refusal
}

func (r *Reviewer) lookUp(key tokencache.Key) (verdict, bool) {
	if known, ok := r.accepted.Get(key); ok {
		return known, true
	}
	return r.refused.Get(key)
}

func (r *Reviewer) join(key tokencache.Key, token string) (*call, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.inFlight[key]; c != nil {
		r.shared.Add(1)
		return c, nil
	}
	c := &call{done: make(chan struct{})}
	if known, ok := r.lookUp(key); ok {
		c.verdict = known
		close(c.done)
		return c, nil
	}
	if len(r.inFlight) >= maxInFlight {
		r.overloaded.Add(1)
		return nil, fmt.Errorf("%d calls are in flight already", maxInFlight)
	}
	r.inFlight[key] = c
	// The call may outlive its caller's request. It ends by its own timeout.
	go r.run(key, strings.Clone(token), c)
	return c, nil
}

func (r *Reviewer) run(key tokencache.Key, token string, c *call) {
	defer close(c.done)
	c.verdict, c.err = r.client.ask(token)
	if c.err == nil {
		r.keep(key, token, c.verdict)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.inFlight, key)
}

func (r *Reviewer) keep(key tokencache.Key, token string, v verdict) {
	ttl := r.ttl
	if v.doubtful {
		ttl = min(ttl, doubtfulTTL)
	}
	until := time.Now().Add(ttl)
	if v.refusal != nil {
		r.refused.Put(key, v, len(v.refusal.Error()), until)
		return
	}
	// The claim is not verified, but it can only shorten the time.
	set, _ := jwt.UnverifiedClaims(token)
	if expires, err := jwt.Expiry(set); err == nil && expires.Before(until) {
		until = expires
	}
	r.accepted.Put(key, v, tokencache.UserBytes(&v.user), until)
}

// Stats are counts since New.
type Stats struct {
	Cache tokencache.Stats
	// Accepted, Refused and Failed count calls to the service, retries among them.
	Accepted, Refused, Failed uint64
	// Shared counts requests that joined a call in flight, and Overloaded those that found too many.
	Shared, Overloaded uint64
}

// Stats is cheap.
func (r *Reviewer) Stats() Stats {
	return Stats{
		Cache:    r.lookups.Stats(r.accepted.Len() + r.refused.Len()),
		Accepted: r.client.accepted.Load(), Refused: r.client.refused.Load(), Failed: r.client.failed.Load(),
		Shared: r.shared.Load(), Overloaded: r.overloaded.Load(),
	}
}
