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
	cpu, memory := map[int][]float64{}, map[int][]float64{}
	for range b.pairs {
		for _, count := range []int{small, large} {
			p, err := granted.startOurs(count)
			if err != nil {
				return err
			}
			result, err := granted.load(p, count, "-d", b.duration.String())
			if p.stop(); err != nil {
				return err
			}
			cpu[count], memory[count] = append(cpu[count], result.CPU), append(memory[count], result.PeakMiB)
		}
	}
	b.row("CPU per check, 100,000 Grants against 100", "%s", spread(ratios(cpu[large], cpu[small])))
	b.row("Peak memory at 100,000 Grants", "%.0f MiB", median(memory[large]))
	return nil
}
