package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
)

// readLog opens a decision log or an audit log, or standard input for "-", and afterwards says what was passed over.
func readLog(cmd *cobra.Command, path string, read func(*decisionlog.Reader) error) error {
	in := &progress{Reader: cmd.InOrStdin(), shownAt: time.Now()}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close() //nolint:errcheck // Nothing was written.
		if info, err := file.Stat(); err == nil {
			in.total = info.Size()
		}
		in.Reader = file
	}
	if stderr, ok := cmd.ErrOrStderr().(*os.File); ok && term.IsTerminal(int(stderr.Fd())) {
		in.terminal = stderr
	}
	defer tuneHeap(false, memlimit.FromCgroup)()
	log := decisionlog.NewReader(in)
	err := read(log)
	in.show("")
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if log.Unreadable > 0 {
		cmd.PrintErrf("%s:%d:1: warning: skipped %s that could not be read, such as this one\n", path, log.FirstUnreadable, plural(log.Unreadable, "line"))
	}
	return nil
}

// progress shows on a terminal how much has been read.
type progress struct {
	io.Reader
	terminal    io.Writer
	done, total int64
	shownAt     time.Time
}

func (p *progress) Read(buffer []byte) (int, error) {
	n, err := p.Reader.Read(buffer)
	if p.done += int64(n); time.Since(p.shownAt) > 200*time.Millisecond {
		text := fmt.Sprintf("reading: %d MiB", p.done>>20)
		if p.total > 0 {
			text += fmt.Sprintf(" of %d (%d%%)", p.total>>20, min(100*p.done/p.total, 100))
		}
		p.show(text)
	}
	return n, err
}

func (p *progress) show(text string) {
	if p.shownAt = time.Now(); p.terminal != nil {
		_, _ = fmt.Fprint(p.terminal, "\r\x1b[K", text)
	}
}
