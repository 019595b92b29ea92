//go:build unix

package starter

import (
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"
)

// The umask is the whole process's, so this test must not be parallel.
func TestOthersCanReadAllButTheTokensUnderAnyUmask(t *testing.T) {
	above := filepath.Join(t.TempDir(), "above")
	dir := filepath.Join(above, "parent", "starter")
	defer syscall.Umask(syscall.Umask(0o077))
	if _, err := Write(dir); err != nil {
		t.Fatal(err)
	}
	if err := filepath.Walk(above, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		want := fs.FileMode(0o644)
		if len(path) < len(dir) {
			want = 0o700
		} else if info.IsDir() {
			want = 0o755
		} else if info.Name() == "tokens.csv" {
			want = 0o600
		}
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
}
