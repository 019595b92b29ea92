package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

const (
	// progressDelay keeps quick work from flickering.
	progressDelay = time.Second
	progressTick  = 200 * time.Millisecond
	clearLine     = "\r\x1b[K"
)

// showProgress keeps a line about the work on standard error, if that is a terminal. Another goroutine calls status.
// Call done before printing anything else.
func showProgress(cmd *cobra.Command, status func() string) (done func()) {
	if stderr, ok := cmd.ErrOrStderr().(*os.File); ok && term.IsTerminal(int(stderr.Fd())) {
		return progressOn(stderr, status)
	}
	return func() {}
}

func progressOn(terminal io.Writer, status func() string) (done func()) {
	start, stop := time.Now(), make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		for wait := progressDelay; ; wait = progressTick {
			select {
			case <-time.After(wait):
				_, _ = fmt.Fprintf(terminal, "%s%s (%s)", clearLine, status(), time.Since(start).Truncate(time.Second))
			case <-stop:
				_, _ = io.WriteString(terminal, clearLine)
				return
			}
		}
	})
	return func() {
		close(stop)
		showing.Wait()
	}
}
