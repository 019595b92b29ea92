package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	steadyRate = 1000
	// A turn is short, so that a drift of the machine falls on all setups alike.
	steadyTurn    = 2 * time.Second
	saturatedTurn = time.Second
)

// phase is one setup's turns at one load. The CPU times are microseconds for each request, one for each turn.
type phase struct {
	envoyCPU, serverCPU []float64
	latencies           []time.Duration
}

func steady(s *setup) *phase    { return &s.steady }
func saturated(s *setup) *phase { return &s.saturated }

// throughEnvoy runs all setups side by side, and gives each its load in turn.
func (b *bench) throughEnvoy() error {
	if b.envoy == "" {
		return errors.New("name a real Envoy with -envoy or $ENVOY")
	}
	allowed, refused, err := readRequests(b.path(medium, "requests.jsonl"))
	if err != nil {
		return err
	}
	backend, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer backend.Close() //nolint:errcheck // The measuring is over by then.
	go serveBackend(backend)

	setups := b.envoySetups(allowed, refused)
	for _, s := range setups.all {
		defer s.stop()
		dir, err := os.MkdirTemp(b.dir, "")
		if err != nil {
			return err
		}
		if err := s.start(b.envoy, dir, backend.Addr().String()); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	everyone := func(step func(*setup) error) error {
		for _, s := range setups.all {
			if err := step(s); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
		return nil
	}
	steps := slices.Concat([]func(*setup) error{(*setup).warmUp},
		slices.Repeat([]func(*setup) error{func(s *setup) error { return s.turn(&s.steady, steadyRate, steadyTurn) }}, b.turns),
		slices.Repeat([]func(*setup) error{func(s *setup) error { return s.turn(&s.saturated, 0, saturatedTurn) }}, b.turns))
	for _, step := range steps {
		if err := everyone(step); err != nil {
			return err
		}
	}
	b.reportEnvoy(setups)
	return nil
}

// warmUp also shows that the setup decides, and does not just let all through.
func (s *setup) warmUp() error {
	for i := range s.refused {
		if err := expect(http.StatusForbidden, s.client.conns[0], s.refused[i].text(i)); err != nil {
			return err
		}
	}
	_, err := s.client.run(0, saturatedTurn)
	return err
}

func (s *setup) turn(p *phase, rate int, duration time.Duration) error {
	envoyBefore, err1 := s.envoy.cpuTime()
	serverBefore, err2 := s.authorizer.cpuTime()
	latencies, err3 := s.client.run(rate, duration)
	// What a server leaves for later, such as writing its log, is its cost too.
	time.Sleep(50 * time.Millisecond)
	envoyAfter, err4 := s.envoy.cpuTime()
	serverAfter, err5 := s.authorizer.cpuTime()
	p.envoyCPU = append(p.envoyCPU, micros(envoyAfter-envoyBefore)/float64(len(latencies)))
	p.serverCPU = append(p.serverCPU, micros(serverAfter-serverBefore)/float64(len(latencies)))
	p.latencies = append(p.latencies, latencies...)
	return errors.Join(err1, err2, err3, err4, err5)
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// latency is a quantile of all requests of all turns, in microseconds.
func (p *phase) latency(quantile float64) float64 {
	slices.Sort(p.latencies)
	return micros(p.latencies[int(quantile*float64(len(p.latencies)-1))])
}

// addedCPU is, for each turn, what Envoy and the server took beyond Envoy with no filter.
func (e *envoySetups) addedCPU(s *setup, load func(*setup) *phase) []float64 {
	p := load(s)
	added := make([]float64, len(p.envoyCPU))
	for i := range added {
		added[i] = p.envoyCPU[i] + p.serverCPU[i] - load(e.none).envoyCPU[i]
	}
	return added
}

func (e *envoySetups) addedLatency(s *setup, quantile float64) float64 {
	return s.steady.latency(quantile) - e.none.steady.latency(quantile)
}

func (b *bench) reportEnvoy(e envoySetups) {
	var table strings.Builder
	table.WriteString("| Envoy with | Median latency | 99th percentile | CPU at 1,000 a second (the server's part) | CPU at saturation (the server's part) |\n| --- | --- | --- | --- | --- |\n")
	fmt.Fprintf(&table, "| %s | %.0f µs | %.0f µs | %.0f µs | %.0f µs |\n", e.none.name,
		e.none.steady.latency(0.5), e.none.steady.latency(0.99), median(e.none.steady.envoyCPU), median(e.none.saturated.envoyCPU))
	for _, s := range e.all[1:] {
		fmt.Fprintf(&table, "| %s | %+.0f µs | %+.0f µs | %+.0f µs (%.0f) | %+.0f µs (%.0f) |\n", s.name, e.addedLatency(s, 0.5), e.addedLatency(s, 0.99),
			median(e.addedCPU(s, steady)), median(s.steady.serverCPU), median(e.addedCPU(s, saturated)), median(s.saturated.serverCPU))
		b.bars = append(b.bars, bar{s.name, median(ratios(e.addedCPU(s, steady), e.addedCPU(e.floor, steady))), s.ours})
	}
	b.tables = append(b.tables, table.String())

	compare := func(other *setup, whose, must, aim string) {
		b.row("Added CPU at 1,000 a second, against "+whose, must, aim, "%s", spread(ratios(e.addedCPU(e.ours, steady), e.addedCPU(other, steady))))
		b.row("Added CPU at saturation, against "+whose, must, aim, "%s", spread(ratios(e.addedCPU(e.ours, saturated), e.addedCPU(other, saturated))))
	}
	compare(e.floor, "the do-nothing server's", "1.0", "0.8")
	if e.opa != nil {
		compare(e.opa, "OPA's", "0.5", "0.25")
		b.row("Added 99th-percentile latency, against OPA's", "0.5", "0.2", "%.2f", e.addedLatency(e.ours, 0.99)/e.addedLatency(e.opa, 0.99))
	}
}
