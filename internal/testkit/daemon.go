package testkit

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Daemon is another project's server, which runs until it is ended or the test is.
type Daemon struct {
	// Output is all that it has printed.
	Output Output

	t      testing.TB
	name   string
	cmd    *exec.Cmd
	exited chan struct{}
}

// Program finds a program on PATH. A missing one fails the test.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%s is not on PATH; \"make e2e\" installs it", name)
	}
	return path
}

// StartDaemon runs a program in a new directory, with none of the developer's settings.
func StartDaemon(t testing.TB, program string, args ...string) *Daemon {
	t.Helper()
	d := newDaemon(t, program, args)
	d.start()
	return d
}

// StartHost is StartDaemon for a program with our server inside it, and more variables. The Server has
// no gRPC client, and to stop it is to stop the program, which must then exit with 0.
func StartHost(t testing.TB, env []string, program string, args ...string) (*Daemon, *Server) {
	t.Helper()
	d := newDaemon(t, program, args)
	s := &Server{t: t, cmd: d.cmd, exited: d.exited}
	d.cmd.Stdout, d.cmd.Stderr, d.cmd.Env = &s.Stdout, io.MultiWriter(&d.Output, &s.Stderr), append(d.cmd.Env, env...)
	d.start()
	t.Cleanup(func() {
		if code := s.Stop(); code != 0 && !s.killed {
			t.Errorf("%s exited with %d", d.name, code)
		}
	})
	return d, s
}

func newDaemon(t testing.TB, program string, args []string) *Daemon {
	t.Helper()
	d := &Daemon{t: t, name: filepath.Base(program), cmd: exec.Command(Program(t, program), args...), exited: make(chan struct{})}
	d.cmd.Dir, d.cmd.Stdout, d.cmd.Stderr = t.TempDir(), &d.Output, &d.Output
	d.cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + d.cmd.Dir}
	return d
}

func (d *Daemon) start() {
	t := d.t
	t.Helper()
	Check(t, d.cmd.Start())
	go func() {
		defer close(d.exited)
		_ = d.cmd.Wait()
	}()
	t.Cleanup(func() {
		d.Stop()
		if t.Failed() {
			t.Logf("the end of %s's log:\n%s", d.name, tail(d.Output.String(), 3000))
		}
	})
}

// Stop gives the program two seconds to end its own children, as nginx must.
func (d *Daemon) Stop() {
	defer time.AfterFunc(2*time.Second, d.Kill).Stop()
	_ = d.cmd.Process.Signal(syscall.SIGTERM)
	<-d.exited
}

// Kill ends the program without warning.
func (d *Daemon) Kill() {
	_ = d.cmd.Process.Kill()
	<-d.exited
}

// Exited does not wait.
func (d *Daemon) Exited() bool {
	select {
	case <-d.exited:
		return true
	default:
		return false
	}
}

// WaitUntil is Eventually, but gives up at once if the program exits.
func (d *Daemon) WaitUntil(what string, holds func() bool) {
	d.t.Helper()
	Eventually(d.t, d.name+" "+what, func() bool {
		if d.Exited() {
			d.t.Fatalf("%s has exited", d.name)
		}
		return holds()
	})
}

var givenAddresses sync.Map

// FreeAddress finds a loopback port for a program that cannot pick its own. No two calls return the same.
func FreeAddress() string {
	for {
		listener := Must(net.Listen("tcp", "127.0.0.1:0"))
		_ = listener.Close() // It only finds a port.
		if _, given := givenAddresses.LoadOrStore(listener.Addr().String(), true); !given {
			return listener.Addr().String()
		}
	}
}
