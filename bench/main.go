// Command bench measures the server, through Envoy and alone, against the do-nothing
// server of bench/loadbench, and prints the tables in docs/performance.md. Linux only.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// bench is one run's settings, and the rows that it has measured.
type bench struct {
	server, module, baseline, loadbench, envoy, opa string
	pairs                                           int
	duration                                        time.Duration
	dir                                             string

	tables, rows []string
	bars         []bar
}

func main() {
	var b bench
	flag.StringVar(&b.server, "server", "bin/kube-extauthz", "our binary")
	flag.StringVar(&b.module, "module", "bin/libkube_extauthz.so", "our module for Envoy")
	flag.StringVar(&b.baseline, "baseline", "", "an earlier build of our binary, for the parts baseline and cpu")
	flag.StringVar(&b.loadbench, "loadbench", "bin/loadbench", "the load generator's binary")
	flag.StringVar(&b.opa, "opa", "", "an opa binary with the Envoy plugin, to measure as well")
	flag.StringVar(&b.envoy, "envoy", os.Getenv("ENVOY"), "Envoy's binary")
	flag.IntVar(&b.pairs, "pairs", 5, "how many rounds each median is of")
	flag.DurationVar(&b.duration, "d", 5*time.Second, "how long each load without Envoy is measured")
	parts := flag.String("parts", "envoy,streams,cpu,grants,teams,authzen,identity,start,reload,logs,diff,growth,filter", "what to measure")
	chart := flag.String("chart", "", "write an SVG chart to this file")
	flag.Parse()
	if err := b.run(strings.Split(*parts, ","), *chart); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(parts []string, chart string) (err error) {
	if b.dir, err = os.MkdirTemp("", "bench"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	for _, bindings := range sizes() {
		if _, err := output(b.loadbench, "gen", "-bindings", fmt.Sprint(bindings), "-out", b.path(bindings, "")); err != nil {
			return err
		}
	}
	measures := map[string]func() error{
		"envoy": b.throughEnvoy, "cpu": b.cpu, "start": b.startup, "reload": b.reloads, "logs": b.logTools, "diff": b.diff, "growth": b.growth,
		"streams": b.streams, "grants": b.grants, "teams": b.teams, "baseline": b.againstBaseline,
		"authzen": b.authzen, "identity": b.signedIdentity, "filter": b.filter,
	}
	for _, part := range parts {
		if measures[part] == nil {
			return fmt.Errorf("unknown part %q", part)
		}
		if err := measures[part](); err != nil {
			return fmt.Errorf("%s: %w", part, err)
		}
	}
	for _, table := range b.tables {
		fmt.Println(table)
	}
	fmt.Printf("| Measure | Result |\n| --- | --- |\n%s", strings.Join(b.rows, ""))
	if chart == "" || len(b.bars) == 0 {
		return nil
	}
	return os.WriteFile(chart, drawChart(b.bars), 0o644)
}

const (
	small  = 100
	medium = 10_000
	large  = 100_000
)

func sizes() []int { return []int{small, medium, large} }

func (b *bench) path(bindings int, name string) string {
	return filepath.Join(b.dir, fmt.Sprint(bindings), name)
}

func (b *bench) row(measure, format string, args ...any) {
	row := fmt.Sprintf("| %s | %s |\n", measure, fmt.Sprintf(format, args...))
	fmt.Fprint(os.Stderr, row)
	b.rows = append(b.rows, row)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// spread is a median with its range.
func spread(values []float64) string {
	return fmt.Sprintf("%.2f (%.2f to %.2f)", median(values), slices.Min(values), slices.Max(values))
}

func ratios(values, bases []float64) []float64 {
	quotients := make([]float64, len(values))
	for i := range values {
		quotients[i] = values[i] / bases[i]
	}
	return quotients
}
