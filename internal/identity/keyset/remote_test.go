package keyset_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// fakeIssuer is down while it has no keys.
type fakeIssuer struct {
	keys    atomic.Pointer[keyset.Set]
	delay   time.Duration
	fetches atomic.Int64
}

func (i *fakeIssuer) publish(count int) {
	keys := make([]testkit.SigningKey, count)
	for n := range keys {
		keys[n] = testkit.NewSigningKey("", "ES256")
	}
	i.keys.Store(new(setOf(keys...)))
}

func (i *fakeIssuer) remote(t *testing.T) *keyset.Remote {
	r := &keyset.Remote{Store: keyset.NewStore(), Refresh: keyset.DefaultRefresh, MaxAge: keyset.DefaultMaxAge}
	r.Fetch = func(ctx context.Context) (keyset.Set, []keyset.Ignored, error) {
		i.fetches.Add(1)
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-time.After(i.delay):
		}
		if keys := i.keys.Load(); keys != nil {
			return *keys, nil, nil
		}
		return nil, nil, errors.New("down")
	}
	t.Cleanup(r.Retire)
	return r
}

func follow(t *testing.T, r *keyset.Remote) (reports *atomic.Int64) {
	reports = new(atomic.Int64)
	var running sync.WaitGroup
	running.Go(func() { r.Follow(t.Context(), func(keyset.Stats) { reports.Add(1) }) })
	t.Cleanup(running.Wait)
	synctest.Wait()
	return reports
}

// expectAfter looks at the stats, so that it causes no fetch.
func expectAfter(t *testing.T, r *keyset.Remote, pause time.Duration, keys int) {
	t.Helper()
	time.Sleep(pause)
	synctest.Wait()
	if got := r.Stats(); got.Keys != keys {
		t.Fatalf("after %s: got %+v, want %d keys", pause, got, keys)
	}
}

func TestKeysAreWithdrawnWithoutAnyRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := new(fakeIssuer)
		issuer.publish(2)
		r := issuer.remote(t)
		follow(t, r)
		expectAfter(t, r, 0, 2)
		issuer.publish(0)
		expectAfter(t, r, keyset.DefaultRefresh, 0)
		if keys, err := r.Keys(t.Context()); err != nil || len(keys) != 0 || issuer.fetches.Load() != 2 {
			t.Errorf("got %v, %v after %d fetches; want no keys, no error and 2", keys, err, issuer.fetches.Load())
		}
	})
}

func TestKeysAreWithdrawnWithoutFollow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := new(fakeIssuer)
		issuer.publish(2)
		r := issuer.remote(t)
		testkit.Must(r.Keys(t.Context()))
		issuer.publish(1)
		expectAfter(t, r, keyset.DefaultRefresh+1, 2)
		testkit.Must(r.Keys(t.Context()))
		expectAfter(t, r, 0, 1)
	})
}

func TestOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := new(fakeIssuer)
		r := issuer.remote(t)
		reports := follow(t, r)
		expectError := func(want string) {
			t.Helper()
			if _, err := r.Keys(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("got %v, want %q", err, want)
			}
		}
		expectError("never loaded: down")
		expectAfter(t, r, 10*time.Minute, 0)
		issuer.publish(1)
		expectAfter(t, r, 4*time.Second, 1)

		issuer.keys.Store(nil)
		time.Sleep(time.Until(r.Stats().Fetched.Add(keyset.DefaultMaxAge - 1)))
		if keys, err := r.Keys(t.Context()); len(keys) != 1 {
			t.Fatalf("the keys went early: %v", err)
		}
		time.Sleep(time.Nanosecond)
		expectError("older than 1h0m0s: down")
		issuer.publish(2)
		expectAfter(t, r, 4*time.Second, 2)
		if got := reports.Load(); got != 4 {
			t.Errorf("two outages and two recoveries made %d reports", got)
		}
	})
}

func TestFetchesForRequestsAreSharedAndLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := &fakeIssuer{delay: time.Millisecond}
		issuer.publish(1)
		r := issuer.remote(t)
		var callers sync.WaitGroup
		for range 100 {
			callers.Go(func() { testkit.Must(r.Refetched(t.Context())) })
		}
		callers.Wait()
		if got := issuer.fetches.Load(); got != 1 {
			t.Errorf("callers at one moment made %d fetches", got)
		}
		for end := time.Now().Add(52 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			testkit.Must(r.Refetched(t.Context()))
		}
		if got := issuer.fetches.Load(); got != 3+10 {
			t.Errorf("got %d fetches, want 3 and one for each 5 seconds", got)
		}
	})
}

func TestCallersLeaveBeforeTheirDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := &fakeIssuer{delay: time.Second}
		issuer.publish(1)
		r := issuer.remote(t)
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if _, err := r.Keys(ctx); err == nil || ctx.Err() != nil {
			t.Errorf("got %v with the context at %v, want an error in time", err, ctx.Err())
		}
		expectAfter(t, r, time.Second, 1)
	})
}
