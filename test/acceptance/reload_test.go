package acceptance_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const pods = "/api/v1/pods"

func waitForStatus(t *testing.T, server *testkit.Server, want int, headers ...string) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(headers, " gets ", want), func() bool { return server.Status("GET", pods, headers...) == want })
}

// throughout checks one request over and over, until the returned function is called.
func throughout(t *testing.T, server *testkit.Server, want int, target, user string) (stop func()) {
	var done atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for ; !done.Load(); time.Sleep(2 * time.Millisecond) {
			if status := server.Status("GET", target, testkit.As(user)...); status != want {
				t.Errorf("%s got %d for %s during the changes, want %d", user, status, target, want)
				return
			}
		}
	})
	return func() {
		done.Store(true)
		running.Wait()
	}
}

// mountVersion updates a directory as the kubelet updates a ConfigMap volume.
// The role's name changes each time, so "steady" is refused by any mix of two versions.
func mountVersion(t *testing.T, dir string, n int) {
	version, role := fmt.Sprint("..v", n), fmt.Sprint("role", n)
	testkit.Write(t, filepath.Join(dir, version, "roles.yaml"), testkit.ClusterRole(role, `{apiGroups: [""], resources: [pods], verbs: [list]}`))
	testkit.Write(t, filepath.Join(dir, version, "rbac.yaml"), testkit.Bind("steady", role, "")+testkit.Bind(fmt.Sprint("user", n), role, ""))
	testkit.Check(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
	testkit.Check(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	testkit.Check(t, os.RemoveAll(filepath.Join(dir, fmt.Sprint("..v", n-1))))
	for _, name := range []string{"roles.yaml", "rbac.yaml"} {
		if n == 0 {
			testkit.Check(t, os.Symlink("..data/"+name, filepath.Join(dir, name)))
		}
	}
}

// The kubelet updates a ConfigMap volume by swapping a symbolic link.
func TestConfigMapSwaps(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	mountVersion(t, dir, 0)
	servers := []*testkit.Server{
		testkit.Start(t, testkit.TrustHeaders("--policy", dir)...),
		testkit.Start(t, testkit.TrustHeaders("--policy", filepath.Join(dir, "roles.yaml"), "--policy", filepath.Join(dir, "rbac.yaml"))...),
	}
	for _, server := range servers {
		defer throughout(t, server, http.StatusOK, pods, "steady")()
	}
	for n := 1; n <= 20; n++ {
		mountVersion(t, dir, n)
		for _, server := range servers {
			waitForStatus(t, server, http.StatusOK, testkit.As(fmt.Sprint("user", n))...)
			if status := server.Status("GET", pods, testkit.As(fmt.Sprint("user", n-1))...); status != http.StatusForbidden {
				t.Errorf("version %d still grants after the swap: %d", n-1, status)
			}
		}
	}
	for _, server := range servers {
		if strings.Contains(server.Stderr.String(), "reload failed") {
			t.Error("a swap was taken for a broken policy")
		}
	}
}

// A walk of a mounted ConfigMap meets each file more than once, and editors leave old copies.
func TestHiddenFilesAndBackupsGrantNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	mountVersion(t, dir, 0)
	for _, name := range []string{".rbac.yaml.swp", "rbac.yaml~", "rbac.yaml.bak", ".old.yaml", "#rbac.yaml#", ".git/rbac.yaml"} {
		testkit.Write(t, filepath.Join(dir, name), testkit.Bind("former", "cluster-admin", ""))
	}
	testkit.Check(t, os.Symlink(".", filepath.Join(dir, "loop")))
	server := testkit.Start(t, testkit.TrustHeaders("--policy", dir, "--policy", filepath.Join(dir, "rbac.yaml"), "--strict")...)
	server.WaitForLog(`"objects":3`)
	if server.Status("GET", pods, testkit.As("former")...) != http.StatusForbidden || server.Status("GET", pods, testkit.As("user0")...) != http.StatusOK {
		t.Error("the wrong files were loaded")
	}
}

// A watch on the file itself would go deaf after the first such save.
func TestEditorsThatSaveByRenaming(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--poll-only=false", "--poll-only=true"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			steady := testkit.Bind("steady", "view", "")
			file := testkit.File(t, "rbac.yaml", steady)
			server := testkit.Start(t, testkit.TrustHeaders("--policy", filepath.Dir(file), mode)...)
			defer throughout(t, server, http.StatusOK, pods, "steady")()
			for n := range 10 {
				user := fmt.Sprint("user", n)
				if content := steady + testkit.Bind(user, "view", ""); n < 5 {
					testkit.Check(t, os.Rename(file, file+"~"))
					testkit.Check(t, os.WriteFile(file, []byte(content), 0o644))
				} else {
					testkit.Write(t, file, content)
				}
				waitForStatus(t, server, http.StatusOK, testkit.As(user)...)
			}
		})
	}
}

