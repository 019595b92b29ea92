package telemetry

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/internal/guard"
)

const (
	// maxBuffered is about 16,000 lines: a second of a stalled disk at full load.
	maxBuffered = 8 << 20
	// flushDelay lets lines gather, so that one write carries many.
	flushDelay = 20 * time.Millisecond
	// After a write of busyBytes, lines gather for busyFactor times as long. Waking the writer is most of its cost.
	busyBytes  = 8 << 10
	busyFactor = 5
	// hurryBytes is enough for one write, so it ends that delay.
	hurryBytes = 256 << 10
	// stallTime is how long a write may take before its destination counts as stalled. It is the
	// longest that a check can wait, and well below the timeout of the shipped bootstraps.
	stallTime = 100 * time.Millisecond
	// closeTimeout is how long shutdown waits for a stalled destination.
	closeTimeout = 5 * time.Second
)

// lineBuffer stands between checks and a log's destination, so that a
// stalled or full destination costs lines and never a check.
type lineBuffer struct {
	// name says which log this is, as in "decision".
	name    string
	out     io.Writer
	delay   time.Duration
	log     zerolog.Logger
	dropped atomic.Uint64
	// crowded tells that add may soon have to wait.
	crowded atomic.Bool

	mu      sync.Mutex
	pending []byte
	// taken is closed when pending is taken for writing. writingSince is zero between writes.
	taken        chan struct{}
	writingSince time.Time

	filled, hurry, closing, done chan struct{}
}

func newLineBuffer(name string, out io.Writer, delay time.Duration, log zerolog.Logger) *lineBuffer {
	b := &lineBuffer{
		name: name, out: out, delay: delay,
		// A destination that fails does so on every write.
		log:   log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second}),
		taken: make(chan struct{}), filled: make(chan struct{}, 1), hurry: make(chan struct{}, 1),
		closing: make(chan struct{}), done: make(chan struct{}),
	}
	guard.Go(b.drain)
	return b
}

// add takes one whole line, or drops it. A line that matters more has half of the buffer to
// itself, and waits for room unless the destination is stalled.
func (b *lineBuffer) add(line []byte, mattersMore bool) {
	room := maxBuffered
	if !mattersMore {
		room /= 2
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	// Those that waited go in together, even past the room: they are as few as the requests in flight.
	if len(b.pending)+len(line) > room && (!mattersMore || !b.waitUntilTaken()) {
		b.dropped.Add(1)
		return
	}
	if len(b.pending) == 0 {
		signal(b.filled)
	}
	if b.pending = append(b.pending, line...); len(b.pending) > hurryBytes {
		signal(b.hurry)
		b.crowded.Store(len(b.pending) > maxBuffered/2)
	}
}

// lineWriter takes one whole line in each write.
type lineWriter struct {
	buffer      *lineBuffer
	mattersMore bool
}

func (w lineWriter) Write(line []byte) (int, error) {
	w.buffer.add(line, w.mattersMore)
	return len(line), nil
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// waitUntilTaken lets go of the lock meanwhile. It returns false if the destination is stalled.
func (b *lineBuffer) waitUntilTaken() bool {
	taken, patience := b.taken, stallTime
	if !b.writingSince.IsZero() {
		patience -= time.Since(b.writingSince)
	}
	b.mu.Unlock()
	defer b.mu.Lock()
	select {
	case <-taken:
		return true
	case <-time.After(patience):
		return false
	}
}

// take swaps the pending lines for an empty buffer.
func (b *lineBuffer) take(empty []byte) (batch []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	close(b.taken)
	b.crowded.Store(false)
	batch, b.pending, b.taken, b.writingSince = b.pending, empty, make(chan struct{}), time.Now()
	return batch
}

func (b *lineBuffer) drain() {
	defer close(b.done)
	var batch []byte
	var reported uint64
	torn := false
	for open := true; open; {
		delay := b.delay
		if len(batch) >= busyBytes {
			delay *= busyFactor
		}
		select {
		case <-b.filled:
			select {
			case <-time.After(delay):
			case <-b.hurry:
			}
		case <-b.closing:
			open = false
		}
		batch = b.take(batch[:0])
		var err error
		torn, err = b.flush(batch, torn)
		b.mu.Lock()
		b.writingSince = time.Time{}
		b.mu.Unlock()
		if dropped := b.dropped.Load(); dropped > reported {
			b.log.Error().Err(err).Uint64("dropped", dropped).Msgf("the %s log cannot keep up, or cannot be written", b.name)
			reported = dropped
		}
	}
}

// flush ends a line that the last write tore, so that it spoils no other.
func (b *lineBuffer) flush(batch []byte, wasTorn bool) (torn bool, err error) {
	if len(batch) == 0 {
		return wasTorn, nil
	}
	written := 0
	if wasTorn {
		_, err = b.out.Write([]byte("\n"))
	}
	if err == nil {
		written, err = b.out.Write(batch)
		wasTorn = written > 0 && batch[written-1] != '\n'
	}
	b.dropped.Add(uint64(bytes.Count(batch[written:], []byte("\n"))))
	return wasTorn, err
}

// close writes what is buffered, and tells whether that finished in time.
func (b *lineBuffer) close() bool {
	close(b.closing)
	select {
	case <-b.done:
		return true
	case <-time.After(closeTimeout):
		return false
	}
}
