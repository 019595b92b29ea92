package webhook

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// Stats is what an Authorizer has done since New.
type Stats struct {
	// Every question counts once among these four. Skipped ones did not match.
	Skipped, MatchErrors, CacheHits, CacheMisses uint64
	// Of the misses, Shared joined a call in flight, Overloaded found no room
	// for another call, and Abandoned stopped waiting for theirs.
	Shared, Overloaded, Abandoned uint64
	// Calls counts HTTP requests, retries included, and CallTime is their total time.
	Calls    Outcomes
	CallTime time.Duration
	// CacheEntries and InFlight are the present sizes. Expired entries count
	// until they are looked up or pushed out.
	CacheEntries, InFlight int
}

// Outcomes counts HTTP requests by how they ended.
type Outcomes struct {
	Allowed, Denied, NoOpinion, TimedOut, Failed uint64
}

// Stats returns the counts so far.
func (w *Authorizer) Stats() Stats {
	c, asked := &w.counters, w.answers.Stats()
	return Stats{
		Skipped: c.skipped.Load(), MatchErrors: c.matchErrors.Load(), CacheHits: asked.Cache.Hits, CacheMisses: asked.Cache.Misses,
		Shared: asked.Shared, Overloaded: asked.Overloaded, Abandoned: asked.Abandoned,
		Calls: Outcomes{
			Allowed: c.allowed.Load(), Denied: c.denied.Load(), NoOpinion: c.noOpinion.Load(),
			TimedOut: c.timedOut.Load(), Failed: c.failed.Load(),
		},
		CallTime: time.Duration(c.callTime.Load()), CacheEntries: asked.Cache.Entries, InFlight: asked.InFlight,
	}
}

type counters struct {
	skipped, matchErrors                         atomic.Uint64
	allowed, denied, noOpinion, timedOut, failed atomic.Uint64
	callTime                                     atomic.Int64
}

func (c *counters) record(a answer, err error, took time.Duration) {
	c.callTime.Add(int64(took))
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		c.timedOut.Add(1)
	case err != nil, a.Allowed && a.Denied:
		c.failed.Add(1)
	case a.Allowed:
		c.allowed.Add(1)
	case a.Denied:
		c.denied.Add(1)
	default:
		c.noOpinion.Add(1)
	}
}
