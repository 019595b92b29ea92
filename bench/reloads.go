package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

const markerBinding = `---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: marker, namespace: marker}
roleRef: {kind: ClusterRole, name: view}
subjects: [{kind: User, name: %s}]
`

// editor changes policy files, and waits for the server to follow.
type editor struct {
	client authv3.AuthorizationClient
	edits  int
}

func withEditor(p *process, use func(*editor) error) error {
	conn, err := grpc.NewClient(p.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // The measuring is over by then.
	return use(&editor{client: authv3.NewAuthorizationClient(conn)})
}

func restBetweenEdits() error {
	time.Sleep(730 * time.Millisecond) // No multiple of the server's polling interval.
	return nil
}

// edit saves a file again and again, each time with a binding for a new user,
// and returns how many seconds each took to apply.
func (e *editor) edit(path string, times int, each func() error) (seconds []float64, err error) {
	original, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	save := func(text []byte) error {
		temporary := filepath.Join(filepath.Dir(path), ".saving")
		return errors.Join(os.WriteFile(temporary, text, 0o644), os.Rename(temporary, path))
	}
	defer func() { err = errors.Join(err, save(original)) }()
	for range times {
		e.edits++
		user := fmt.Sprint("marker-", e.edits)
		if err := save(fmt.Appendf(slices.Clip(original), markerBinding, user)); err != nil {
			return nil, err
		}
		saved := time.Now()
		if err := e.waitUntilAllowed(user); err != nil {
			return nil, err
		}
		seconds = append(seconds, time.Since(saved).Seconds())
		if err := each(); err != nil {
			return nil, err
		}
	}
	return seconds, nil
}

func (e *editor) waitUntilAllowed(user string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	request := &authv3.CheckRequest{Attributes: &authv3.AttributeContext{Request: &authv3.AttributeContext_Request{
		Http: &authv3.AttributeContext_HttpRequest{Method: "GET", Path: "/api/v1/namespaces/marker/pods", Headers: map[string]string{"x-remote-user": user}},
	}}}
	for ; ; time.Sleep(5 * time.Millisecond) {
		if response, err := e.client.Check(ctx, request); err != nil || response.GetStatus().GetCode() == 0 {
			return err
		}
	}
}

func (b *bench) reloads() error {
	p, err := b.startOurs(large)
	if err != nil {
		return err
	}
	defer p.stop()
	return withEditor(p, func(e *editor) error { return b.reloadsBy(p, e) })
}

func (b *bench) reloadsBy(p *process, e *editor) error {
	files, err := filepath.Glob(b.path(large, "policy/*.yaml"))
	if err != nil {
		return err
	}
	if err := b.reloadsUnderLoad(p, e, files[len(files)-1]); err != nil {
		return err
	}

	var resident []float64
	if _, err := e.edit(files[len(files)-1], 200, func() error {
		mib, err := p.memoryMiB("VmRSS")
		resident = append(resident, mib)
		return err
	}); err != nil {
		return err
	}
	b.row("Resident memory over 200 reloads at 100,000 bindings: the most in each 50", "%.0f, %.0f, %.0f, %.0f MiB",
		slices.Max(resident[:50]), slices.Max(resident[50:100]), slices.Max(resident[100:150]), slices.Max(resident[150:]))
	return nil
}

func (b *bench) reloadsUnderLoad(p *process, e *editor, namespaceFile string) error {
	const loadTime = 30 * time.Second
	var load errgroup.Group
	var result loadResult
	load.Go(func() (err error) {
		result, err = b.load(p, large, "-rate=1000", "-d", loadTime.String())
		return err
	})
	began := time.Now()
	time.Sleep(3 * time.Second) // The generator reads its requests, and warms up.
	namespace, namespaceErr := e.edit(namespaceFile, 10, restBetweenEdits)
	cluster, clusterErr := e.edit(b.path(large, "policy/cluster.yaml"), 3, restBetweenEdits)
	if time.Since(began) > loadTime {
		clusterErr = errors.Join(clusterErr, errors.New("the reloads outlasted the load"))
	}
	if err := errors.Join(namespaceErr, clusterErr, load.Wait()); err != nil {
		return err
	}
	b.row("Seconds until a changed namespace file applies, among 100,000 bindings", "%s", spread(namespace))
	b.row("The same for `cluster.yaml`, which has a fifth of them", "%s", spread(cluster))
	b.row("Checks failed, or slower than 200 ms, during those reloads at 1,000 a second", "%d of %d; the slowest took %.0f ms", result.Slow, result.Checks, result.Slowest/1000)
	return nil
}
