package starter

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFailureHalfwayLeavesNothing(t *testing.T) {
	root := t.TempDir()
	unwritable := file{path: "missing/file", mode: 0o644}
	if _, err := write(filepath.Join(root, "new", "starter"), append(exampleFiles(), unwritable)); err == nil {
		t.Fatal("the write did not fail")
	}
	if left, err := os.ReadDir(root); err != nil || len(left) > 0 {
		t.Errorf("left %v, error %v", left, err)
	}
}
