package remote_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

func key(name byte) remote.Key { return remote.Key{name} }

func TestCache(t *testing.T) {
	type cache = *remote.Cache[byte]
	put := func(c cache, names string, size int, ttl time.Duration) {
		for _, name := range []byte(names) {
			c.Put(key(name), name, size, time.Now().Add(ttl))
		}
	}
	const room = 6
	for name, c := range map[string]struct {
		steps func(cache)
		kept  string
	}{
		"the oldest goes":           {func(c cache) { put(c, "abcd", 2, time.Hour) }, "bcd"},
		"a hit counts as a use":     {func(c cache) { put(c, "abc", 2, time.Hour); c.Get(key('a')); put(c, "d", 2, time.Hour) }, "acd"},
		"a large one takes more":    {func(c cache) { put(c, "abc", 2, time.Hour); put(c, "d", 3, time.Hour) }, "cd"},
		"too large to keep":         {func(c cache) { put(c, "a", 2, time.Hour); put(c, "b", room+1, time.Hour) }, "a"},
		"replacing frees the room":  {func(c cache) { put(c, "abbbbc", 2, time.Hour) }, "abc"},
		"no TTL pushes nothing out": {func(c cache) { put(c, "abc", 2, time.Hour); put(c, "d", 2, 0) }, "abc"},
		"just before the expiry":    {func(c cache) { put(c, "a", 2, time.Hour); time.Sleep(time.Hour - 1) }, "a"},
		"at the expiry":             {func(c cache) { put(c, "a", 2, time.Hour); time.Sleep(time.Hour) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cache, kept := remote.NewCache[byte](room), ""
				c.steps(cache)
				for _, name := range []byte("abcd") {
					if value, ok := cache.Get(key(name)); ok {
						kept += string(value)
					}
				}
				if kept != c.kept || cache.Len() != len(c.kept) {
					t.Errorf("kept %q in %d entries, want %q", kept, cache.Len(), c.kept)
				}
			})
		})
	}
}
