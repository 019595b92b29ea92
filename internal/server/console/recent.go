package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"sync"
)

// The bounds of one ring. The decision log bounds its lines.
const (
	ringLines = 500
	ringBytes = 1 << 20
)

// Recent keeps the last lines of a decision log. Being text, they hold neither
// a credential nor any part of a request's memory.
type Recent struct {
	mu sync.Mutex
	// Refusals have their own ring, or a busy server's allows would push them out at once.
	allowed, refused ring
	count            uint64
}

type entry struct {
	Sequence uint64          `json:"sequence"`
	Line     json.RawMessage `json:"line"`
}

type ring struct {
	entries            [ringLines]entry
	first, size, bytes int
}

// Write takes whole lines.
func (r *Recent) Write(lines []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for line := range bytes.Lines(lines) {
		// No text from a request can spell this: its quotes are escaped.
		to := &r.refused
		if bytes.Contains(line, []byte(`"allowed":true`)) {
			to = &r.allowed
		}
		r.count++
		to.add(r.count, line)
	}
	return len(lines), nil
}

func (r *ring) add(sequence uint64, line []byte) {
	for r.size == ringLines || r.size > 0 && r.bytes+len(line) > ringBytes {
		r.size, r.bytes = r.size-1, r.bytes-len(r.entries[r.first].Line)
		r.entries[r.first], r.first = entry{}, (r.first+1)%ringLines
	}
	r.entries[(r.first+r.size)%ringLines] = entry{sequence, bytes.Clone(line)}
	r.size, r.bytes = r.size+1, r.bytes+len(line)
}

type decisions struct {
	// Entries are oldest first.
	Entries []entry `json:"entries"`
	// Count is of all decisions so far, and so the "after" of the next call.
	Count uint64 `json:"count"`
	// Instance changes when the server restarts, and so counts anew.
	Instance string `json:"instance"`
}

func (r *Recent) after(sequence uint64) decisions {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := decisions{Entries: []entry{}, Count: r.count}
	for _, ring := range []*ring{&r.allowed, &r.refused} {
		for i := range ring.entries {
			if e := ring.entries[i]; e.Sequence > sequence {
				found.Entries = append(found.Entries, e)
			}
		}
	}
	slices.SortFunc(found.Entries, func(a, b entry) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return found
}

func (c *Console) serveDecisions(w http.ResponseWriter, r *http.Request) {
	after, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("after"), "0"), 10, 64)
	if err != nil {
		http.Error(w, "after must be a number", http.StatusBadRequest)
		return
	}
	found := c.Recent.after(after)
	found.Instance = c.instance
	writeJSON(w, found)
}
