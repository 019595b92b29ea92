package files

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readTree(dir string) *Reader {
	reader := NewReader()
	reader.Tree(dir)
	return reader
}

func TestAFileThatWasAwayAtBothLooksIsNotTakenForDeleted(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "a.yaml")
	must(t, os.WriteFile(file, nil, 0o644))
	previous := readTree(dir)
	must(t, os.Rename(file, file+"~"))
	must(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-time.Minute)))
	during := readTree(dir)
	if len(during.restless(t.Context(), previous)) > 0 {
		t.Error("a real deletion is not accepted")
	}
	must(t, os.Rename(file+"~", file))
	must(t, os.Rename(file, file+"~"))
	if len(during.restless(t.Context(), previous)) == 0 {
		t.Error("the second save's gap is taken for the first")
	}
}

func TestUnrelatedFilesDoNotHoldUpALoad(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-time.Minute)))
	previous, during := readTree(dir), readTree(dir)
	must(t, os.WriteFile(filepath.Join(dir, "decisions.log"), nil, 0o644))
	if len(during.restless(t.Context(), previous)) > 0 || during.stale() {
		t.Error("a file that is no input counts as a change")
	}
}

func TestAYoungStampProvesNothing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a.yaml")
	must(t, os.WriteFile(file, nil, 0o644))
	if stamp := NewReader().links.locate(file).Stamp; stamp.ProvesUnchanged(stamp) {
		t.Error("a second write within the clock's tick would be missed")
	}
	must(t, os.Chtimes(file, time.Time{}, time.Now().Add(-time.Minute)))
	if stamp := NewReader().links.locate(file).Stamp; !stamp.ProvesUnchanged(stamp) {
		t.Error("an old file would be parsed again on every load")
	}
}

func TestALoadThatRacedAWriteIsDiscarded(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a.yaml")
	must(t, os.WriteFile(file, []byte("half"), 0o644))
	watcher := Watcher[string]{Log: zerolog.Nop(), Load: func(reader *Reader) string {
		text, _ := reader.Text(file)
		if string(text) == "half" {
			must(t, os.WriteFile(file, []byte("half and whole"), 0o644))
		}
		return string(text)
	}}
	if got, err := watcher.First(t.Context()); got != "half and whole" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}

	ctx, stop := context.WithCancel(t.Context())
	must(t, os.WriteFile(file, []byte("next"), 0o644))
	watcher.Run(ctx, nil, func(got string, _ bool) {
		if stop(); got != "next" {
			t.Errorf("got %q", got)
		}
	})
}
