package telemetry

import (
	"sync"
	"time"
)

// Reloads counts the loads of each set of files, the first among them.
type Reloads struct {
	mu     sync.Mutex
	counts map[string]reloadCounts
}

type reloadCounts struct {
	succeeded, failed uint64
	lastSuccess       time.Time
	failing           bool
}

// Record counts a load. One that is held up has failed.
func (r *Reloads) Record(files string, failed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.counts[files]
	if c.failing = failed; failed {
		c.failed++
	} else {
		c.succeeded, c.lastSuccess = c.succeeded+1, time.Now()
	}
	if r.counts == nil {
		r.counts = map[string]reloadCounts{}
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
		loads.add(c.succeeded, files, "success")
		loads.add(c.failed, files, "failure")
		failing.set(oneIf(c.failing), files)
		loaded.set(timestamp(c.lastSuccess), files)
	}
}
