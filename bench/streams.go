package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"bytes"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	// openStreams have a user each, and every other one then loses its access.
	openStreams = 10_000
	// holdHeader has the backend leave its answer open.
	holdHeader = "x-hold"
)

// streamBench is an Envoy with the module, and the watches that are open through it.
type streamBench struct {
	*setup
	bindings string
	// ended has the number of each stream that has ended.
	ended chan int
	// With a connection each, the streams would need more descriptors than a process usually may have.
	http2 http.Transport
}

// streams shows what open streams cost the module, and how soon those that lose their access end.
func (b *bench) streams() error {
	allowed, _, err := readRequests(b.path(medium, "requests.jsonl"))
	if err != nil {
		return err
	}
	backend, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer backend.Close() //nolint:errcheck // The measuring is over by then.
	go serveBackend(backend)
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return err
	}

	s := &streamBench{bindings: dir + "/watchers.yaml", ended: make(chan int, openStreams)}
	s.setup = b.withModule(setup{requests: allowed, edits: []edit{{"8192", "16384"}}}, append(trustHeaders(), "--policy="+s.bindings))
	s.http2.Protocols = new(http.Protocols)
	s.http2.Protocols.SetUnencryptedHTTP2(true)
	defer s.stop()
	if err := s.bind("even", "odd"); err != nil {
		return err
	}
	if err := s.start(b.envoy, dir, backend.Addr().String()); err != nil {
		return err
	}
	if err := s.warmUp(); err != nil {
		return err
	}
	if err := s.measure(b, "no open stream"); err != nil {
		return err
	}
	for i := range openStreams {
		if err := s.open(i); err != nil {
			return fmt.Errorf("stream %d: %w", i, err)
		}
	}
	if err := s.measure(b, "10,000 open streams"); err != nil {
		return err
	}
	return s.revoke(b)
}

// bind lets these groups watch.
func (s *streamBench) bind(groups ...string) error {
	var text strings.Builder
	for _, group := range groups {
		text.WriteString(strings.Replace(testkit.Bind(group, "view", "watched"), "kind: User", "kind: Group", 1))
	}
	return errors.Join(os.WriteFile(s.bindings+".saving", []byte(text.String()), 0o600), os.Rename(s.bindings+".saving", s.bindings))
}

func (s *streamBench) open(i int) error {
	sent := request{Method: "GET", Target: "/api/v1/namespaces/watched/pods?watch=true", User: fmt.Sprint("watcher-", i), Groups: []string{[]string{"even", "odd"}[i%2]}}
	watch, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(sent.text(i))))
	if err != nil {
		return err
	}
	watch.URL.Scheme, watch.URL.Host, watch.RequestURI = "http", s.envoy.address, ""
	watch.Header.Set(holdHeader, "1")
	response, err := s.http2.RoundTrip(watch) //nolint:bodyclose // The goroutine that reads it does.
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, response.Body) // Any end counts.
		_ = response.Body.Close()
		s.ended <- i
	}()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("got %d", response.StatusCode)
	}
	return nil
}

// measure takes Envoy's cost at rest, and then the latency of other requests while the policy keeps changing.
func (s *streamBench) measure(b *bench, with string) error {
	const rest, reloads, pause = 5 * time.Second, 20, 510 * time.Millisecond
	time.Sleep(time.Second)
	before, err1 := s.envoy.cpuTime()
	time.Sleep(rest)
	after, err2 := s.envoy.cpuTime()
	resident, err3 := s.envoy.memoryMiB("VmRSS")

	var editing errgroup.Group
	editing.Go(func() error {
		for i := range reloads {
			if err := s.bind("even", "odd", fmt.Sprint("unused-", i)); err != nil {
				return err
			}
			time.Sleep(pause)
		}
		return nil
	})
	latencies, err4 := s.client.run(steadyRate, reloads*pause)
	if err := errors.Join(err1, err2, err3, err4, editing.Wait()); err != nil {
		return err
	}
	slices.Sort(latencies)
	b.row("Envoy at rest, with the module and "+with, "%.1f%% of a core, %.0f MiB", 100*(after-before).Seconds()/rest.Seconds(), resident)
	b.row("Other requests during 20 reloads, with "+with+": median, 99th percentile and slowest", "%.1f, %.1f and %.0f ms",
		micros(latencies[len(latencies)/2])/1000, micros(latencies[len(latencies)*99/100])/1000, micros(latencies[len(latencies)-1])/1000)
	return nil
}

func (s *streamBench) revoke(b *bench) error {
	errDisturbed := errors.New("a stream ended that was still allowed")
	if len(s.ended) > 0 {
		return errDisturbed
	}
	if err := s.bind("even"); err != nil {
		return err
	}
	saved, giveUp := time.Now(), time.After(time.Minute)
	var first time.Duration
	for n := range openStreams / 2 {
		select {
		case i := <-s.ended:
			if i%2 == 0 {
				return errDisturbed
			}
		case <-giveUp:
			return fmt.Errorf("only %d streams ended", n)
		}
		if n == 0 {
			first = time.Since(saved)
		}
	}
	b.row("Seconds from deleting a binding until the first and the last of its 5,000 streams has ended", "%.2f and %.2f", first.Seconds(), time.Since(saved).Seconds())
	if time.Sleep(3 * time.Second); len(s.ended) > 0 {
		return errDisturbed
	}
	return nil
}
