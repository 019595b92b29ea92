package remote_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

const (
	ms      = time.Millisecond
	tooSlow = "no answer in time for the caller: context deadline exceeded"
)

// slowServer takes 500 ms for an answer, and 5 ms to notice that it is not wanted.
type slowServer struct {
	calls, busy atomic.Int64
	connected   atomic.Bool
}

func (s *slowServer) ask(ctx context.Context) (string, error) {
	n := s.calls.Add(1)
	s.connected.Store(true)
	s.busy.Add(1)
	defer s.busy.Add(-1)
	select {
	case <-time.After(500 * ms):
		return fmt.Sprint("answer ", n), nil
	case <-ctx.Done():
		time.Sleep(5 * ms)
		return "", ctx.Err()
	}
}

func TestCalls(t *testing.T) {
	// A caller comes at some time. Its deadline is far off, unless timeout is set.
	type caller struct {
		at, timeout time.Duration
		key         byte
		refuses     bool
	}
	for name, c := range map[string]struct {
		timeout, retireAt, closeAt time.Duration
		callers                    []caller
		want                       []string
	}{
		"one question shares a call": {
			callers: []caller{{}, {at: 100 * ms}, {at: 600 * ms}},
			want:    []string{"500ms: answer 1", "500ms: answer 1", "1.1s: answer 2"},
		},
		"a call outlives its first caller": {
			callers: []caller{{timeout: 200 * ms}, {at: 300 * ms}},
			want:    []string{"180ms: " + tooSlow, "500ms: answer 1"},
		},
		"a call times out": {
			timeout: 100 * ms,
			callers: []caller{{}},
			want:    []string{"105ms: context deadline exceeded"},
		},
		"overload refuses only new questions": {
			callers: []caller{{key: 'a'}, {at: ms, key: 'b'}, {at: 2 * ms, key: 'c'}, {at: 3 * ms, key: 'a'}},
			want:    []string{"500ms: answer 1", "501ms: answer 2", "2ms: 2 calls are in flight already", "500ms: answer 1"},
		},
		"admit refuses only a new call": {
			callers: []caller{{refuses: true}, {at: ms}, {at: 2 * ms, refuses: true}},
			want:    []string{"0s: not now", "501ms: answer 1", "501ms: answer 1"},
		},
		"Retire fails no caller, early or late": {
			retireAt: 100 * ms,
			callers:  []caller{{}, {at: 600 * ms}},
			want:     []string{"500ms: answer 1", "1.1s: answer 2"},
		},
		"Retire ends a call when its last caller leaves": {
			retireAt: 100 * ms,
			callers:  []caller{{timeout: 200 * ms}},
			want:     []string{"180ms: " + tooSlow},
		},
		"who joins a call as Retire ends it gets a new one": {
			retireAt: 300 * ms,
			callers:  []caller{{timeout: 200 * ms}, {at: 301 * ms}},
			want:     []string{"180ms: " + tooSlow, "805ms: answer 2"},
		},
		"Close fails every caller": {
			closeAt: 100 * ms,
			callers: []caller{{}, {at: 200 * ms}},
			want:    []string{"105ms: context canceled", "200ms: closed"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, start := new(slowServer), time.Now()
				calls := &remote.Calls[string]{
					Timeout: cmp.Or(c.timeout, time.Minute), MaxInFlight: 2, Disconnect: func() { server.connected.Store(false) },
				}
				if c.retireAt > 0 {
					time.AfterFunc(c.retireAt, calls.Retire)
				}
				if c.closeAt > 0 {
					time.AfterFunc(c.closeAt, calls.Close)
				}
				got := make([]string, len(c.callers))
				var callers sync.WaitGroup
				for i, caller := range c.callers {
					callers.Go(func() {
						time.Sleep(caller.at)
						ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(caller.timeout, time.Hour))
						defer cancel()
						var admit func() error
						if caller.refuses {
							admit = func() error { return errors.New("not now") }
						}
						answer, err := calls.Do(ctx, key(caller.key), admit, server.ask)
						if err != nil {
							answer = err.Error()
						}
						got[i] = fmt.Sprint(time.Since(start), ": ", answer)
					})
				}
				callers.Wait()
				if !slices.Equal(got, c.want) {
					t.Errorf("got  %q\nwant %q", got, c.want)
				}
				time.Sleep(10 * ms)
				if inUse := c.retireAt+c.closeAt == 0; server.busy.Load() != 0 || server.connected.Load() != inUse {
					t.Errorf("%d calls go on; connected: %t", server.busy.Load(), server.connected.Load())
				}
			})
		})
	}
}

func TestTimeIsLeftHoweverManyWaitsACheckHas(t *testing.T) {
	for _, c := range []struct {
		timeout time.Duration
		waits   int
		left    time.Duration
	}{{200 * ms, 1, 20 * ms}, {200 * ms, 50, 10 * ms}, {30 * ms, 1, 15 * ms}, {5 * ms, 3, 5 * ms}} {
		synctest.Test(t, func(t *testing.T) {
			server, calls := new(slowServer), &remote.Calls[string]{Timeout: time.Minute, MaxInFlight: 1}
			defer calls.Close()
			ctx, cancel := context.WithTimeout(t.Context(), c.timeout)
			defer cancel()
			for range c.waits {
				if _, err := calls.Do(ctx, key('a'), nil, server.ask); !errors.Is(err, context.DeadlineExceeded) {
					t.Fatalf("got %v", err)
				}
			}
			if end, _ := ctx.Deadline(); time.Until(end) != c.left {
				t.Errorf("%d waits in %v left %v, want %v", c.waits, c.timeout, time.Until(end), c.left)
			}
		})
	}
}

func TestAPanicInACallIsItsError(t *testing.T) {
	calls := remote.Calls[string]{Timeout: time.Minute, MaxInFlight: 1}
	for range 2 { // The first must give its place back.
		_, err := calls.Do(t.Context(), remote.Key{}, nil, func(context.Context) (string, error) { panic("broken transport") })
		if err == nil || err.Error() != "panic: broken transport" {
			t.Errorf("got the error %v", err)
		}
	}
}