func TestEveryInputReloadsAndABadOneChangesNothing(t *testing.T) {
	t.Parallel()
	abac, tokens := testkit.File(t, "abac.jsonl", "# empty\n"), testkit.File(t, "tokens.csv", "")
	server := testkit.Start(t, "--authorization-mode=ABAC", "--authorization-policy-file", abac, "--token-auth-file", tokens)
	const tom = "authorization: Bearer t"
	appendTo := func(file, line string) {
		writer := testkit.Must(os.OpenFile(file, os.O_APPEND|os.O_WRONLY, 0))
		testkit.Must(writer.WriteString(line + "\n"))
		testkit.Check(t, writer.Close())
	}
	appendTo(tokens, "t,tom,1")
	waitForStatus(t, server, http.StatusForbidden, tom)
	appendTo(abac, `{"user": "tom"}`)
	waitForStatus(t, server, http.StatusOK, tom)
	good := server.Logged(server.Send(testkit.Request("GET", pods, tom)))

	appendTo(abac, `{"user": `)
	server.WaitForLog(abac + ":3:")
	testkit.Check(t, os.Remove(tokens))
	server.WaitForLog(tokens + ": no such file")
	if kept := server.Logged(server.Send(testkit.Request("GET", pods, tom))); !kept.Allowed || kept.Revision != good.Revision || kept.Source.Line != 2 {
		t.Errorf("after two bad changes: %+v", kept)
	}

	testkit.Write(t, abac, "")
	testkit.Write(t, tokens, "t,tom,1")
	waitForStatus(t, server, http.StatusForbidden, tom)
}

func TestDirectoriesComeAndGo(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "policy")
	testkit.Check(t, os.Mkdir(dir, 0o755))
	server := testkit.Start(t, testkit.TrustHeaders("--policy", dir)...)
	server.WaitForLog("no .yaml, .yml or .json file in this directory")
	for _, user := range []string{"first", "second"} {
		testkit.Write(t, filepath.Join(dir, "teams", "a", "rbac.yml"), testkit.Bind(user, "view", ""))
		waitForStatus(t, server, http.StatusOK, testkit.As(user)...)
	}
	testkit.Check(t, os.RemoveAll(filepath.Join(dir, "teams")))
	waitForStatus(t, server, http.StatusForbidden, testkit.As("second")...)

	testkit.Check(t, os.Remove(dir))
	server.WaitForLog("reload failed")
	testkit.Write(t, filepath.Join(dir, "rbac.yaml"), testkit.Bind("third", "view", ""))
	waitForStatus(t, server, http.StatusOK, testkit.As("third")...)
}

func TestABrokenLinkToADirectoryIsNotAnEmptyOne(t *testing.T) {
	t.Parallel()
	dir, shared := t.TempDir(), filepath.Dir(testkit.File(t, "rbac.yaml", testkit.Bind("u", "view", "")))
	testkit.Check(t, os.Symlink(shared, filepath.Join(dir, "shared")))
	server := testkit.Start(t, testkit.TrustHeaders("--policy", dir)...)
	testkit.Check(t, os.Rename(shared, shared+"-moved"))
	server.WaitForLog("reload failed")
	expect(t, server, "200 u GET "+pods)
}

func TestSIGHUPReloads(t *testing.T) {
	t.Parallel()
	server := testkit.Start(t)
	server.Signal(syscall.SIGHUP)
	testkit.Eventually(t, "a second load is logged", func() bool { return strings.Count(server.Stderr.String(), "policy loaded") == 2 })
}
