package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlySlowWorkShowsProgress(t *testing.T) {
	for work, want := range map[time.Duration]string{
		900 * time.Millisecond:  clearLine,
		1300 * time.Millisecond: strings.Repeat(clearLine+"loading (1s)", 2) + clearLine,
	} {
		synctest.Test(t, func(t *testing.T) {
			var terminal strings.Builder
			done := progressOn(&terminal, func() string { return "loading" })
			time.Sleep(work)
			done()
			if terminal.String() != want {
				t.Errorf("after %s: got %q", work, &terminal)
			}
		})
	}
}
