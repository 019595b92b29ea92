package remote_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

func TestRetries(t *testing.T) {
	errDown := errors.New("down")
	for name, c := range map[string]struct {
		failures  int
		transient bool
		delay     time.Duration

		attempts int
		// pauses is their sum, to which jitter adds up to a fifth.
		pauses time.Duration
		err    error
	}{
		"no failure":               {attempts: 1},
		"a lasting failure":        {failures: 9, attempts: 1, err: errDown},
		"two passing failures":     {failures: 2, transient: true, attempts: 3, pauses: (8 + 16) * ms},
		"too many failures":        {failures: 9, transient: true, attempts: 4, pauses: (8 + 16 + 32) * ms, err: errDown},
		"a delay is kept":          {failures: 1, transient: true, delay: 7 * time.Second, attempts: 2, pauses: 7 * time.Second},
		"a delay past the timeout": {failures: 1, transient: true, delay: time.Minute, attempts: 1, err: errDown},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				service := &remote.Service[string]{
					Calls:   remote.Calls[string]{Timeout: time.Minute, MaxInFlight: 1},
					Retries: remote.Retries{Attempts: 4, Transient: func(error) (time.Duration, bool) { return c.delay, c.transient }},
				}
				attempts, start := 0, time.Now()
				_, err := service.Ask(t.Context(), key('a'), func(context.Context) (string, error) {
					if attempts++; attempts <= c.failures {
						return "", errDown
					}
					return "yes", nil
				})
				if took := time.Since(start); !errors.Is(err, c.err) || attempts != c.attempts || took < c.pauses || took > c.pauses*6/5 {
					t.Errorf("got %v after %d attempts and %s; want %v, %d and %s", err, attempts, took, c.err, c.attempts, c.pauses)
				}
			})
		})
	}
}

func TestAnAnswerThatCameSinceTheMissTakesNoCall(t *testing.T) {
	service := &remote.Service[string]{
		Calls:  remote.Calls[string]{Timeout: time.Minute, MaxInFlight: 1},
		Caches: []*remote.Cache[string]{remote.NewCache[string](1), remote.NewCache[string](1)},
	}
	if answer, ok := service.Cached(key('a')); ok {
		t.Fatalf("empty caches gave %q", answer)
	}
	service.Caches[1].Put(key('a'), "kept", 1, time.Now().Add(time.Hour))
	asked, err := service.Ask(t.Context(), key('a'), func(context.Context) (string, error) { return "new", nil })
	cached, _ := service.Cached(key('a'))
	if asked != "kept" || cached != "kept" || err != nil {
		t.Errorf("got %q, %v and then %q", asked, err, cached)
	}
	if got, want := service.Stats(), (remote.Stats{Cache: remote.CacheStats{Hits: 1, Misses: 1, Entries: 1}}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
