//go:build e2e

package e2e_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
)

// upProcess is a running "kube-extauthz up".
type upProcess struct {
	*gateway
	cmd    *exec.Cmd
	output testkit.Output
	exited chan struct{}
}

var protects = regexp.MustCompile(`http://(\S+) now protects`)

// startUp returns once the command has greeted its user.
func startUp(t *testing.T, cmd *exec.Cmd) *upProcess {
	t.Helper()
	u := &upProcess{gateway: &gateway{t: t}, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &u.output, &u.output
	testkit.Check(t, cmd.Start())
	go func() {
		defer close(u.exited)
		_ = cmd.Wait()
	}()
	t.Cleanup(func() {
		if u.stop(syscall.SIGTERM); t.Failed() {
			t.Logf("up printed:\n%s", u.output.String())
		}
	})
	u.awaitOutput("Ctrl-C")
	u.address = protects.FindStringSubmatch(u.output.String())[1]
	return u
}

func (u *upProcess) awaitOutput(text string) {
	u.t.Helper()
	testkit.Eventually(u.t, "up prints "+text, func() bool {
		select {
		case <-u.exited:
			if !strings.Contains(u.output.String(), text) {
				u.t.Fatalf("up has ended, and did not print %q", text)
			}
		default:
		}
		return strings.Contains(u.output.String(), text)
	})
}

func (u *upProcess) awaitStatus(status int, request string, headers ...string) {
	u.t.Helper()
	testkit.Eventually(u.t, request+" gets "+strconv.Itoa(status), func() bool { return u.send(request, "", headers...).status == status })
}

func (u *upProcess) stop(signal os.Signal) (exitCode int) {
	_ = u.cmd.Process.Signal(signal) // It may have ended.
	<-u.exited
	return u.cmd.ProcessState.ExitCode()
}

func (u *upProcess) isListening() bool {
	conn, err := dial(u.address, nil)
	return err == nil && conn.Close() == nil
}

// folder is what "init --upstream" has written, with its users' Authorization headers.
type folder struct {
	t                   *testing.T
	dir, reader, writer string
}

func initFolder(t *testing.T, upstream string) *folder {
	t.Helper()
	dir := filepath.Join(t.TempDir(), `my "service" #1`)
	var result struct{ Keys map[string]string }
	stdout, _, _ := testkit.Run(t, "init", dir, "--upstream", upstream, "-o", "json")
	testkit.Check(t, json.Unmarshal([]byte(stdout), &result))
	return &folder{t, dir, "authorization: Bearer " + result.Keys["reader"], "authorization: Bearer " + result.Keys["writer"]}
}

func (f *folder) command(flags ...string) *exec.Cmd {
	cmd := testkit.Command(f.t, testkit.Overriding([]string{"up", f.dir, "--listen=127.0.0.1:0"}, flags...)...)
	cmd.Env = append(cmd.Env, "TMPDIR="+testkit.SocketDir(f.t), "ENVOY="+envoy.Program(f.t),
		"ENVOY_DYNAMIC_MODULES_SEARCH_PATH="+filepath.Dir(moduleLibrary))
	return cmd
}

// editFile replaces the first place that has the old text.
func editFile(t *testing.T, path, old, text string) {
	t.Helper()
	before := string(testkit.Must(os.ReadFile(path)))
	if !strings.Contains(before, old) {
		t.Fatalf("%s has no %q", path, old)
	}
	testkit.Write(t, path, strings.Replace(before, old, text, 1))
}
