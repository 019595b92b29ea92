package telemetry

import (
	"sync"
	"time"
)

// Files names a set of files that reload together.
type Files string

// The sets of files.
const (
	// PolicyFiles are all that bear on a decision.
	PolicyFiles Files = "policy"
	TLSFiles    Files = "tls"
	// ClusterFiles are the credentials for a cluster that is followed.
	ClusterFiles Files = "cluster"
)

// Reloads counts the loads of each set of files, the first among them.
type Reloads struct {
	mu     sync.Mutex
	counts map[Files]reloadCounts
}

type reloadCounts struct {
	succeeded, failed uint64
	lastSuccess       time.Time
	failing           bool
}

// Record counts a load. One that is held up has failed.
func (r *Reloads) Record(files Files, failed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.counts[files]
	if c.failing = failed; failed {
		c.failed++
	} else {
		c.succeeded, c.lastSuccess = c.succeeded+1, time.Now()
	}
	if r.counts == nil {
		r.counts = map[Files]reloadCounts{}
	}
	r.counts[files] = c
}

func (r *Reloads) collect(s scrape) {
	r.mu.Lock()
	defer r.mu.Unlock()
	loads := s.counter("reloads_total", "Loads of changed files, the first among them.", "files", "result")
	failing := s.gauge("reload_failing", "Whether the last load failed or is held up, so that older files are in use.", "files")
	loaded := s.gauge("reload_last_success_timestamp_seconds", "When the files in use were loaded.", "files")
	for files, c := range r.counts {
		loads.add(c.succeeded, string(files), "success")
		loads.add(c.failed, string(files), "failure")
		failing.set(oneIf(c.failing), string(files))
		loaded.set(timestamp(c.lastSuccess), string(files))
	}
}
