package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	pollInterval = 50 * time.Millisecond
	startLimit   = 20 * time.Second
	stopLimit    = 15 * time.Second
)

// process is a program that runs beside the tour.
type process struct {
	name    string
	cmd     *exec.Cmd
	logFile string

	exited  chan struct{}
	exitErr error // may be read once exited is closed
}

// startProcess returns once the program is ready. The caller must finish it.
func startProcess(ctx context.Context, name string, cmd *exec.Cmd, logFile string, ready func(context.Context) bool) (*process, error) {
	p := &process{name: name, cmd: cmd, logFile: logFile, exited: make(chan struct{})}
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close() //nolint:errcheck // Only the program writes, to a copy of its own.
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	go func() {
		p.exitErr = cmd.Wait()
		close(p.exited)
	}()
	if err := p.await(ctx, ready); err != nil {
		return nil, p.finish(ctx, err)
	}
	return p, nil
}

func (p *process) await(ctx context.Context, ready func(context.Context) bool) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for !ready(ctx) {
		select {
		case <-p.exited:
			return fmt.Errorf("%s exited before it was ready", p.name)
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", p.name, ctx.Err())
		case <-time.After(pollInterval):
		}
	}
	return nil
}

// finish returns once the process is gone. If it did not leave cleanly, or the
// work with it ended in err, the error has its log.
func (p *process) finish(ctx context.Context, err error) error {
	// These fail if the process has already exited, which exitErr reports.
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	kill := time.AfterFunc(stopLimit, func() { _ = p.cmd.Process.Kill() })
	defer kill.Stop()
	<-p.exited

	if errors.Is(ctx.Err(), context.Canceled) {
		// Ctrl-C reaches the program too, and our signal after it may cut its exit short.
		return err
	}
	if p.exitErr != nil {
		err = errors.Join(err, fmt.Errorf("%s: %w", p.name, p.exitErr))
	}
	if err == nil {
		return nil
	}
	log, readErr := os.ReadFile(p.logFile)
	return errors.Join(fmt.Errorf("%w\nThe log of %s:\n%s", err, p.name, log), readErr)
}
