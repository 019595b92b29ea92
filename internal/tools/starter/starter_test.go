package starter_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/starter"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func read(path ...string) string { return string(testkit.Must(os.ReadFile(filepath.Join(path...)))) }

// initialize returns a new starter's directory, and what init printed.
func initialize(t *testing.T, flags ...string) (dir, stdout string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "new", "starter")
	stdout, stderr, code := testkit.Run(t, append([]string{"init", dir}, flags...)...)
	if code != 0 {
		t.Fatalf("init exited with %d: %s", code, stderr)
	}
	return dir, stdout
}

func tokens(dir string) map[string]string {
	byUser := map[string]string{}
	for line := range strings.Lines(read(dir, "tokens.csv")) {
		fields := strings.Split(line, ",")
		byUser[fields[1]] = fields[0]
	}
	return byUser
}

// arguments returns those of the README's command.
func arguments(t *testing.T, subcommand string) []string {
	t.Helper()
	for _, step := range starter.Steps() {
		for _, command := range step.Commands {
			if strings.HasPrefix(command, "kube-extauthz "+subcommand+" ") {
				return strings.Fields(command)[1:]
			}
		}
	}
	t.Fatalf("the README has no %s command", subcommand)
	return nil
}

func TestTheREADMEsCommandsWork(t *testing.T) {
	dir, printed := initialize(t)
	t.Chdir(dir)
	for subcommand, want := range map[string]string{"lint": "0 errors and 0 warnings", "test": "9 passed, 0 failed"} {
		args := arguments(t, subcommand)
		if stdout, stderr, code := testkit.Run(t, args...); code != 0 || !strings.HasPrefix(stdout+stderr, want) {
			t.Errorf("%s exited with %d, want only %q:\n%s%s", subcommand, code, want, stdout, stderr)
		}
		if !strings.Contains(printed, strings.Join(args, " ")) {
			t.Errorf("init did not print the %s command:\n%s", subcommand, printed)
		}
	}

	server := testkit.Start(t, testkit.Overriding(arguments(t, "serve")[1:], "--console-addr=127.0.0.1:0", "--strict")...)
	other, _ := initialize(t)
	for _, c := range []struct {
		method, token string
		want          int
	}{
		{"GET", tokens(dir)["reader"], http.StatusOK},
		{"DELETE", tokens(dir)["reader"], http.StatusForbidden},
		{"DELETE", tokens(dir)["writer"], http.StatusOK},
		{"GET", tokens(other)["reader"], http.StatusUnauthorized},
	} {
		if got := server.Status(c.method, "/v1/teams/blue/notes/1", "authorization: Bearer "+c.token); got != c.want {
			t.Errorf("%s: got %d, want %d", c.method, got, c.want)
		}
	}
}

func TestTokensAreInOnePrivateFile(t *testing.T) {
	dir, printed := initialize(t, "-o", "json")
	var result struct{ Files []string }
	testkit.Check(t, json.Unmarshal([]byte(printed), &result))
	if !slices.Contains(result.Files, "tokens.csv") || !strings.Contains(read(dir, ".gitignore"), "/tokens.csv\n") {
		t.Errorf("tokens.csv is not among %q, or git would take it", result.Files)
	}
	if mode := testkit.Must(os.Stat(filepath.Join(dir, "tokens.csv"))).Mode(); mode.Perm() != 0o600 {
		t.Errorf("tokens.csv has the mode %v", mode)
	}
	for _, name := range result.Files {
		for user, token := range tokens(dir) {
			if name != "tokens.csv" && strings.Contains(read(dir, name)+printed, token) {
				t.Errorf("the token of %s is in %s, or was printed", user, name)
			}
		}
	}
}

func TestInitReplacesNothing(t *testing.T) {
	for name, prepare := range map[string]func(dir string){
		"routes.yaml": func(dir string) { testkit.Write(t, filepath.Join(dir, "routes.yaml"), "mine") },
		"policy":      func(dir string) { testkit.Write(t, filepath.Join(dir, "policy", "mine.yaml"), "mine") },
		"tokens.csv":  func(dir string) { testkit.Check(t, os.Symlink("nowhere", filepath.Join(dir, "tokens.csv"))) },
	} {
		dir := t.TempDir()
		prepare(dir)
		_, stderr, code := testkit.Run(t, "init", dir)
		if left := testkit.Must(os.ReadDir(dir)); code != 2 || !strings.Contains(stderr, "already has "+name) || len(left) != 1 {
			t.Errorf("%s: exited with %d and left %v: %s", name, code, left, stderr)
		}
	}
}

func TestInitWritesBesideOtherFiles(t *testing.T) {
	mine := testkit.File(t, "notes.txt", "mine")
	if _, stderr, code := testkit.Run(t, "init", filepath.Dir(mine)); code != 0 || read(mine) != "mine" {
		t.Errorf("exited with %d: %s", code, stderr)
	}
}
