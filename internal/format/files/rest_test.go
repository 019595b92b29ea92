package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

// repeat calls step with 1, 2 and so on, until the test ends or stop is called.
func repeat(t *testing.T, pause time.Duration, step func(n int)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for n := 1; ctx.Err() == nil; n++ {
			step(n)
			sleep(ctx, pause)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// watchTexts sends the files' texts or errors, joined by "|", at the start and at each change.
func watchTexts(t *testing.T, paths ...string) <-chan string {
	return watch(t, Watcher[string]{Log: zerolog.Nop(), Load: func(reader *Reader) string {
		var texts []string
		for _, path := range paths {
			text, err := reader.Text(path)
			if err != nil {
				text = []byte(err.Error())
			}
			texts = append(texts, string(text))
		}
		return strings.Join(texts, "|")
	}})
}

func watch(t *testing.T, watcher Watcher[string]) <-chan string {
	values := make(chan string, 1000)
	first, err := watcher.First(t.Context())
	must(t, err)
	values <- first
	var running sync.WaitGroup
	running.Go(func() { watcher.Run(t.Context(), nil, func(value string, _ bool) { values <- value }) })
	t.Cleanup(running.Wait)
	return values
}

// until returns the values that came before the wanted one.
func until(t *testing.T, values <-chan string, want string) (before []string) {
	t.Helper()
	for giveUp := time.After(30 * time.Second); ; {
		select {
		case got := <-values:
			if got == want {
				return before
			}
			before = append(before, got)
		case <-giveUp:
			t.Fatalf("got %q, want %q", before, want)
		}
	}
}

func replace(t *testing.T, path, text string) {
	if err := errors.Join(os.WriteFile(path+".new", []byte(text), 0o644), os.Rename(path+".new", path)); err != nil {
		t.Error(err)
	}
}

func TestTheSameBytesAreNoChange(t *testing.T) {
	t.Parallel()
	busy, other := filepath.Join(t.TempDir(), "busy"), filepath.Join(t.TempDir(), "other")
	replace(t, busy, "a")
	replace(t, other, "1")
	stop := repeat(t, 20*time.Millisecond, func(int) { replace(t, busy, "a") })
	values := watchTexts(t, busy, other)
	until(t, values, "a|1")
	replace(t, other, "2")
	if before := until(t, values, "a|2"); len(before) > 0 {
		t.Errorf("got %q in between", before)
	}
	stop()
	repeat(t, 20*time.Millisecond, func(int) { replace(t, busy, "b") })
	until(t, values, "b|2")
}

func TestAWriterThatIsMetHalfWayAtBothLooksIsFoundOut(t *testing.T) {
	t.Parallel()
	for later, want := range map[string]int{"half": 0, "half and whole": 1} {
		synctest.Test(t, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "a")
			replace(t, file, "half")
			reader := NewReader()
			_, err := reader.Text(file)
			must(t, err)
			replace(t, file, "half")
			// Off the beat of the looks, so that none meets the rename.
			time.AfterFunc(quietPeriod/2+lookInterval/2, func() { replace(t, file, later) })
			if got := reader.restless(t.Context(), nil)[input{path: file}]; len(got) != want {
				t.Errorf("with %q written after the second look, the restless files are %q, want %d", later, got, want)
			}
		})
	}
}

func TestABusyFileHoldsUpNoOtherAndIsRetried(t *testing.T) {
	t.Parallel()
	busy, other := filepath.Join(t.TempDir(), "busy"), filepath.Join(t.TempDir(), "other")
	replace(t, busy, "0")
	replace(t, other, "1")
	values := watchTexts(t, busy, other)
	stop := repeat(t, 5*time.Millisecond, func(n int) { replace(t, busy, fmt.Sprint(n)) })
	replace(t, other, "2")
	until(t, values, "the reload is held up: busy keeps changing or is open for writing, and loads only once it has rested for 200ms|2")
	stop()
	replace(t, busy, "end")
	until(t, values, "end|2")
}

func TestAFaultThatLeavesNoMarkIsRetried(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a")
	replace(t, file, "text")
	must(t, os.Chtimes(file, time.Time{}, time.Now().Add(-time.Minute)))
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	reader := NewReader()
	_, err := reader.Text(file)
	staleMeanwhile := reader.stale()
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	if !errors.Is(err, syscall.EMFILE) || staleMeanwhile || !reader.stale() {
		t.Errorf("got %v; stale without descriptors: %t, and with them: %t", err, staleMeanwhile, reader.stale())
	}
}

func TestOneLoadFollowsALinkOnce(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for _, version := range []string{"v1", "v2"} {
		must(t, os.MkdirAll(filepath.Join(version, "policy"), 0o755))
		replace(t, filepath.Join(version, "policy", "a.yaml"), version)
		replace(t, filepath.Join(version, "tokens.csv"), version)
	}
	must(t, errors.Join(os.Symlink("v1", "current"), os.Symlink("current/tokens.csv", "alias.csv"), os.Symlink("loop", "loop")))
	reader := NewReader()
	reader.Tree("current/policy")
	must(t, errors.Join(os.Symlink("v2", "next"), os.Rename("next", "current")))
	for _, path := range []string{"current/tokens.csv", filepath.Join(dir, "current", "tokens.csv"), "alias.csv", "current/policy/../tokens.csv"} {
		if text, err := reader.Text(path); string(text) != "v1" {
			t.Errorf("%s: got %q, %v", path, text, err)
		}
	}
	if _, err := reader.Text("loop"); err == nil || !strings.Contains(err.Error(), "too many links") || !reader.stale() {
		t.Errorf("got %v for a loop; the swap is noticed: %t", err, reader.stale())
	}
}
