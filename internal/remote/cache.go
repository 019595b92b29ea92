package remote

import (
	"crypto/sha256"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/lru"
)

// Key is the digest of a question. It keeps no token or request alive, has one
// size whatever a client sends, and the time that a lookup takes says nothing
// about how much of a token was right.
type Key [sha256.Size]byte

// Cache keeps values until they expire, or until those used more recently need
// their room. It starts no goroutine, and is safe for concurrent use.
type Cache[V any] struct {
	entries *lru.Cache
	room    int

	// mu is held while entries come and go. A hit does not take it.
	mu   sync.Mutex
	used int
}

type entry[V any] struct {
	value   V
	size    int
	expires time.Time
}

// NewCache returns a cache in which the sizes add up to room at most. They can
// be bytes, or 1 each to bound the number of entries.
func NewCache[V any](room int) *Cache[V] {
	c := &Cache[V]{room: room}
	c.entries = lru.NewWithEvictionFunc(0, func(_ lru.Key, value any) {
		if e, ok := value.(*entry[V]); ok {
			c.used -= e.size
		}
	})
	return c
}

// Get returns a value that has not expired.
func (c *Cache[V]) Get(key Key) (none V, _ bool) {
	value, _ := c.entries.Get(key)
	e, ok := value.(*entry[V])
	if !ok {
		return none, false
	}
	if time.Now().Before(e.expires) {
		return e.value, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	return none, false
}

// Put keeps a value, unless it has expired already or could never fit.
func (c *Cache[V]) Put(key Key, value V, size int, expires time.Time) {
	if size > c.room || !time.Now().Before(expires) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	for c.used+size > c.room {
		c.entries.RemoveOldest()
	}
	c.entries.Add(key, &entry[V]{value, size, expires})
	c.used += size
}

// Len counts the entries. An expired one counts until it is looked up or pushed out.
func (c *Cache[V]) Len() int { return c.entries.Len() }

// Lookups count hits and misses. They are apart from a Cache so that they can outlive it.
type Lookups struct{ Hits, Misses atomic.Uint64 }

// CacheStats describe a cache.
type CacheStats struct {
	Hits, Misses uint64
	Entries      int
}

// Stats returns the counts, with a cache's number of entries.
func (l *Lookups) Stats(entries int) CacheStats {
	return CacheStats{Hits: l.Hits.Load(), Misses: l.Misses.Load(), Entries: entries}
}
