// Package inenvoy runs servers inside Envoy's process, for the module: one for each set of flags that a filter has.
package inenvoy

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/frontend/module"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
	"github.com/kube-extauthz/kube-extauthz/internal/server/heap"
	"github.com/kube-extauthz/kube-extauthz/internal/server/klogsink"
	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
)

// exitTimeout is how long the last lines of the logs may hold up Envoy's exit.
const exitTimeout = 5 * time.Second

// Process is all that the module keeps in one Envoy.
type Process struct {
	stdout     io.Writer
	log        *telemetry.OperationalLog
	processors int
	listeners  listeners
	running    guard.Group
	closing    sync.Once
	// first does what depends on the first filter's flags.
	first func(*serving.Settings)
	// keepHeap keeps the collector's settings.
	keepHeap func()

	mu       sync.Mutex
	services map[string]*service
}

// NewProcess changes nothing outside the Process.
func NewProcess(stdout, stderr io.Writer) *Process {
	return &Process{
		stdout: stdout, log: telemetry.NewOperationalLog(stderr), processors: runtime.GOMAXPROCS(0),
		first: func(*serving.Settings) {}, services: map[string]*service{},
	}
}

// TakeOver is NewProcess, and fits Go's runtime to an Envoy with that many workers.
func TakeOver(workers int) *Process {
	p := NewProcess(os.Stdout, os.Stderr)
	guard.OnPanic(p.Restart)
	// Envoy ignores it too. Go would end the process if the reader of its output went away.
	signal.Ignore(syscall.SIGPIPE)
	// A worker that finds no processor free waits for a reload to be preempted.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(p.processors + workers)
	}
	var once sync.Once
	p.first = func(s *serving.Settings) {
		once.Do(func() {
			klogsink.Install(s.Log)
			p.keepHeap = heap.Tune(s.Sources.Cluster.Enabled())
		})
	}
	return p
}

// Filter holds a service, until it is closed.
type Filter struct {
	module.Filter
	process *Process
	service *service
}

// NewFilter takes a filter's configuration. Unless a service with its flags is running, it starts one, and
// waits until the files have loaded. Calls must not overlap.
func (p *Process) NewFilter(text []byte) (*Filter, error) {
	config, settings, err := p.configure(text)
	if err != nil {
		return nil, err
	}
	p.first(&settings.Settings)
	key := fmt.Sprintf("%q", config.Flags)
	s, isNew := p.hold(key, config.Flags)
	filter := &Filter{process: p, service: s, Filter: module.Filter{
		Service: s.front, Config: config, DynamicMetadata: settings.DynamicMetadata, ClaimsKey: settings.claimsKey,
	}}
	if isNew {
		if err := <-s.started; err != nil {
			filter.Close()
			return nil, err
		}
	}
	return filter, nil
}

func (p *Process) hold(key string, flags []string) (s *service, isNew bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s = p.services[key]; s == nil {
		ctx, stop := context.WithCancel(context.Background())
		s = &service{process: p, key: key, flags: flags, front: module.NewService(p.processors), stop: stop, started: make(chan error, 1)}
		p.services[key], isNew = s, true
		p.running.Go(func() { s.supervise(ctx) })
		p.running.Go(func() { s.front.CheckStreams(ctx) })
	}
	s.filters++
	return s, isNew
}

// Close does not wait for the service to stop, since Envoy may call it on a worker.
func (f *Filter) Close() {
	f.process.mu.Lock()
	defer f.process.mu.Unlock()
	if f.service.filters--; f.service.filters == 0 {
		delete(f.process.services, f.service.key)
		f.service.stop()
	}
}

// Restart takes a panic, which may have left any service with a policy that no longer reloads.
// From now on each answers 503, until it has been started afresh.
func (p *Process) Restart(why error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.services {
		s.abandon(why)
	}
}

// Close stops all services, and writes out their logs.
func (p *Process) Close() { p.closing.Do(p.close) }

func (p *Process) close() {
	p.mu.Lock()
	for _, s := range p.services {
		s.stop()
	}
	p.mu.Unlock()
	stopped := make(chan struct{})
	guard.Go(func() {
		defer close(stopped)
		p.running.Wait()
		p.log.Close()
	})
	select {
	case <-stopped:
	case <-time.After(exitTimeout):
	}
}
