// Package testkit runs the real program for tests, and makes what it needs.
package testkit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/kube-extauthz/kube-extauthz/internal/cli"
)

const asProgram = "TESTKIT_AS_PROGRAM"

// Main is the TestMain of a package that uses Start or Run. They start the
// test binary again as the program, so that -race covers the server too.
func Main(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

// Command returns the program with these arguments, not yet started.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Must(os.Executable()), args...)
	cmd.Env = append(os.Environ(), asProgram+"=1")
	return cmd
}

// Run runs the program to its end, which must come within a minute.
func Run(t testing.TB, args ...string) (stdout, stderr string, exitCode int) {
	t.Helper()
	cmd := Command(t, args...)
	var out, errOut bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errOut
	Check(t, cmd.Start())
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

// Output collects what a process prints, and can be read meanwhile.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Server is a running "kube-extauthz serve".
type Server struct {
	// GRPCAddress and AdminAddress are Unix sockets, unless the arguments set others.
	GRPCAddress, AdminAddress string
	Conn                      *grpc.ClientConn
	Client                    authv3.AuthorizationClient
	Stdout, Stderr            Output

	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}
	killed bool
}

// Start runs the server until the test ends, and waits until it is ready.
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	s := Launch(t, args...)
	s.WaitForLog(`"message":"ready"`)
	return s
}

// Overriding appends arguments, and leaves out each earlier flag that they give again, with its value.
func Overriding(earlier []string, args ...string) (all []string) {
	for i := 0; i < len(earlier); i++ {
		name, _, hasValue := strings.Cut(earlier[i], "=")
		again := func(later string) bool { return later == name || strings.HasPrefix(later, name+"=") }
		if !strings.HasPrefix(name, "--") || !slices.ContainsFunc(args, again) {
			all = append(all, earlier[i])
		} else if !hasValue && i+1 < len(earlier) && !strings.HasPrefix(earlier[i+1], "-") {
			i++
		}
	}
	return append(all, args...)
}

// Launch is Start without the wait.
func Launch(t testing.TB, args ...string) *Server {
	t.Helper()
	dir := SocketDir(t)
	s := &Server{t: t, exited: make(chan struct{})}
	s.GRPCAddress, s.AdminAddress = "unix:"+filepath.Join(dir, "grpc"), "unix:"+filepath.Join(dir, "admin")
	s.cmd = Command(t, Overriding([]string{"serve", "--grpc-addr=" + s.GRPCAddress, "--admin-addr=" + s.AdminAddress}, args...)...)
	s.cmd.Stdout, s.cmd.Stderr = &s.Stdout, &s.Stderr
	Check(t, s.cmd.Start())
	go func() {
		defer close(s.exited)
		_ = s.cmd.Wait()
	}()
	s.Conn = Must(grpc.NewClient(s.GRPCAddress, grpc.WithTransportCredentials(insecure.NewCredentials())))
	s.Client = authv3.NewAuthorizationClient(s.Conn)
	t.Cleanup(func() {
		_ = s.Conn.Close()
		if code := s.Stop(); code != 0 && !s.killed {
			t.Errorf("the server exited with %d", code)
		}
		if t.Failed() {
			t.Logf("the server's log:\n%s", tail(s.Stderr.String(), 8000))
		}
	})
	return s
}

func tail(text string, bytes int) string { return text[max(0, len(text)-bytes):] }

// Pid is the server's process id.
func (s *Server) Pid() int { return s.cmd.Process.Pid }

// Signal sends the server a signal, if it still runs.
func (s *Server) Signal(signal os.Signal) { _ = s.cmd.Process.Signal(signal) }

// Stop sends SIGTERM, and returns the exit code.
func (s *Server) Stop() int {
	s.Signal(syscall.SIGTERM)
	return s.Wait()
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	s.killed = true
	s.Signal(os.Kill)
	<-s.exited
}

// Wait returns the exit code, and kills a server that takes too long.
func (s *Server) Wait() int {
	defer time.AfterFunc(Patience, func() { s.Signal(os.Kill) }).Stop()
	<-s.exited
	return s.cmd.ProcessState.ExitCode()
}

// WaitForLog waits until the operational log holds text.
func (s *Server) WaitForLog(text string) {
	s.t.Helper()
	Eventually(s.t, "the log holds "+text, func() bool {
		select {
		case <-s.exited:
			if !strings.Contains(s.Stderr.String(), text) {
				s.t.Fatalf("the server exited before it logged %s", text)
			}
		default:
		}
		return strings.Contains(s.Stderr.String(), text)
	})
}

// Address returns where the listener of a flag such as "--review-addr" is,
// which is how a test learns the port behind "127.0.0.1:0".
func (s *Server) Address(flag string) string {
	s.t.Helper()
	for line := range strings.Lines(s.Stderr.String()) {
		var entry struct{ Flag, Address string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Flag == flag && entry.Address != "" {
			return entry.Address
		}
	}
	s.t.Fatalf("nothing listens for %s", flag)
	return ""
}
