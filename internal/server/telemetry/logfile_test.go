package telemetry

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestALogThatWasLeftTornGoesOnInANewLine(t *testing.T) {
	for _, c := range []struct{ left, written, want string }{
		{"", "three\n", "three\nfour\n"},
		{"one\n", "three\n", "one\nthree\nfour\n"},
		{"one\ntw", "three\n", "one\ntw\nthree\nfour\n"},
		{"one\ntw", "\n", "one\ntw\nfour\n"},
	} {
		for _, restarted := range []bool{true, false} {
			path := filepath.Join(t.TempDir(), "log")
			var leftErr error
			if restarted {
				leftErr = os.WriteFile(path, []byte(c.left), 0o600)
			}
			log, err := OpenLogFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if !restarted {
				leftErr = errors.Join(os.Remove(path), os.WriteFile(path, []byte(c.left), 0o600))
				log.Reopen()
			}
			_, firstErr := log.Write([]byte(c.written))
			_, secondErr := log.Write([]byte("four\n"))
			got, err := os.ReadFile(path)
			if err = errors.Join(leftErr, firstErr, secondErr, err, log.Close()); err != nil || string(got) != c.want {
				t.Errorf("%+v, restarted = %t: got %q, %v", c, restarted, got, err)
			}
		}
	}
}
