package deadline_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/remote/deadline"
)

func TestTimeIsLeftHoweverManyWaitsACheckHas(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		timeout time.Duration
		waits   int
		left    time.Duration
	}{{200 * ms, 1, 20 * ms}, {200 * ms, 50, 10 * ms}, {30 * ms, 1, 15 * ms}, {5 * ms, 3, 5 * ms}} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.timeout)
			defer cancel()
			for range c.waits {
				if err := deadline.Await(ctx, nil); !errors.Is(err, context.DeadlineExceeded) {
					t.Fatalf("got %v", err)
				}
			}
			if end, _ := ctx.Deadline(); time.Until(end) != c.left {
				t.Errorf("%d waits in %v left %v, want %v", c.waits, c.timeout, time.Until(end), c.left)
			}
		})
	}
}
