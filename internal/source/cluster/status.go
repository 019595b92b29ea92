package cluster

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// failureLogInterval spaces the log lines of an outage.
const failureLogInterval = 30 * time.Second

// Status is how well a Follower follows its cluster.
type Status struct {
	// Synced tells that every wanted kind has been listed.
	Synced bool
	// LastContact is the time up to which every kind is known to be complete.
	// A kind that has not been listed counts from when it was first wanted.
	LastContact time.Time
	// Staleness is the time since then. In health it stays below about 30 seconds.
	Staleness time.Duration
	// Stale tells that Staleness is past the bound.
	Stale bool
	// Err is a failure that has not been overcome yet.
	Err error
	// Objects counts what is kept, by resource, such as "rolebindings".
	Objects map[string]int
}

// pulse is the health of one feed, or of the probe. The Follower's lock guards it.
type pulse struct {
	name    string
	synced  bool
	contact time.Time
	err     error
}

// Status may be called at any time. Every change up to its LastContact is in the
// next Take.
func (s *Follower) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	status := Status{Synced: len(s.pulses) > 0, LastContact: now, Objects: map[string]int{}}
	for _, p := range s.pulses {
		status.Synced = status.Synced && p.synced
		if p.contact.Before(status.LastContact) {
			status.LastContact = p.contact
		}
		if status.Err == nil {
			status.Err = p.err
		}
	}
	status.Staleness = now.Sub(status.LastContact)
	status.Stale = s.options.MaxStaleness > 0 && status.Staleness >= s.options.MaxStaleness
	for resource, objects := range s.store.tables {
		status.Objects[resource] = len(objects)
	}
	return status
}

func (s *Follower) confirm(p *pulse, upTo time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p.synced, p.contact, p.err = true, upTo, nil
	s.signal()
	for _, other := range s.pulses {
		if other.err != nil {
			return
		}
	}
	if s.outageLogged {
		s.outageLogged = false
		s.log.Info().Msg("the cluster can be read again")
	}
}

func (s *Follower) fail(p *pulse, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The server chooses the length of its message.
	p.err = fmt.Errorf("%s: %.1000w", p.name, err)
	if time.Since(s.lastLogged) >= failureLogInterval {
		s.outageLogged, s.lastLogged = true, time.Now()
		s.log.Error().Err(p.err).Time("lastContact", p.contact).Msg("cannot read the cluster; retrying")
	}
}

// overdue tells whether a feed has missed a sign of life.
func (s *Follower) overdue(p *pulse) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return p.err != nil || time.Since(p.contact) > s.options.period()/2
}

// probe makes a read that has to reach etcd. An API server that is cut off
// from it goes on serving watches from its cache, with no news in them.
func (s *Follower) probe(ctx context.Context, p *pulse) {
	roles := rbacKinds("")[0]
	for backoff := retries(); ctx.Err() == nil; {
		started := time.Now()
		attempt, cancel := context.WithTimeout(ctx, s.options.period()+s.options.patience())
		_, err := s.client.Load().page(attempt, &roles, url.Values{"limit": {"1"}}, new(bytes.Buffer))
		cancel()
		if err == nil {
			s.confirm(p, started)
			backoff = retries()
			remote.Sleep(ctx, s.options.period())
		} else if ctx.Err() == nil {
			s.fail(p, err)
			remote.Sleep(ctx, backoff.Step())
		}
	}
}
