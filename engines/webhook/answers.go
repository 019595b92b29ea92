package webhook

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/remote/deadline"
)

const (
	// cacheSize and maxCachedBytes are kube-apiserver's.
	cacheSize      = 8192
	maxCachedBytes = 10000
	// maxInFlight bounds the goroutines and sockets that a stalled service can hold.
	maxInFlight = 1024
)

var (
	errOverloaded = fmt.Errorf("%d calls are in flight already", maxInFlight)
	errClosed     = errors.New("closed")
)

// answers gets each answer the cheapest way: from the cache, from a call that
// is in flight, or from a new call.
type answers struct {
	client                         *client
	authorizedTTL, unauthorizedTTL time.Duration
	counters                       *counters

	// lifetime is the parent of all calls, which belong to no caller.
	lifetime context.Context
	end      context.CancelFunc
	running  sync.WaitGroup

	// mu makes a call's move from inFlight to cache one step.
	mu       sync.Mutex
	cache    *lru.Cache
	inFlight map[key]*call
}

type cached struct {
	answer  answer
	expires time.Time
}

// call's answer and err may be read once done is closed.
type call struct {
	done   chan struct{}
	answer answer
	err    error
}

func newAnswers(config *Config, client *client, counters *counters) *answers {
	s := &answers{
		client: client, authorizedTTL: config.AuthorizedTTL, unauthorizedTTL: config.UnauthorizedTTL, counters: counters,
		cache: lru.New(cacheSize), inFlight: map[key]*call{},
	}
	s.lifetime, s.end = context.WithCancel(context.Background())
	return s
}

func (s *answers) get(ctx context.Context, a *attributes.Attributes) (answer, error) {
	k := keyOf(a)
	s.mu.Lock()
	if known, ok := s.lookUp(k); ok {
		s.mu.Unlock()
		s.counters.hits.Add(1)
		return known, nil
	}
	s.counters.misses.Add(1)
	c, isNew, err := s.join(k)
	s.mu.Unlock()
	if err != nil {
		return answer{}, err
	}
	if isNew {
		// The call outlives its caller, so it gets bytes and not the attributes.
		go s.run(k, c, encodeReview(s.client.version, a), controlledBytes(a) < maxCachedBytes)
	}
	if err := deadline.Await(ctx, c.done); err != nil {
		s.counters.abandoned.Add(1)
		return answer{}, err
	}
	return c.answer, c.err
}

// lookUp needs mu.
func (s *answers) lookUp(k key) (answer, bool) {
	value, _ := s.cache.Get(k)
	entry, ok := value.(*cached)
	if !ok {
		return answer{}, false
	}
	if !time.Now().Before(entry.expires) {
		s.cache.Remove(k)
		return answer{}, false
	}
	return entry.answer, true
}

// join needs mu. A new call must be run.
func (s *answers) join(k key) (c *call, isNew bool, err error) {
	switch c = s.inFlight[k]; {
	case c != nil:
		s.counters.shared.Add(1)
		return c, false, nil
	case s.lifetime.Err() != nil:
		return nil, false, errClosed
	case len(s.inFlight) >= maxInFlight:
		s.counters.overloaded.Add(1)
		return nil, false, errOverloaded
	}
	c = &call{done: make(chan struct{})}
	s.inFlight[k] = c
	s.running.Add(1)
	return c, true, nil
}

func (s *answers) run(k key, c *call, review []byte, cacheable bool) {
	defer s.running.Done()
	defer close(c.done)
	c.answer, c.err = s.client.ask(s.lifetime, review)

	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.inFlight, k)
	if ttl := s.ttl(c.answer); c.err == nil && cacheable && ttl > 0 {
		s.cache.Add(k, &cached{c.answer, time.Now().Add(ttl)})
	}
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

func (s *answers) size() (entries, inFlight int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cache.Len(), len(s.inFlight)
}

func (s *answers) close() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.running.Wait()
	s.client.closeIdle()
}
