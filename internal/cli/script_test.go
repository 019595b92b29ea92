package cli_test

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kube-extauthz/kube-extauthz/internal/cli"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"kube-extauthz": func() {
		// A script cannot remove a variable.
		for _, variable := range os.Environ() {
			if name, ok := strings.CutSuffix(variable, "=UNSET"); ok {
				_ = os.Unsetenv(name)
			}
		}
		os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}})
}

func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", UpdateScripts: *update, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error { return os.CopyFS(env.WorkDir, os.DirFS("testdata/shop")) },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// "exits CODE ARG..." runs the program, and tells the exit codes 1 and 2 apart.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code := 0
				if err := ts.Exec("kube-extauthz", args[1:]...); err != nil {
					exit, ok := errors.AsType[*exec.ExitError](err)
					if !ok {
						ts.Fatalf("%v", err)
					}
					code = exit.ExitCode()
				}
				if strconv.Itoa(code) != args[0] {
					ts.Fatalf("the exit code is %d", code)
				}
			},
			// "expand FROM TO" copies a file, with variables filled in.
			"expand": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o644))
			},
			"ready": func(ts *testscript.TestScript, _ bool, args []string) {
				for deadline := time.Now().Add(time.Minute); ts.Exec("kube-extauthz", "healthcheck", "--admin-addr", args[0]) != nil; time.Sleep(50 * time.Millisecond) {
					if time.Now().After(deadline) {
						ts.Fatalf("the server is not ready")
					}
				}
			},
		},
	})
}
