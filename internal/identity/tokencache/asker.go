package tokencache

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

const (
	// DefaultTTL is kube-apiserver's.
	DefaultTTL = 2 * time.Minute
	// MaxAnswerBytes is for an Asker's client.
	MaxAnswerBytes = 1 << 20

	// Anyone can make up tokens, so refusals have a cache of their own and push out no user.
	acceptedBytes = 4 << 20
	refusedBytes  = 512 << 10
	// doubtfulTTL is for a refusal with an error, which may be the service's own passing trouble.
	doubtfulTTL = 10 * time.Second

	timeout     = 10 * time.Second
	maxAttempts = 3
	maxInFlight = 256
)

// Verdict is a user with a name, or else a refusal.
type Verdict struct {
	User    attributes.User
	Refusal error
	// Doubtful marks a refusal that may not last.
	Doubtful bool
}

// Asker asks another server whose a token is, and keeps the answer. It is safe for concurrent use.
type Asker struct {
	service           remote.Service[Verdict]
	accepted, refused *remote.Cache[Verdict]
	ttl               time.Duration
	// attempt makes one request, and fails if that gives no verdict.
	attempt func(ctx context.Context, token string) (Verdict, error)

	calls struct{ accepted, refused, failed atomic.Uint64 }
}

// NewAsker makes no call, and starts nothing. attempt must use the client.
func NewAsker(client *remote.Client, ttl time.Duration, attempt func(ctx context.Context, token string) (Verdict, error)) *Asker {
	accepted, refused := remote.NewCache[Verdict](acceptedBytes), remote.NewCache[Verdict](refusedBytes)
	return &Asker{
		service: remote.Service[Verdict]{
			Calls:   remote.Calls[Verdict]{Timeout: timeout, MaxInFlight: maxInFlight, Disconnect: client.Disconnect},
			Retries: remote.Retries{Attempts: maxAttempts, Transient: isTransient},
			Caches:  []*remote.Cache[Verdict]{accepted, refused},
		},
		accepted: accepted, refused: refused, ttl: ttl, attempt: attempt,
	}
}

// Ask fails if the server gives no verdict in time.
func (a *Asker) Ask(ctx context.Context, token string) (Verdict, error) {
	key := KeyOf(token)
	if known, ok := a.service.Cached(key); ok {
		return known, nil
	}
	// The call may outlive its caller's request.
	copied := strings.Clone(token)
	return a.service.Ask(ctx, key, func(ctx context.Context) (Verdict, error) {
		v, err := a.attempt(ctx, copied)
		if err != nil {
			a.calls.failed.Add(1)
			return Verdict{}, err
		}
		a.keep(key, v)
		return v, nil
	})
}

func isTransient(err error) (delay time.Duration, transient bool) {
	if response, ok := errors.AsType[*remote.StatusError](err); ok {
		return 0, response.Code == http.StatusTooManyRequests || response.Code >= http.StatusInternalServerError
	}
	return 0, errors.Is(err, io.EOF) || utilnet.IsConnectionReset(err) || utilnet.IsHTTP2ConnectionLost(err)
}

// keep counts a verdict, and caches it.
func (a *Asker) keep(key remote.Key, v Verdict) {
	ttl := a.ttl
	if v.Doubtful {
		ttl = min(ttl, doubtfulTTL)
	}
	until := time.Now().Add(ttl)
	if v.Refusal != nil {
		a.calls.refused.Add(1)
		a.refused.Put(key, v, RefusalBytes(v.Refusal), until)
		return
	}
	a.calls.accepted.Add(1)
	if expires := v.User.Expires; !expires.IsZero() && expires.Before(until) {
		until = expires
	}
	a.accepted.Put(key, v, UserBytes(&v.User), until)
}

// Retire closes the connections as soon as no request needs them.
func (a *Asker) Retire() { a.service.Retire() }

// Stats are counts since NewAsker.
type Stats struct {
	remote.Stats
	// Accepted, Refused and Failed count calls to the service, retries among them.
	Accepted, Refused, Failed uint64
}

// Stats is cheap.
func (a *Asker) Stats() Stats {
	return Stats{a.service.Stats(), a.calls.accepted.Load(), a.calls.refused.Load(), a.calls.failed.Load()}
}
