// Package up runs an Envoy before the service of a starter.Folder, with the module inside it or the server beside it.
package up

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/bootstrap"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/starter"
)

// Options are the flags of "up".
type Options struct {
	Folder   starter.Folder
	Listen   string
	NoModule bool
	// ServeFlags are all that the server or the module gets, those from the environment too.
	ServeFlags []string
	// Load reads the files that those flags name.
	Load func() (*access.Table, error)
}

type supervisor struct {
	Options
	out      *output
	program  envoyProgram
	listen   bootstrap.Address
	upstream starter.Upstream
	// private is a directory that only our user can enter.
	private string
	// moduleDir is empty if there is a server.
	moduleDir string
	// bootstrap is what Envoy runs.
	bootstrap     string
	envoy, server *child
}

// Run returns nil once ctx has ended, and the programs that it started have too.
func Run(ctx context.Context, o Options, out io.Writer) error {
	s := &supervisor{Options: o, out: newOutput(out)}
	policy, err := s.prepare(ctx)
	if err == nil {
		err = s.run(ctx, policy)
	}
	// A terminal's Ctrl-C reaches the children too.
	if ctx.Err() != nil {
		return nil //nolint:nilerr // It was asked to stop.
	}
	return err
}

// prepare finds all that is wrong before anything starts.
func (s *supervisor) prepare(ctx context.Context) (policy *access.Table, err error) {
	if s.upstream, err = s.Folder.Upstream(); err != nil {
		return nil, err
	}
	if policy, err = s.Load(); err != nil {
		return nil, fmt.Errorf("%w\nNothing was started, since the policy does not load", err)
	}
	if s.listen, err = freeAddress(ctx, s.Listen); err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	s.program, err = findEnvoy(ctx)
	return policy, err
}

// freeAddress chooses a port if the text has 0.
func freeAddress(ctx context.Context, text string) (bootstrap.Address, error) {
	address, err := bootstrap.ParseListen(text)
	if err != nil {
		return address, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil {
		return address, fmt.Errorf("%w\nStop what is there, or choose another address, as with --listen 127.0.0.1:8001", err)
	}
	bound, err := bootstrap.ParseListen(listener.Addr().String())
	address.Port = bound.Port
	return address, errors.Join(err, listener.Close())
}

func (s *supervisor) run(ctx context.Context, policy *access.Table) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if dir := findModule(self); dir != "" && !s.NoModule {
		if s.program.takesModule() {
			s.moduleDir = dir
		} else {
			s.out.printf("The module needs Envoy 1.40, so the server runs in its place.")
		}
	}
	if s.private, err = os.MkdirTemp("", "up-"); err != nil {
		return err
	}
	defer func() {
		s.envoy.stop()
		s.server.stop()
		err = errors.Join(err, os.RemoveAll(s.private))
	}()
	if s.moduleDir == "" && len(s.socket()) > bootstrap.MaxSocketBytes {
		return fmt.Errorf("%s is too long a path for a socket: set TMPDIR to a shorter one, such as /tmp", s.socket())
	}
	if s.bootstrap, err = s.generate(s.upstream, policy); err != nil {
		return err
	}
	if s.moduleDir == "" {
		if err := s.startServer(ctx, self); err != nil {
			return err
		}
	}
	if err := s.startEnvoy(ctx); err != nil {
		return err
	}
	s.greet(ctx, policy)
	return s.follow(ctx)
}

func (s *supervisor) socket() string { return filepath.Join(s.private, "grpc") }

func (s *supervisor) generate(upstream starter.Upstream, policy *access.Table) (string, error) {
	o := bootstrap.Options{
		Shape: bootstrap.Module, Listen: s.listen.String(), OwnsPort: true, Routes: policy.Routes,
		Upstream: upstream.Address.String(), HTTP2: upstream.HTTP2, MethodInBody: upstream.MethodInBody,
	}
	if s.moduleDir == "" {
		o.Shape, o.Server = bootstrap.Sidecar, "unix:"+s.socket()
	} else {
		o.ModuleFlags = s.ServeFlags
	}
	return bootstrap.Generate(o)
}

// start leaves out our own variables: those that apply are among the ServeFlags.
func (s *supervisor) start(program string, args ...string) (*child, error) {
	cmd := exec.Command(program, args...) //nolint:noctx // It is stopped in its turn.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, settings.EnvironmentPrefix) })
	if s.moduleDir != "" {
		cmd.Env = append(cmd.Env, searchPath+"="+s.moduleDir)
	}
	return startChild(cmd, s.out.decision, s.out.operational)
}

func (s *supervisor) startServer(ctx context.Context, self string) (err error) {
	// Only our own Envoy can reach the socket, and it never sends a part of a body.
	args := []string{"serve", "--grpc-addr=unix:" + s.socket(), "--whole-bodies"}
	if s.server, err = s.start(self, append(args, s.ServeFlags...)...); err != nil {
		return err
	}
	return await(ctx, s, s.out.ready)
}

func (s *supervisor) startEnvoy(ctx context.Context) (err error) {
	path := filepath.Join(s.private, "envoy.yaml")
	if err := os.WriteFile(path, []byte(s.bootstrap), 0o600); err != nil {
		return err
	}
	// With hot restart, two Envoys on one machine would take each other for their successor.
	s.envoy, err = s.start(s.program.path, "--config-path", path, "--disable-hot-restart", "--log-level", "error", "--log-format", "Envoy: %v")
	if err == nil && s.moduleDir != "" {
		err = await(ctx, s, s.out.ready)
	}
	for err == nil && !answers(ctx, s.reachedAt()) {
		err = await(ctx, s, time.After(20*time.Millisecond))
	}
	return err
}

// reachedAt is where a client on this machine finds Envoy.
func (s *supervisor) reachedAt() bootstrap.Address {
	switch address := s.listen; address.Host {
	case "0.0.0.0":
		return bootstrap.Address{Host: "127.0.0.1", Port: address.Port}
	case "::":
		return bootstrap.Address{Host: "::1", Port: address.Port}
	default:
		return address
	}
}

// answers tries the addresses that Envoy does.
func answers(ctx context.Context, address bootstrap.Address) bool {
	if address.IsLocalhost() {
		return answers(ctx, bootstrap.Address{Host: "127.0.0.1", Port: address.Port}) || answers(ctx, bootstrap.Address{Host: "::1", Port: address.Port})
	}
	conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", address.String())
	return err == nil && conn.Close() == nil
}

// await returns an error if ctx or a child ends before the event.
func await[T any](ctx context.Context, s *supervisor, event <-chan T) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-s.server.ended():
		return fmt.Errorf("the server has ended (%s), so nothing is served any more", s.server.cmd.ProcessState)
	case <-s.envoy.ended():
		err := fmt.Errorf("the Envoy at %s has ended (%s), so nothing is served any more", s.program.path, s.envoy.cmd.ProcessState)
		if s.moduleDir != "" {
			err = fmt.Errorf("%w\nIf %s is the cause, run with --no-module", err, filepath.Join(s.moduleDir, moduleFile))
		}
		return err
	}
}
