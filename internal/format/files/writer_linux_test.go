package files

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAFileLoadsOnlyOnceItsWriterHasClosedIt(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "a")
	replace(t, path, "first")
	values := watchTexts(t, path)
	writer, err := os.Create(path)
	must(t, err)
	_, err = writer.WriteString("half")
	must(t, err)
	seen := until(t, values, "the reload is held up: a keeps changing or is open for writing, and loads only once it has rested for 200ms")
	_, err = writer.WriteString(" and whole")
	must(t, err)
	must(t, writer.Close())
	if seen = append(seen, until(t, values, "half and whole")...); slices.Contains(seen, "half") || slices.Contains(seen, "") {
		t.Errorf("loaded %q", seen)
	}
}
