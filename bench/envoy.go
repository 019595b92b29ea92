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
	// Turns are short, so that a drift of the machine falls on all setups alike. One
	// alone is noisy, so a figure is of a round, in which each setup has several.
	steadyTurn    = time.Second
	saturatedTurn = time.Second / 2
	turnsInARound = 5
)

// phase is what one setup took at one load.
type phase struct {
	rounds []usage
}

type usage struct {
	latencies     []time.Duration
	envoy, server time.Duration
}

// cpu is microseconds for each request, in each round.
func (p *phase) cpu(of func(usage) time.Duration) []float64 {
	each := make([]float64, len(p.rounds))
	for i, round := range p.rounds {
		each[i] = micros(of(round)) / float64(len(round.latencies))
	}
	return each
}

func ofServer(u usage) time.Duration { return u.server }
func ofBoth(u usage) time.Duration   { return u.envoy + u.server }

func steady(s *setup) *phase    { return &s.steady }
func saturated(s *setup) *phase { return &s.saturated }

func (b *bench) throughEnvoy() error {
	setups, err := b.measureThroughEnvoy(b.envoySetups)
	if err == nil {
		b.reportEnvoy(setups)
		b.reportModule(setups)
	}
	return err
}

// measureThroughEnvoy runs all setups side by side, and gives each its load in turn.
func (b *bench) measureThroughEnvoy(choose func(allowed, refused []request) (envoySetups, error)) (setups envoySetups, err error) {
	if b.envoy == "" {
		return setups, errors.New("name a real Envoy with -envoy or $ENVOY")
	}
	allowed, refused, err := readRequests(b.path(medium, "requests.jsonl"))
	if err != nil {
		return setups, err
	}
	backend, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return setups, err
	}
	defer backend.Close() //nolint:errcheck // The measuring is over by then.
	go serveBackend(backend)

	if setups, err = choose(allowed, refused); err != nil {
		return setups, err
	}
	for range b.pairs {
		if err := b.round(setups.all, backend.Addr().String()); err != nil {
			return setups, err
		}
	}
	return setups, nil
}

// round starts every process afresh: one Envoy can be a few percent slower than the next, for as long as it runs.
func (b *bench) round(setups []*setup, backend string) error {
	for _, s := range setups {
		defer s.stop()
		dir, err := os.MkdirTemp(b.dir, "")
		if err == nil {
			err = s.start(b.envoy, dir, backend)
		}
		if err == nil {
			err = s.warmUp()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		s.steady.rounds, s.saturated.rounds = append(s.steady.rounds, usage{}), append(s.saturated.rounds, usage{})
	}
	for _, load := range []struct {
		phase func(*setup) *phase
		rate  int
		turn  time.Duration
	}{{steady, steadyRate, steadyTurn}, {saturated, 0, saturatedTurn}} {
		for range turnsInARound {
			for _, s := range setups {
				if err := s.turn(load.phase(s), load.rate, load.turn); err != nil {
					return fmt.Errorf("%s: %w", s.name, err)
				}
			}
		}
	}
	for _, s := range setups {
		peak, err := s.envoy.memoryMiB("VmHWM")
		if err != nil {
			return err
		}
		s.peakMiB = append(s.peakMiB, peak)
	}
	return nil
}

// warmUp also shows that the setup decides, and does not just let all through.
func (s *setup) warmUp() error {
	for i := range s.refused {
		if err := expect(http.StatusForbidden, s.client.conns[0], s.refused[i].text(i)); err != nil {
			return err
		}
	}
	return s.turn(&phase{rounds: make([]usage, 1)}, 0, time.Second)
}

func (s *setup) turn(p *phase, rate int, duration time.Duration) error {
	envoyBefore, err1 := s.envoy.cpuTime()
	serverBefore, err2 := s.authorizer.cpuTime()
	latencies, err3 := s.client.run(rate, duration)
	serverAfter, err4 := s.authorizer.cpuTimeAtRest()
	envoyAfter, err5 := s.envoy.cpuTimeAtRest()
	used := &p.rounds[len(p.rounds)-1]
	used.latencies, used.envoy, used.server = append(used.latencies, latencies...), used.envoy+envoyAfter-envoyBefore, used.server+serverAfter-serverBefore
	return errors.Join(err1, err2, err3, err4, err5)
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// latency is a quantile in microseconds, in each round.
func (p *phase) latency(quantile float64) []float64 {
	each := make([]float64, len(p.rounds))
	for i, round := range p.rounds {
		slices.Sort(round.latencies)
		each[i] = micros(round.latencies[int(quantile*float64(len(round.latencies)-1))])
	}
	return each
}

// addedCPU is, for each round, what Envoy and the server took beyond Envoy with no filter.
func (e *envoySetups) addedCPU(s *setup, load func(*setup) *phase) []float64 {
	return differences(load(s).cpu(ofBoth), load(e.none).cpu(ofBoth))
}

func (e *envoySetups) addedLatency(s *setup, quantile float64) []float64 {
	return differences(s.steady.latency(quantile), e.none.steady.latency(quantile))
}

func differences(values, bases []float64) []float64 {
	values = slices.Clone(values)
	for i := range values {
		values[i] -= bases[i]
	}
	return values
}

func (b *bench) reportEnvoy(e envoySetups) {
	var table strings.Builder
	table.WriteString("| Envoy with | Median latency | 99th percentile | CPU at 1,000 a second (the server's part) | CPU at saturation (the server's part) |\n| --- | --- | --- | --- | --- |\n")
	fmt.Fprintf(&table, "| %s | %.0f µs | %.0f µs | %.0f µs | %.0f µs |\n", e.none.name,
		median(e.none.steady.latency(0.5)), median(e.none.steady.latency(0.99)), median(e.none.steady.cpu(ofBoth)), median(e.none.saturated.cpu(ofBoth)))
	for _, s := range e.all[1:] {
		fmt.Fprintf(&table, "| %s | %+.0f µs | %+.0f µs | %+.0f µs (%.0f) | %+.0f µs (%.0f) |\n", s.name, median(e.addedLatency(s, 0.5)), median(e.addedLatency(s, 0.99)),
			median(e.addedCPU(s, steady)), median(s.steady.cpu(ofServer)), median(e.addedCPU(s, saturated)), median(s.saturated.cpu(ofServer)))
		b.bars = append(b.bars, bar{s.name, median(ratios(e.addedCPU(s, steady), e.addedCPU(e.floor, steady))), s.ours})
	}
	b.tables = append(b.tables, table.String())

	b.compareAdded(&e, e.ours, "The server's added", e.floor, "the do-nothing server's")
	if e.opa != nil {
		b.compareAdded(&e, e.ours, "The server's added", e.opa, "OPA's")
		b.row("The server's added 99th-percentile latency, against OPA's", "%s", spread(ratios(e.addedLatency(e.ours, 0.99), e.addedLatency(e.opa, 0.99))))
	}
}

func (b *bench) compareAdded(e *envoySetups, one *setup, whose string, other *setup, against string) {
	at := func(load func(*setup) *phase) string {
		return spread(ratios(e.addedCPU(one, load), e.addedCPU(other, load)))
	}
	b.row(whose+" CPU against "+against+", at 1,000 a second and at saturation", "%s; %s", at(steady), at(saturated))
}
