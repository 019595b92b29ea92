package keyset

import (
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

const (
	fetchTimeout = 10 * time.Second
	// Anyone can send a token with an unknown key, so requests may cause only this many fetches.
	demandBurst    = 3
	demandInterval = 5 * time.Second
)

var errTooSoon = fmt.Errorf("requests may cause only one fetch in %s", demandInterval)

// Store keeps what was fetched from one issuer, and runs one fetch at a time.
// It is apart from Remote so that it can outlive a reload, and the credentials
// that it was filled with.
type Store struct {
	state  atomic.Pointer[state]
	demand *rate.Limiter
	calls  remote.Calls[struct{}]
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
	s.calls.Timeout, s.calls.MaxInFlight = fetchTimeout, 1
	s.state.Store(new(state))
	return s
}

// admit decides whether a request may cause a fetch.
func (s *Store) admit() error {
	if !s.demand.Allow() {
		return errTooSoon
	}
	return nil
}

// record notes the outcome of a fetch. Only the one call in flight may use it.
func (s *Store) record(began time.Time, set Set, ignored []Ignored, err error) {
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
}

// Retire ends the fetch in flight as soon as no request waits for it.
func (s *Store) Retire() { s.calls.Retire() }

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
