package keyset

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	fetchTimeout = 10 * time.Second
	// Anyone can send a token with an unknown key, so requests may cause only this many fetches.
	demandBurst    = 3
	demandInterval = 5 * time.Second
)

// Store keeps what was fetched from one issuer, and runs one fetch at a time.
// It is apart from Remote so that it can outlive a reload, and the credentials
// that it was filled with.
type Store struct {
	state  atomic.Pointer[state]
	demand *rate.Limiter

	mu sync.Mutex
	// done and cancel are nil unless a fetch is in flight.
	done   chan struct{}
	cancel context.CancelFunc
}

// state is the outcome of all fetches so far. It never changes.
type state struct {
	set     Set
	ignored []Ignored
	// fetched is when the last good fetch began, and attempted when the last of any ended.
	fetched, attempted time.Time
	// err is that of the last fetch, and streak counts the failures in a row.
	err               error
	streak            int
	succeeded, failed uint64
}

// NewStore returns a Store without keys.
func NewStore() *Store {
	s := &Store{demand: rate.NewLimiter(rate.Every(demandInterval), demandBurst)}
	s.state.Store(new(state))
	return s
}

// join returns the end of the fetch in flight, or of a new one. It returns nil
// if a request asks for a new one too soon.
func (s *Store) join(fetch Fetch, forRequest bool) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done == nil && (!forRequest || s.demand.Allow()) {
		// The fetch is shared, so no caller's deadline may end it.
		ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
		s.done, s.cancel = make(chan struct{}), cancel
		go s.run(ctx, fetch)
	}
	return s.done
}

func (s *Store) run(ctx context.Context, fetch Fetch) {
	began := time.Now()
	set, ignored, err := fetch(ctx)

	s.mu.Lock()
	defer s.mu.Unlock()
	next := *s.state.Load()
	next.attempted, next.err = time.Now(), err
	if err == nil {
		next.set, next.ignored, next.fetched, next.streak = set, ignored, began, 0
		next.succeeded++
	} else {
		next.streak++
		next.failed++
	}
	s.state.Store(&next)
	s.cancel()
	close(s.done)
	s.done, s.cancel = nil, nil
}

// Abort ends the fetch in flight, if there is one, and waits for that.
func (s *Store) Abort() {
	s.mu.Lock()
	done, cancel := s.done, s.cancel
	s.mu.Unlock()
	if done != nil {
		cancel()
		<-done
	}
}

// Stats describe an issuer's keys.
type Stats struct {
	Keys int
	// Ignored are the keys that the last good fetch left out. It must not be changed.
	Ignored []Ignored
	// Fetched is when the keys were last confirmed: never, for those of a file.
	Fetched time.Time
	// Succeeded and Failed count fetches, and Err is that of the last one.
	Succeeded, Failed uint64
	Err               error
}

// Stats takes no lock.
func (s *Store) Stats() Stats {
	now := s.state.Load()
	return Stats{Keys: len(now.set), Ignored: now.ignored, Fetched: now.fetched, Succeeded: now.succeeded, Failed: now.failed, Err: now.err}
}
