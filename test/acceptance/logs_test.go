package acceptance_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestTheLogsFollowRotation(t *testing.T) {
	t.Parallel()
	t.Run("decision", func(t *testing.T) { followsRotation(t, "--decision-log", "decision") })
	t.Run("audit", func(t *testing.T) { followsRotation(t, "--audit-log-path", "audit") })
}

func followsRotation(t *testing.T, flag, name string) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "logs")
	file := testkit.Write(t, filepath.Join(dir, "decisions"), "")
	server := testkit.Start(t, flag, file)
	expectOnlyNextLine := func(after string) {
		t.Helper()
		id := server.Send(testkit.Request("GET", "/")).ID
		testkit.Eventually(t, "the file holds just the line that came after "+after, func() bool {
			text, _ := os.ReadFile(file)
			return bytes.HasPrefix(text, []byte("{")) && bytes.Contains(text, []byte(id)) && bytes.Count(text, []byte("\n")) == 1
		})
	}
	expectOnlyNextLine("the start")
	testkit.Check(t, os.Rename(file, file+".1"))
	expectOnlyNextLine("a rename")
	testkit.Check(t, os.Rename(file, file+".2"))
	testkit.Write(t, file, "")
	server.Signal(syscall.SIGHUP)
	expectOnlyNextLine("logrotate's create, with SIGHUP")
	testkit.Check(t, os.Truncate(file, 0))
	expectOnlyNextLine("copytruncate")

	testkit.Check(t, os.RemoveAll(dir))
	expect(t, server, "403 - GET /")
	server.WaitForMetric(`log_lines_dropped_total log="`+name+`"`, 2)
	testkit.Check(t, os.Mkdir(dir, 0o755))
	expectOnlyNextLine("the directory's return")
}

func TestBothLogsTellTheToolsTheSameAndHoldNoCredential(t *testing.T) {
	t.Parallel()
	const shop, token = repository + "/examples/shop/", "demo-north-clerk-token"
	decisions, audit := filepath.Join(t.TempDir(), "log"), filepath.Join(t.TempDir(), "log")
	policy := []string{"--policy", shop + "policy", "--routes", shop + "routes.yaml"}
	server := testkit.Start(t, append(policy, "--token-auth-file", shop+"tokens.csv", "--decision-log", decisions, "--audit-log-path", audit)...)
	for _, target := range []string{"/v1/tenants/north/orders/7", "/v1/tenants/south/orders", "/nowhere"} {
		server.Status("GET", target+"?access_token="+token, "authorization: Bearer "+token, "user-agent: till/2")
	}
	server.Status("GET", "/v1/tenants/north/orders", "authorization: Bearer "+token+"-expired", "user-agent: till/2")
	server.Stop()
	for _, log := range []string{decisions, audit} {
		if text := read(t, log); strings.Contains(text, token) || strings.Count(text, `"userAgent":"till/2"`) != 4 {
			t.Errorf("got:\n%s", text)
		}
	}
	for _, args := range [][]string{{"suggest"}, append([]string{"unused"}, policy...), {"replay", "--policy", shop + "policy/roles.yaml", "--routes", shop + "routes.yaml"}} {
		want, _, wantCode := testkit.Run(t, append(args, decisions)...)
		if got, stderr, code := testkit.Run(t, append(args, audit)...); got != want || code != wantCode || want == "" {
			t.Errorf("%s exited with %d: %s%s\nwant %d: %s", args[0], code, got, stderr, wantCode, want)
		}
	}
}

func TestStalledStdoutAndStderrHoldUpNothing(t *testing.T) {
	t.Parallel()
	unread, stalled, err := os.Pipe()
	testkit.Check(t, err)
	dir := testkit.SocketDir(t)
	grpcAddress, adminAddress := "unix:"+filepath.Join(dir, "grpc"), "unix:"+filepath.Join(dir, "admin")
	// Each draws a warning, and together they overfill the pipe at the first load.
	var noise strings.Builder
	for i := range 100 {
		noise.WriteString(testkit.Bind(fmt.Sprint(i), strings.Repeat("absent", 400), ""))
	}
	policy := testkit.File(t, "policy.yaml", noise.String())
	cmd := testkit.Command(t, "serve", "--grpc-addr", grpcAddress, "--admin-addr", adminAddress, "--policy", policy)
	cmd.Stdout, cmd.Stderr = stalled, stalled
	testkit.Check(t, cmd.Start())
	t.Cleanup(func() {
		_, _, _ = cmd.Process.Kill(), cmd.Wait(), os.RemoveAll(dir)
		_, _ = unread.Close(), stalled.Close()
	})
	comesToExit := func(want int) {
		t.Helper()
		testkit.Eventually(t, fmt.Sprint("check exits with ", want), func() bool {
			_, _, exit := testkit.Run(t, "check", "GET", pods, "--addr", grpcAddress)
			return exit == want
		})
	}
	for range 2 {
		comesToExit(1)
		testkit.Write(t, policy, noise.String()+testkit.Bind("system:anonymous", "view", ""))
		comesToExit(0)
		testkit.Write(t, policy, noise.String())
	}
}
