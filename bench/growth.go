package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"golang.org/x/sys/unix"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/extauthz/load"
	"github.com/kube-extauthz/kube-extauthz/internal/cli"
)

// growing is one kind of input.
type growing struct {
	name string
	size int
	// prepare writes an input of some size into dir, and returns the work on it.
	prepare func(dir string, size int) (work func() error, err error)
}

// growth takes each input to ten times its size, in this process.
func (b *bench) growth() error {
	table := "| Input | From | CPU time | Ten times as large | Memory allocated |\n| --- | --- | --- | --- | --- |\n"
	worst := 0.0
	for _, input := range growingInputs() {
		var works [2]func() error
		for i, size := range []int{input.size, 10 * input.size} {
			dir, err := os.MkdirTemp(b.dir, "")
			if err == nil {
				works[i], err = input.prepare(dir, size)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", input.name, err)
			}
		}
		var seconds, allocated [2][]float64
		for range b.pairs {
			for i, work := range works {
				took, bytes, err := cost(work)
				if err != nil {
					return fmt.Errorf("%s: %w", input.name, err)
				}
				seconds[i], allocated[i] = append(seconds[i], took), append(allocated[i], bytes)
			}
		}
		slower, larger := median(ratios(seconds[1], seconds[0])), median(ratios(allocated[1], allocated[0]))
		row := fmt.Sprintf("| %s | %d | %.3g ms | x %.1f | x %.1f |\n", input.name, input.size, median(seconds[0])*1000, slower, larger)
		fmt.Fprint(os.Stderr, row)
		table, worst = table+row, max(worst, slower, larger)
	}
	b.tables = append(b.tables, table)
	b.row("The most that ten times the input costs", "%.1f times", worst)
	return nil
}

// cost repeats work for a tenth of a second or more, and returns what one run took. The collector is
// off meanwhile: how often it runs depends on what else the heap holds, and the bytes stand for it.
func cost(work func() error) (seconds, allocated float64, err error) {
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var before, after runtime.MemStats
	var began, ended unix.Timespec
	runtime.ReadMemStats(&before)
	err = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &began)
	runs := 0.0
	for start := time.Now(); err == nil && time.Since(start) < 100*time.Millisecond; runs++ {
		err = work()
	}
	err = errors.Join(err, unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &ended))
	runtime.ReadMemStats(&after)
	return time.Duration(ended.Nano()-began.Nano()).Seconds() / runs, float64(after.TotalAlloc-before.TotalAlloc) / runs, err
}

// files are an input's, by name.
type files map[string]string

func (f files) write(dir string) (err error) {
	for name, text := range f {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	return err
}

// command is the work of running the program on some files. "DIR" in its line is where they are.
func command(line string, input func(size int) files) func(string, int) (func() error, error) {
	return func(dir string, size int) (func() error, error) {
		return func() error {
			var stderr bytes.Buffer
			// 1 is an answer, such as that there is a warning or a difference.
			if cli.Run(context.Background(), strings.Fields(strings.ReplaceAll(line, "DIR", dir)), nil, io.Discard, &stderr) > 1 {
				return errors.New(stderr.String())
			}
			return nil
		}, input(size).write(dir)
	}
}

type httpRequest = authv3.AttributeContext_HttpRequest

func get(target string, headers map[string]string) *httpRequest {
	return &httpRequest{Method: "GET", Path: target, Headers: headers}
}

// check is the work of answering ann, who must get this status.
func check(status int, policy func(size int) files, request func(size int) *httpRequest) func(string, int) (func() error, error) {
	return func(dir string, size int) (func() error, error) {
		input, options := policy(size), load.Options{Paths: []string{filepath.Join(dir, "policy")}}
		if input["routes.yaml"] != "" {
			options.Routes = filepath.Join(dir, "routes.yaml")
		}
		if err := input.write(dir); err != nil {
			return nil, err
		}
		loaded, err := load.Files(options)
		if err != nil {
			return nil, err
		}
		message := &authv3.CheckRequest{Attributes: &authv3.AttributeContext{Request: &authv3.AttributeContext_Request{Http: request(size)}}}
		got := 0
		service := &extauthz.Service{Observe: func(_ context.Context, r *extauthz.Result) { got = r.Status }}
		return func() error {
			if _, err := service.Check(context.Background(), message); err != nil || got != status {
				return errors.Join(err, fmt.Errorf("got %d, want %d", got, status))
			}
			return nil
		}, service.Publish(extauthz.Snapshot{Authorizer: loaded.Chain, Router: loaded.Router, Authenticator: extauthz.AuthenticatorFunc(ann)})
	}
}

func ann(_ context.Context, r *attributes.Request) (attributes.User, error) {
	groups, _ := r.Headers.Get("groups")
	return attributes.User{Name: "ann", Groups: strings.Fields(groups)}, nil
}
