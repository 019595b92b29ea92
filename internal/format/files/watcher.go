package files

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/internal/guard"
)

const (
	// quietPeriod is how long all inputs must stay as they were read. A file
	// cut short in mid-write can be valid and grant more than the whole.
	quietPeriod = 200 * time.Millisecond
	// pollInterval finds the changes that raise no event, as on some container
	// and network mounts. With quietPeriod it stays under a second.
	pollInterval = 400 * time.Millisecond
	// eventInterval spaces the scans that events cause: a busy neighbour of
	// the inputs, such as the decision log, raises them all the time.
	eventInterval = 100 * time.Millisecond
	// patience is how long restless files may hold up the others. With pollInterval it stays within a second.
	patience = 600 * time.Millisecond
)

// Watcher loads a value from files, and again whenever they change.
type Watcher[T any] struct {
	// Load builds a value, reading every file through the Reader. The value is
	// discarded if the files turn out to have been changing. If they go on
	// changing, the Reader gives an error for those, so the rest can be read.
	Load func(*Reader) T
	// PollOnly turns file events off.
	PollOnly bool
	Log      zerolog.Logger

	// last is the Reader of the last value, and rested of the last for which no file was restless.
	last, rested *Reader
}

// occasion is why the files are loaded.
type occasion int

const (
	atStart occasion = iota
	onChange
	onSignal
)

// First returns the first value, once all its inputs have rested. It fails only if ctx ends.
func (w *Watcher[T]) First(ctx context.Context) (T, error) { return w.loadStable(ctx, atStart) }

// Run follows First. Until ctx ends it calls apply with a new value after each
// change, and after each signal on force, when it reads every file again.
func (w *Watcher[T]) Run(ctx context.Context, force <-chan struct{}, apply func(value T, forced bool)) {
	events := w.startEvents()
	defer events.stop()
	events.follow(w.last.directories())
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		why := onChange
		select {
		case <-ctx.Done():
			return
		case <-force:
			why = onSignal
		case <-poll.C:
		case <-events.raised:
		}
		if why == onChange && !w.last.stale() {
			sleep(ctx, eventInterval)
			continue
		}
		before := w.last
		value, err := w.loadStable(ctx, why)
		if err != nil {
			return
		}
		if forced := why == onSignal; forced || !w.last.sameAs(before) {
			apply(value, forced)
		}
		events.follow(w.last.directories())
	}
}

// loadStable returns a value whose files have rested, or were left out as restless.
func (w *Watcher[T]) loadStable(ctx context.Context, why occasion) (T, error) {
	warned := false
	for started, again := time.Now(), false; ctx.Err() == nil; again = true {
		reader := NewReader()
		reader.Distrust = why == onSignal
		value, restless := w.attempt(ctx, reader, again)
		switch overdue := time.Since(started) >= patience; {
		case ctx.Err() != nil:
		case len(restless) == 0:
			w.last, w.rested = reader, reader
			return value, nil
		case why != atStart && (overdue || restless.within(w.last.heldUp)), overdue && restless.onlyInFolders():
			w.last = reader.holdUp(restless)
			return w.Load(w.last), nil
		case overdue && !warned:
			warned = true
			paths := slices.Concat(slices.Collect(maps.Values(restless))...)
			w.Log.Warn().Strs("files", slices.Sorted(slices.Values(paths))).Msgf("input files keep changing or are open for writing; nothing loads until they rest for %s", quietPeriod)
		}
	}
	var none T
	return none, ctx.Err()
}

// attempt loads first and waits afterwards, so that parsing takes place within
// the quiet period and not on top of it.
func (w *Watcher[T]) attempt(ctx context.Context, reader *Reader, again bool) (T, unrest) {
	started := time.Now()
	value := w.Load(reader)
	// A reload always waits: a remote file system's clock may be behind ours.
	if w.last != nil || again || reader.touchedSince(started.Add(-quietPeriod)) {
		sleep(ctx, time.Until(reader.listedAt.Add(quietPeriod)))
	}
	return value, reader.restless(ctx, w.rested)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// events turns any file event into a hint to look. The zero value raises none.
type events struct {
	notifier *fsnotify.Watcher
	raised   chan struct{}
	done     chan struct{}
	log      zerolog.Logger
}

func (w *Watcher[T]) startEvents() events {
	if w.PollOnly {
		return events{}
	}
	notifier, err := fsnotify.NewWatcher()
	if err != nil {
		w.Log.Warn().Err(err).Msg("file events are unavailable; changes are found by polling")
		return events{}
	}
	e := events{notifier, make(chan struct{}, 1), make(chan struct{}), w.Log}
	guard.Go(func() {
		defer close(e.done)
		for open := true; open; {
			select {
			case _, open = <-notifier.Events:
			case _, open = <-notifier.Errors: // Such as an overflow: a reason to look, too.
			}
			select {
			case e.raised <- struct{}{}:
			default:
			}
		}
	})
	return e
}

func (e events) follow(dirs map[string]bool) {
	if e.notifier == nil {
		return
	}
	for _, dir := range e.notifier.WatchList() {
		if !dirs[dir] {
			_ = e.notifier.Remove(dir) // It fails if the directory is gone, and the watch with it.
		}
	}
	for dir := range dirs {
		if err := e.notifier.Add(dir); err != nil {
			e.log.Debug().Err(err).Str("directory", dir).Msg("no file events here; changes are found by polling")
		}
	}
}

func (e events) stop() {
	if e.notifier != nil {
		_ = e.notifier.Close()
		<-e.done
	}
}
