package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

const (
	// cacheSize, maxCachedBytes and maxAttempts are kube-apiserver's.
	cacheSize      = 8192
	maxCachedBytes = 10000
	maxAttempts    = 5
	// maxResponseBytes is kube-apiserver's limit on a request: a service may send the review back.
	maxResponseBytes = 3 << 20
	maxInFlight      = 1024
)

// answers gets the answers of one webhook.
type answers struct {
	remote.Service[answer]
	cache  *remote.Cache[answer]
	client *remote.Client

	url, version, token            string
	authorizedTTL, unauthorizedTTL time.Duration
	counters                       *counters
}

func newAnswers(config *Config, counters *counters) (*answers, error) {
	target, err := remote.ServerURL(config.Connection)
	if err != nil {
		return nil, errors.New("the Host is not a URL")
	}
	// The URL is the one that kube-apiserver would call.
	target.Path, target.RawPath, target.Fragment = path.Join("/", target.Path), "", ""
	target.RawQuery = url.Values{"timeout": {config.Timeout.String()}}.Encode()

	client, err := remote.NewClient(config.Connection, maxResponseBytes)
	if err != nil {
		return nil, err
	}
	cache := remote.NewCache[answer](cacheSize)
	return &answers{
		Service: remote.Service[answer]{
			Calls:   remote.Calls[answer]{Timeout: config.Timeout, MaxInFlight: maxInFlight, Disconnect: client.Disconnect},
			Retries: remote.Retries{Attempts: maxAttempts, Transient: isTransient},
			Caches:  []*remote.Cache[answer]{cache},
		},
		cache: cache, client: client, url: target.String(), version: config.Version, token: config.Connection.BearerToken,
		authorizedTTL: config.AuthorizedTTL, unauthorizedTTL: config.UnauthorizedTTL, counters: counters,
	}, nil
}

func (s *answers) get(ctx context.Context, a *attributes.Attributes) (answer, error) {
	key := keyOf(a)
	if known, ok := s.Cached(key); ok {
		return known, nil
	}
	// The call outlives its caller, so it gets bytes and not the attributes.
	review, cacheable := encodeReview(s.version, a), controlledBytes(a) < maxCachedBytes
	return s.Ask(ctx, key, func(ctx context.Context) (answer, error) {
		started := time.Now()
		got, err := s.post(ctx, review)
		s.counters.record(got, err, time.Since(started))
		if err == nil && cacheable {
			s.cache.Put(key, got, 1, time.Now().Add(s.ttl(got)))
		}
		return got, err
	})
}

func (s *answers) post(ctx context.Context, review []byte) (_ answer, err error) {
	// A panic in an embedder's Dial or transport counts as a failed call.
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	body, err := s.client.Send(ctx, s.url, review)
	if response, ok := errors.AsType[*remote.StatusError](err); ok {
		err = newRefusal(response, s.token)
	}
	if err != nil {
		return answer{}, err
	}
	return decodeAnswer(s.version, body)
}

func (s *answers) ttl(a answer) time.Duration {
	switch {
	case a.Allowed && a.Denied, len(a.Reason) >= maxCachedBytes:
		return 0
	case a.Allowed:
		return s.authorizedTTL
	default:
		return s.unauthorizedTTL
	}
}
