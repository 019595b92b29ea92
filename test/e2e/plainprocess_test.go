//go:build e2e

package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
)

// plainProcess is a container that runs without an engine: its own arguments
// and files, with this machine's paths and loopback addresses in place of its own.
type plainProcess struct {
	args []string
	// env has "NAME=value" for each variable. Only an Envoy takes any.
	env []string
	// mounts gives the directory here for each one in the container.
	mounts map[string]string
}

// localPorts gives the loopback address that stands for each port that a container opens to its networks.
type localPorts map[string]string

var (
	absolutePath  = regexp.MustCompile(`(^|[\s=:"'])/[\w./-]+`)
	socketAddress = regexp.MustCompile(`address: ([\w.-]+), port_value: (\d+)`)
)

// printedBy runs a command that must succeed.
func printedBy(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout)
}

// localPaths replaces each path in text that lies under a mount.
func (p plainProcess) localPaths(text string) string {
	return absolutePath.ReplaceAllStringFunc(text, func(match string) string {
		start := strings.IndexByte(match, '/')
		// From the right, so that the innermost mount wins.
		for end := len(match); end > start; end = strings.LastIndexByte(match[:end], '/') {
			if dir, mounted := p.mounts[match[start:end]]; mounted {
				return match[:start] + dir + match[end:]
			}
		}
		return match
	})
}

// mountedText reads a file of the container, and replaces the paths in it.
func (p plainProcess) mountedText(t *testing.T, path string) string {
	t.Helper()
	local := p.localPaths(path)
	if local == path {
		t.Fatalf("no volume holds %s", path)
	}
	text, err := os.ReadFile(local)
	testkit.Check(t, err)
	return p.localPaths(string(text))
}

// imageOf is the container of a Dockerfile's last stage. What it takes from an earlier stage, "make" has put in bin.
func imageOf(t *testing.T, dockerfile string) plainProcess {
	t.Helper()
	root, text := testkit.Must(filepath.Abs(filepath.Dir(dockerfile))), string(testkit.Must(os.ReadFile(dockerfile)))
	p := plainProcess{mounts: map[string]string{}}
	for line := range strings.Lines(text[strings.LastIndex(text, "\nFROM "):]) {
		instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch words := strings.Fields(rest); {
		case instruction == "COPY" && words[0] == "--from=build":
			p.mounts[filepath.Dir(words[2])] = filepath.Join(root, "bin")
		case instruction == "COPY" && len(words) == 2:
			p.mounts[words[1]] = filepath.Join(root, words[0])
		case instruction == "ENV":
			p.env = append(p.env, rest)
		case instruction == "CMD":
			testkit.Check(t, json.Unmarshal([]byte(rest), &p.args))
		}
	}
	return p
}

// serve runs a container of our image, and waits until it is ready.
func (p plainProcess) serve(t *testing.T, moreArgs ...string) (*testkit.Server, localPorts) {
	t.Helper()
	if p.args[0] != "serve" {
		t.Fatalf("the container does not serve: %v", p.args)
	}
	// Strict, so that an example with so much as a warning fails.
	args, ports := []string{"--strict"}, localPorts{}
	for _, arg := range p.args[1:] {
		flag, address, _ := strings.Cut(arg, "=")
		if strings.HasSuffix(flag, "-addr") && !strings.HasPrefix(address, "unix:") {
			host, port, err := net.SplitHostPort(address)
			testkit.Check(t, err)
			local := testkit.FreeAddress()
			if host == "" || host == "0.0.0.0" {
				ports[port] = local
			}
			arg = flag + "=" + local
		} else if strings.Contains(arg, "/") && p.localPaths(arg) == arg {
			t.Fatalf("no volume holds the path of %s", arg)
		}
		args = append(args, p.localPaths(arg))
	}
	return testkit.Start(t, testkit.Overriding(args, moreArgs...)...), ports
}

// runEnvoy runs a container of Envoy's image. peers gives the loopback address for each "host:port"
// that the container could reach. Any other fails the test, so Envoy is left with no name to resolve.
func (p plainProcess) runEnvoy(t *testing.T, peers map[string]string) (*testkit.Daemon, localPorts) {
	t.Helper()
	args, ports := slices.Clone(p.args), localPorts{}
	config := &args[slices.Index(args, "-c")+1]
	bootstrap := p.mountedText(t, *config)
	if strings.Count(bootstrap, "socket_address") != len(socketAddress.FindAllString(bootstrap, -1)) {
		t.Fatalf("%s has a socket_address that is not written as %s", *config, socketAddress)
	}
	*config = testkit.File(t, "envoy.yaml", socketAddress.ReplaceAllStringFunc(bootstrap, func(match string) string {
		parts := socketAddress.FindStringSubmatch(match)
		host, port := parts[1], parts[2]
		if host == "0.0.0.0" {
			ports[port] = testkit.FreeAddress()
			return envoy.Socket(ports[port])
		}
		local, reachable := peers[host+":"+port]
		if !reachable {
			t.Fatalf("Envoy cannot reach %s:%s, only %v", host, port, peers)
		}
		return envoy.Socket(local)
	}))
	var command []string
	for _, variable := range p.env {
		command = append(command, p.localPaths(variable))
	}
	d := testkit.StartDaemon(t, "env", slices.Concat(command, []string{envoy.Program(t)}, args)...)
	d.WaitUntil("has started its workers", func() bool { return strings.Contains(d.Output.String(), "starting workers") })
	return d, ports
}

// runScript runs a container whose command is "sh SCRIPT" to its end.
func (p plainProcess) runScript(t *testing.T) {
	t.Helper()
	cmd := exec.Command(p.args[0], testkit.File(t, "script.sh", p.mountedText(t, p.args[1])))
	cmd.Dir = t.TempDir()
	printedBy(t, cmd)
}

// startWhoami stands in for an example's backend. Like traefik/whoami, it answers with the request's head,
// and ends its answer only when the request has ended.
func startWhoami(t *testing.T) string {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "%s %s %s\r\n", r.Method, r.RequestURI, r.Proto)
		_ = r.Header.Write(w) // A short answer fails the test.
		_, _ = io.Copy(io.Discard, r.Body)
	}))
	t.Cleanup(backend.Close)
	return backend.Listener.Addr().String()
}
