package envoy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// TakesModule tells whether the Envoy under test is 1.40 or later.
func TakesModule(t testing.TB) bool {
	t.Helper()
	printed, err := exec.Command(Program(t), "--version").Output()
	testkit.Check(t, err)
	var major, minor int
	_, version, _ := strings.Cut(string(printed), "version: ")
	_, version, _ = strings.Cut(version, "/")
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		t.Fatalf("Envoy gives its version as %q: %v", printed, err)
	}
	return major > 1 || minor >= 40
}

// NeedModule skips a test on an Envoy that is too old, or fails it under .ci/run.
func NeedModule(t testing.TB) {
	t.Helper()
	if !TakesModule(t) {
		testkit.Missing(t, "Envoy 1.40")
	}
}

func searchPath(t testing.TB, library string) string {
	t.Helper()
	if _, err := os.Stat(library); err != nil {
		t.Fatalf(`%v; "make module" builds it`, err)
	}
	return "ENVOY_DYNAMIC_MODULES_SEARCH_PATH=" + filepath.Dir(testkit.Must(filepath.Abs(library)))
}

// StartWithModule is Start for a bootstrap that loads this library. It also returns the server inside Envoy.
func StartWithModule(t testing.TB, library string, bootstrap Bootstrap, args ...string) (*testkit.Daemon, *testkit.Server) {
	t.Helper()
	NeedModule(t)
	d, server := testkit.StartHost(t, []string{searchPath(t, library)}, Program(t), arguments(t, bootstrap, args)...)
	awaitWorkers(d)
	return d, server
}

// RunWithModule is for an Envoy that ends by itself. The exit code is -1 if it crashes, or does not end.
func RunWithModule(t testing.TB, library string, bootstrap Bootstrap, args ...string) (output string, exitCode int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, Program(t), arguments(t, bootstrap, args)...)
	cmd.Env = []string{searchPath(t, library)}
	printed, err := cmd.CombinedOutput()
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return string(printed), cmd.ProcessState.ExitCode()
}
