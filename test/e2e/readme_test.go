//go:build e2e

package e2e_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
)

// readmeBlock returns the README's block of commands that has this text.
func readmeBlock(t *testing.T, text string) string {
	t.Helper()
	for _, block := range regexp.MustCompile("(?s)```bash\n(.*?)\n```").FindAllStringSubmatch(string(testkit.Must(os.ReadFile("../../README.md"))), -1) {
		if strings.Contains(block[1], text) {
			return block[1]
		}
	}
	t.Fatalf("the README has no commands with %q", text)
	return ""
}

// terminal runs commands in one directory. Its setup stands for those that were typed before.
type terminal struct {
	t          *testing.T
	dir, setup string
	env        []string
}

func (s terminal) command(script string) *exec.Cmd {
	cmd := exec.Command("bash", "-ec", s.setup+"\n"+script)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	return cmd
}

func (s terminal) run(script string) string {
	s.t.Helper()
	printed, err := s.command(script).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, printed)
	}
	return string(printed)
}

// It is not parallel, since the builds would starve the tests that watch the clock.
func TestEnvoyRunsTheREADMEFromAnInstalledProgram(t *testing.T) {
	work, bin, unpacked := t.TempDir(), t.TempDir(), t.TempDir()
	// Without cgo, the program shares the build cache with "make build".
	builder := terminal{t: t, dir: work, env: []string{
		"CGO_ENABLED=0", "GOPROXY=off", "GOBIN=" + bin, "URL=file://" + work + "/origin", "TREE=" + testkit.Must(filepath.Abs("../..")),
		"GIT_CONFIG_GLOBAL=" + os.DevNull,
	}}
	// A repository of the files as they are now, committed or not.
	builder.run(`git init -q --bare origin
		export GIT_DIR="$PWD/origin" GIT_WORK_TREE="$TREE"
		git add --all "$TREE"
		git -c user.name=test -c user.email=test@example.com commit -qm test`)
	builder.run(readmeBlock(t, "git clone"))
	builder.run("make -C kube-extauthz snapshot && mv kube-extauthz/dist/*.tar.gz '" + unpacked + "' && rm -rf kube-extauthz origin")

	t.Run("git", func(t *testing.T) {
		followTheREADME(terminal{t: t, dir: t.TempDir(), env: []string{"PATH=" + bin + ":" + os.Getenv("PATH")}}, false)
	})
	t.Run("archive", func(t *testing.T) {
		unpack, path, _ := strings.Cut(readmeBlock(t, "tar -x"), "\n")
		user := terminal{t: t, dir: unpacked}
		user.run(unpack)
		user.setup = path
		followTheREADME(user, runtime.GOOS == "linux" && envoy.TakesModule(t))
	})
}

var (
	exportLine = regexp.MustCompile(`(?m)^ *export .*$`)
	curlLine   = regexp.MustCompile(`(?m)^ *(curl .*?) +# (\d+|reaches)`)
)

func followTheREADME(user terminal, hasModule bool) {
	t := user.t
	backend, _ := startEcho(t)
	listen := testkit.FreeAddress()
	user.env = append(user.env, "KUBE_EXTAUTHZ_LISTEN="+listen, "ENVOY="+envoy.Program(t), "ENVOY_DYNAMIC_MODULES_SEARCH_PATH=", "NO_PROXY=*", "no_proxy=*")
	freePorts := strings.NewReplacer("127.0.0.1:3000", backend, "127.0.0.1:8000", listen)

	initLine, upLine, _ := strings.Cut(freePorts.Replace(readmeBlock(t, "--upstream")), "\n")
	printed := user.run(initLine)
	u := startUp(t, user.command("exec "+upLine))
	if inside := strings.Contains(u.output.String(), "as a module"); inside != hasModule {
		t.Errorf("it runs the module: %t", inside)
	}

	user.setup += "\n" + strings.Join(exportLine.FindAllString(printed, -1), "\n")
	for _, text := range []string{freePorts.Replace(readmeBlock(t, "curl")), u.output.String()} {
		lines := curlLine.FindAllStringSubmatch(text, -1)
		if len(lines) != 3 {
			t.Fatalf("want three curl lines in:\n%s", text)
		}
		for _, line := range lines {
			if answer := user.run(line[1]); !strings.Contains(answer, "HTTP/1.1 "+strings.Replace(line[2], "reaches", "200", 1)) {
				t.Errorf("%s:\n%s", line[0], answer)
			}
		}
	}

	user.run("kube-extauthz test authz && kube-extauthz lint --strict authz")
	third := "authorization: Bearer " + strings.TrimSpace(user.run("kube-extauthz keys create ci --output-dir authz/keys 2>/dev/null"))
	u.awaitStatus(http.StatusForbidden, "GET /api/todos/1", third)
	editFile(t, filepath.Join(user.dir, "authz/policy/rbac.yaml"), "- {kind: User, name: reader}", "- {kind: User, name: reader}\n- {kind: User, name: ci}")
	u.awaitStatus(http.StatusOK, "GET /api/todos/1", third)

	if code := u.stop(os.Interrupt); code != 0 || u.isListening() {
		t.Errorf("up exited with %d, or left Envoy running", code)
	}
}
