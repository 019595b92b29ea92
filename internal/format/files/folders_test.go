package files

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"slices"

	"github.com/rs/zerolog"
)

// readFolders gives each folder's name, and its files' texts or "fault".
func readFolders(reader *Reader, dir string) (words []string) {
	names, _ := reader.Folders(dir)
	for _, name := range names {
		folder := Folder{dir, name}
		inner, _ := reader.Within(folder)
		words = append(words, name)
		for _, file := range inner.Tree(folder.Path()) {
			text, _, err := inner.Read(file)
			if err != nil {
				text = []byte("fault")
			}
			words = append(words, string(text))
		}
	}
	return words
}

func TestABusyFolderHoldsUpNeitherTheStartNorANewFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "a"), 0o755))
	replace(t, filepath.Join(dir, "a", "x.yaml"), "0")
	stop := repeat(t, 5*time.Millisecond, func(n int) { replace(t, filepath.Join(dir, "a", "x.yaml"), fmt.Sprint(n)) })
	values := watch(t, Watcher[string]{Log: zerolog.Nop(), Load: func(reader *Reader) string { return strings.Join(readFolders(reader, dir), " ") }})
	until(t, values, "a fault")
	other := filepath.Join(dir, "c", "z.yaml")
	must(t, os.Mkdir(filepath.Dir(other), 0o755))
	replace(t, other, "1")
	if before := until(t, values, "a fault c 1"); slices.Contains(before, "a fault c fault") {
		t.Errorf("a file that was saved once was held up: %q", before)
	}
	must(t, os.RemoveAll(filepath.Dir(other)))
	stop()
	replace(t, filepath.Join(dir, "a", "x.yaml"), "end")
	until(t, values, "a end")
	must(t, os.Mkdir(filepath.Join(dir, "b"), 0o755))
	replace(t, filepath.Join(dir, "b", "y.yaml"), "new")
	until(t, values, "a end b new")
}

func TestABusyFolderDoesNotMakeAnotherFilePassForDeleted(t *testing.T) {
	t.Parallel()
	policy, dir := t.TempDir(), t.TempDir()
	deny, busy := filepath.Join(policy, "deny.yaml"), filepath.Join(dir, "a", "x.yaml")
	must(t, os.Mkdir(filepath.Dir(busy), 0o755))
	load := func() *Reader {
		reader := NewReader()
		reader.Tree(policy)
		readFolders(reader, dir)
		return reader
	}
	replace(t, deny, "rule")
	replace(t, busy, "0")
	rested := load()

	// An editor has the file away at both looks, and back in between.
	must(t, os.Remove(deny))
	must(t, os.Chtimes(policy, time.Time{}, time.Now().Add(-time.Minute)))
	reader := load()
	replace(t, deny, "rule")
	must(t, os.Remove(deny))
	replace(t, busy, "1")
	if got := reader.restless(t.Context(), rested); len(got[input{path: policy, shape: wholeTree}]) != 1 || len(got) != 2 {
		t.Errorf("the restless files are %v", got)
	}
}

func TestAFolderHasALimit(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := filepath.Join(dir, "a", "x.yaml")
	must(t, os.Mkdir(filepath.Dir(file), 0o755))
	replace(t, file, "")
	must(t, os.Truncate(file, maxFolderBytes+1))
	inner, _ := NewReader().Within(Folder{dir, "a"})
	if _, _, err := inner.Read(inner.Tree(filepath.Dir(file))[0]); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("got %v", err)
	}
}
