package main

import "fmt"

// contender is a server at one policy size, with its results so far.
type contender struct {
	name        string
	start       func(bindings int) (*process, error)
	bindings    int
	flags       []string
	cpu, memory []float64
}

// cpu runs each server afresh in turn, so that a drift of the machine falls on all alike.
func (b *bench) cpu() error {
	floor := &contender{name: "gRPC server that does nothing", start: b.startFloor, bindings: medium, flags: []string{"-no-verify"}}
	atMedium := &contender{name: "kube-extauthz, 10,000 bindings", start: b.startOurs, bindings: medium}
	atSmall := &contender{name: "kube-extauthz, 100 bindings", start: b.startOurs, bindings: small}
	atLarge := &contender{name: "kube-extauthz, 100,000 bindings", start: b.startOurs, bindings: large}
	opa := &contender{name: "OPA, 10,000 bindings", start: b.startOPA, bindings: medium}
	all := []*contender{floor, atMedium, atSmall, atLarge}
	if b.opa != "" {
		all = append(all, opa)
	}
	earlier := *b
	earlier.server = b.baseline
	baseline := &contender{name: "the baseline, 10,000 bindings", start: earlier.startOurs, bindings: medium}
	if b.baseline != "" {
		all = append(all, baseline)
	}
	if err := b.takeTurns(all...); err != nil {
		return err
	}

	b.row("The floor: CPU per check, and peak memory", "%.0f µs, %.0f MiB", median(floor.cpu), median(floor.memory))
	b.row("CPU per check at 10,000 bindings, against the floor", "%s", spread(ratios(atMedium.cpu, floor.cpu)))
	if b.baseline != "" {
		b.row("The same against the baseline, and the baseline's peak memory", "%s, %.0f MiB", spread(ratios(atMedium.cpu, baseline.cpu)), median(baseline.memory))
	}
	b.row("CPU per check, 100,000 bindings against 100", "%s", spread(ratios(atLarge.cpu, atSmall.cpu)))
	b.row("Peak memory at 100 bindings", "%.0f MiB", median(atSmall.memory))
	b.row("Peak memory at 10,000 bindings", "%.0f MiB", median(atMedium.memory))
	b.row("Peak memory at 100,000 bindings", "%.0f MiB", median(atLarge.memory))
	if b.opa != "" {
		b.row("OPA at 10,000 bindings: CPU against the floor, and peak memory", "%s, %.0f MiB", spread(ratios(opa.cpu, floor.cpu)), median(opa.memory))
	}
	return nil
}

// takeTurns measures each contender under load, started afresh for each round.
func (b *bench) takeTurns(all ...*contender) error {
	for range b.pairs {
		for _, c := range all {
			p, err := c.start(c.bindings)
			if err != nil {
				return err
			}
			result, err := b.load(p, c.bindings, append(c.flags, "-d", b.duration.String())...)
			if p.stop(); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			c.cpu, c.memory = append(c.cpu, result.CPU), append(c.memory, result.PeakMiB)
		}
	}
	return nil
}
