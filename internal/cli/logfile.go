package cli

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/server/heap"
)

// readLog opens a decision log or an audit log, or standard input for "-", and afterwards says what was passed over.
func readLog(cmd *cobra.Command, path string, read func(*decisionlog.Reader) error) error {
	in, total := &countingReader{Reader: cmd.InOrStdin()}, int64(0)
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close() //nolint:errcheck // Nothing was written.
		if info, err := file.Stat(); err == nil {
			total = info.Size()
		}
		in.Reader = file
	}
	defer heap.Tune(false)()
	done := showProgress(cmd, func() string { return readSoFar(in.count.Load(), total) })
	log := decisionlog.NewReader(in)
	err := read(log)
	done()
	if log.Unreadable > 0 && log.Read > 0 {
		cmd.PrintErrf("%s:%d:1: warning: skipped %s that could not be read, such as this one\n", quote.Printable(path), log.FirstUnreadable, plural(log.Unreadable, "line"))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func readSoFar(done, total int64) string {
	if total == 0 {
		return fmt.Sprintf("reading: %d MiB", done>>20)
	}
	return fmt.Sprintf("reading: %d of %d MiB, %d%%", done>>20, total>>20, min(100*done/total, 100))
}

type countingReader struct {
	io.Reader
	count atomic.Int64
}

func (r *countingReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	r.count.Add(int64(n))
	return n, err
}
