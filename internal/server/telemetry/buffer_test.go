package telemetry

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestAStalledDestinationCostsLinesAndNoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, written := make(chan struct{}), 0
		var operational bytes.Buffer
		buffer := newLineBuffer("decision", writerFunc(func(p []byte) (int, error) {
			<-release
			written += bytes.Count(p, []byte("\n"))
			return len(p), nil
		}), flushDelay, zerolog.New(&operational))
		line := []byte(strings.Repeat("x", 1<<20-1) + "\n")
		for range 30 {
			before := time.Now()
			if buffer.add(line, true); time.Since(before) > 0 {
				t.Errorf("waited for %s", time.Since(before))
			}
			time.Sleep(time.Second)
		}
		if buffer.close() {
			t.Error("close claims to have flushed")
		}
		close(release)
		<-buffer.done
		if written != 9 || buffer.dropped.Load() != 21 || !strings.Contains(operational.String(), `"dropped":21`) {
			t.Errorf("wrote %d and dropped %d: %s", written, buffer.dropped.Load(), &operational)
		}
	})
}

func TestAFloodCostsNoLineOfAnAllowedRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		written := 0
		buffer := newLineBuffer("decision", writerFunc(func(p []byte) (int, error) {
			time.Sleep(stallTime / 2)
			written += bytes.Count(p, []byte("allowed\n"))
			return len(p), nil
		}), flushDelay, zerolog.Nop())
		padding := strings.Repeat("x", 64<<10)
		for range 1000 {
			buffer.add([]byte(padding+"refused\n"), false)
			buffer.add([]byte(padding+"allowed\n"), true)
		}
		if !buffer.close() || written != 1000 || buffer.dropped.Load() == 0 {
			t.Errorf("wrote %d lines of allowed requests, and dropped %d of all", written, buffer.dropped.Load())
		}
	})
}

func TestAFullDiskTearsOnlyOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var disk bytes.Buffer
		buffer := newLineBuffer("decision", writerFunc(func(p []byte) (int, error) {
			if disk.Len() == 0 {
				disk.Write(p[:6])
				return 6, errors.New("no space left")
			}
			return disk.Write(p)
		}), flushDelay, zerolog.Nop())
		buffer.add([]byte("one\ntwo\nthree\n"), true)
		time.Sleep(time.Second)
		buffer.add([]byte("four\n"), true)
		if !buffer.close() || disk.String() != "one\ntw\nfour\n" || buffer.dropped.Load() != 2 {
			t.Errorf("wrote %q and dropped %d", &disk, buffer.dropped.Load())
		}
	})
}
