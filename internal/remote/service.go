// Package remote is the one way in which a check asks another server: a
// webhook, a TokenReview service or an issuer of tokens.
//
// A Client sends a request, and bounds the answer. Calls lets the checks that
// have the same question share one call, and ends each one's wait in time for
// its deadline. A Cache keeps answers. A Service puts these together, and adds
// retries.
package remote

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// kube-apiserver's first pause is 500 ms. With ours, five attempts fit in Envoy's 200 ms, so
// a check learns that a server is down before it has to give up.
const (
	firstPause  = 8 * time.Millisecond
	pauseFactor = 2
	pauseJitter = 0.2
)

// Retries say when a failed attempt is repeated.
type Retries struct {
	// Attempts counts the first one too.
	Attempts int
	// Transient tells whether an error may pass, and how long the server asked to be left alone.
	Transient func(error) (delay time.Duration, transient bool)
}

// Service gets each answer the cheapest way: from a cache, from a call in
// flight, or from a new call. It is safe for concurrent use.
type Service[V any] struct {
	Calls[V]
	Retries Retries
	// Caches are searched in order. Answers in one push out none in another.
	Caches []*Cache[V]

	lookups Lookups
}

// Cached returns the answer to a question, if that takes no call.
func (s *Service[V]) Cached(key Key) (V, bool) {
	answer, ok := s.lookUp(key)
	if ok {
		s.lookups.Hits.Add(1)
	} else {
		s.lookups.Misses.Add(1)
	}
	return answer, ok
}

func (s *Service[V]) lookUp(key Key) (answer V, ok bool) {
	for _, cache := range s.Caches {
		if answer, ok = cache.Get(key); ok {
			break
		}
	}
	return answer, ok
}

// Ask waits for an answer that was not cached. attempt makes one request, and
// puts the answer in one of the Caches if it is worth keeping.
func (s *Service[V]) Ask(ctx context.Context, key Key, attempt Func[V]) (V, error) {
	return s.Do(ctx, key, nil, func(ctx context.Context) (V, error) {
		// Another call may have ended since our caller looked.
		if answer, ok := s.lookUp(key); ok {
			return answer, nil
		}
		pauses := wait.Backoff{Duration: firstPause, Factor: pauseFactor, Jitter: pauseJitter, Steps: s.Retries.Attempts}
		for n := 1; ; n++ {
			answer, err := attempt(ctx)
			if err == nil || n >= s.Retries.Attempts {
				return answer, err
			}
			delay, transient := s.Retries.Transient(err)
			pause := max(delay, pauses.Step())
			// A pause that leaves no time for another attempt would make the callers wait for nothing.
			if deadline, _ := ctx.Deadline(); !transient || time.Until(deadline) <= pause || !Sleep(ctx, pause) {
				return answer, err
			}
		}
	})
}

// Stats are what a Service has done, and what it holds now.
type Stats struct {
	Cache CacheStats
	// Of the misses, Shared joined a call in flight, Overloaded found no room
	// for another call, and Abandoned stopped waiting for theirs.
	Shared, Overloaded, Abandoned uint64
	InFlight                      int
}

// Stats is cheap.
func (s *Service[V]) Stats() Stats {
	entries := 0
	for _, cache := range s.Caches {
		entries += cache.Len()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stats{s.lookups.Stats(entries), s.shared, s.overloaded, s.abandoned, len(s.inFlight)}
}
