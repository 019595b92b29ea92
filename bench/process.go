package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
)

// process is a server that listens on loopback or a Unix socket.
type process struct {
	*exec.Cmd
	address, decisionLog string
	// startup is the time from its start until it took connections.
	startup time.Duration
}

func output(program string, args ...string) ([]byte, error) {
	cmd := exec.Command(program, args...)
	cmd.Stderr = os.Stderr
	return cmd.Output()
}

func freeAddress() (string, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// start runs a server, and waits until it listens on "host:port" or "unix:PATH".
func start(address string, cmd *exec.Cmd) (*process, error) {
	p, began := &process{Cmd: cmd, address: address}, time.Now()
	if err := p.Start(); err != nil {
		return nil, err
	}
	for ; p.startup < 2*time.Minute; time.Sleep(5 * time.Millisecond) {
		conn, err := serving.Dial(context.Background(), address)
		if p.startup = time.Since(began); err == nil {
			return p, conn.Close()
		}
	}
	p.stop()
	return nil, fmt.Errorf("%s did not start listening", p)
}

// stop does nothing to a process that was never started.
func (p *process) stop() {
	if p != nil {
		_ = p.Process.Kill()
		_ = p.Wait()
	}
	if p != nil && p.decisionLog != "" {
		// Writing it back to the disk would disturb what is measured next.
		_ = os.Remove(p.decisionLog)
	}
}

// cpuTime is that of all threads, to the nanosecond: /proc counts in hundredths of a second.
func (p *process) cpuTime() (time.Duration, error) {
	if p == nil {
		return 0, nil
	}
	// This is how Linux numbers the clock that clock_getcpuclockid returns.
	var used unix.Timespec
	err := unix.ClockGettime(int32(^p.Process.Pid<<3|2), &used)
	return time.Duration(used.Nano()), err
}

// cpuTimeAtRest waits for what a server leaves for later, such as its log or its garbage.
func (p *process) cpuTimeAtRest() (time.Duration, error) {
	const pause = 30 * time.Millisecond
	for {
		before, err1 := p.cpuTime()
		time.Sleep(pause)
		after, err2 := p.cpuTime()
		if err := errors.Join(err1, err2); err != nil || after-before < pause/10 {
			return after, err
		}
	}
}

// onLoopback gives a server a free port.
func onLoopback(start func(address string) (*process, error)) (*process, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	return start(address)
}

func (b *bench) startOurs(bindings int) (*process, error) {
	return onLoopback(func(address string) (*process, error) { return b.startOursAt("--grpc-addr", address, bindings) })
}

func trustHeaders() []string {
	return []string{"--requestheader-username-headers=x-remote-user", "--requestheader-group-headers=x-remote-group", "--requestheader-allowed-names=*"}
}

func (b *bench) startOursAt(listenerFlag, address string, bindings int, env ...string) (*process, error) {
	return b.startOursWith(trustHeaders(), listenerFlag, address, bindings, env...)
}

// startOursWith has default flags, but for those of identity and the decision log in a file.
func (b *bench) startOursWith(identity []string, listenerFlag, address string, bindings int, env ...string) (*process, error) {
	log, err := os.CreateTemp(b.dir, "decisions")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(b.server,
		"serve", "--admin-addr=127.0.0.1:0", listenerFlag, address, "--policy", b.path(bindings, "policy"), "--decision-log", log.Name())
	cmd.Args = append(cmd.Args, identity...)
	if listenerFlag != "--grpc-addr" {
		cmd.Args = append(cmd.Args, "--grpc-addr=")
	}
	cmd.Env = append(os.Environ(), env...)
	p, err := start(address, cmd)
	if err != nil {
		return nil, err
	}
	p.decisionLog = log.Name()
	return p, log.Close()
}

func (b *bench) startFloor(int) (*process, error) { return onLoopback(b.startFloorAt) }

func (b *bench) startFloorAt(address string) (*process, error) {
	return start(address, exec.Command(b.loadbench, "floor", "-addr", address))
}

func (b *bench) startOPA(bindings int) (*process, error) {
	return onLoopback(func(address string) (*process, error) { return b.startOPAAt(address, bindings) })
}

// startOPAAt has the settings with which OPA is fastest, as loadbench's README gives them.
func (b *bench) startOPAAt(address string, bindings int) (*process, error) {
	const plugin = "--set=plugins.envoy_ext_authz_grpc."
	cmd := exec.Command(b.opa, "run", "--server", "--skip-version-check", "--addr=127.0.0.1:0", "--log-level=error", "--optimize-store-for-read-speed",
		plugin+"addr="+strings.Replace(address, "unix:", "unix://", 1), plugin+"path=envoy/authz/allow", plugin+"skip-request-body-parse=true", b.path(bindings, "opa"))
	cmd.Env = append(os.Environ(), "GOGC=400")
	return start(address, cmd)
}

// loadResult is what loadbench prints.
type loadResult struct {
	Checks  int     `json:"checks"`
	CPU     float64 `json:"server_cpu_us"`
	PeakMiB float64 `json:"server_peak_rss_mib"`
	Slowest float64 `json:"max_us"`
	Slow    int     `json:"over_200ms"`
}

// load fails on any wrong verdict or error, as loadbench does.
func (b *bench) load(p *process, bindings int, args ...string) (result loadResult, err error) {
	text, err := output(b.loadbench, append([]string{"run", "-addr", p.address, "-pid", fmt.Sprint(p.Process.Pid), "-requests", b.path(bindings, "requests.jsonl")}, args...)...)
	if err != nil {
		return result, fmt.Errorf("%w: %s", err, text)
	}
	return result, json.Unmarshal(text, &result)
}

// memoryMiB reads a field such as VmRSS.
func (p *process) memoryMiB(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), field+":")
	var kib float64
	_, err = fmt.Sscan(rest, &kib)
	return kib / 1024, err
}
