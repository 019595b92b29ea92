package main

import "fmt"

// grants is the part cpu's comparison of sizes, with each binding written as a Grant that has an expiry.
func (b *bench) grants() error {
	granted := *b
	granted.dir = b.dir + "/grants"
	for _, count := range []int{small, large} {
		if _, err := output(b.loadbench, "gen", "-grants", "-bindings", fmt.Sprint(count), "-out", granted.path(count, "")); err != nil {
			return err
		}
	}
	atSmall := &contender{name: "100 Grants", start: granted.startOurs, bindings: small}
	atLarge := &contender{name: "100,000 Grants", start: granted.startOurs, bindings: large}
	if err := granted.takeTurns(atSmall, atLarge); err != nil {
		return err
	}
	b.row("CPU per check, 100,000 Grants against 100", "%s", spread(ratios(atLarge.cpu, atSmall.cpu)))
	b.row("Peak memory at 100,000 Grants", "%.0f MiB", median(atLarge.memory))
	return nil
}
