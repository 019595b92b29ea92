package up

import (
	"bufio"
	"io"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// stopTimeout is how long a child has to end before it is killed.
const stopTimeout = 5 * time.Second

// child is a program that must not outlive us.
type child struct {
	cmd *exec.Cmd
	// exited is closed once it has ended, and all its output has been handled.
	exited chan struct{}
}

func startChild(cmd *exec.Cmd, stdout, stderr func(line string)) (*child, error) {
	c := &child{cmd: cmd, exited: make(chan struct{})}
	var reading sync.WaitGroup
	out, errOut := lines(&reading, stdout), lines(&reading, stderr)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = out, errOut, diesWithUs(), time.Second
	started := make(chan error)
	go func() {
		defer close(c.exited)
		// Linux ties the child to the thread that started it.
		runtime.LockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // ProcessState tells how it ended.
		}
		_, _ = out.Close(), errOut.Close()
		reading.Wait()
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return c, nil
}

func lines(reading *sync.WaitGroup, handle func(string)) *io.PipeWriter {
	from, to := io.Pipe()
	reading.Go(func() {
		buffered := bufio.NewReader(from)
		for {
			line, err := buffered.ReadString('\n')
			handle(line)
			if err != nil {
				return
			}
		}
	})
	return to
}

// ended never fires for a nil child.
func (c *child) ended() <-chan struct{} {
	if c == nil {
		return nil
	}
	return c.exited
}

// stop takes a nil child too. Signals fail only for one that has ended.
func (c *child) stop() {
	if c == nil {
		return
	}
	defer time.AfterFunc(stopTimeout, func() { _ = c.cmd.Process.Kill() }).Stop()
	_ = c.cmd.Process.Signal(syscall.SIGTERM)
	<-c.exited
}
