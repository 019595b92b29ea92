package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const teamCount = 200

// teams compares the largest policy with itself, once its namespaces' files have been dealt out among the teams.
func (b *bench) teams() error {
	divided := *b
	divided.dir = b.dir + "/divided"
	if _, err := output(b.loadbench, "gen", "-bindings", fmt.Sprint(large), "-out", divided.path(large, "")); err != nil {
		return err
	}
	edited, err := dealOut(divided.path(large, "policy"), divided.path(large, "teams"))
	if err != nil {
		return err
	}
	startDivided := func(bindings int) (*process, error) {
		return onLoopback(func(address string) (*process, error) {
			return divided.startOursWith(append(trustHeaders(), "--teams", divided.path(large, "teams")), "--grpc-addr", address, bindings)
		})
	}
	without, with := &contender{start: b.startOurs}, &contender{start: startDivided}
	for range b.pairs {
		if err := b.sideBySide(without, with, large); err != nil {
			return err
		}
	}
	b.row("CPU per check at 100,000 bindings, 200 teams against one folder", "%s", spread(ratios(with.cpu, without.cpu)))
	b.row("Peak memory, 200 teams and one folder", "%.0f and %.0f MiB", median(with.memory), median(without.memory))

	p, err := startDivided(large)
	if err != nil {
		return err
	}
	defer p.stop()
	return withEditor(p, func(e *editor) error {
		time.Sleep(3 * time.Second) // Files that were just written are read once more.
		seconds, err := e.edit(edited, 15, restBetweenEdits)
		if err == nil {
			b.row("Seconds until one team's edit applies", "%s", spread(seconds))
		}
		return err
	})
}

// sideBySide is one round in which both run at once and take short turns. A few percent would be lost in the drift between long ones.
func (b *bench) sideBySide(first, second *contender, bindings int) (err error) {
	both, running := [2]*contender{first, second}, [2]*process{}
	for i, c := range both {
		if running[i], err = c.start(bindings); err != nil {
			return err
		}
		defer running[i].stop()
	}
	var cpu, peak [2]float64
	order := []int{0, 1, 1, 0, 1, 0, 0, 1}
	for _, i := range order {
		result, err := b.load(running[i], bindings, "-d", (b.duration / 5).String())
		if err != nil {
			return err
		}
		cpu[i], peak[i] = cpu[i]+result.CPU*2/float64(len(order)), result.PeakMiB
	}
	for i, c := range both {
		c.cpu, c.memory = append(c.cpu, cpu[i]), append(c.memory, peak[i])
	}
	return nil
}

// dealOut moves each namespace's file to a team's folder. It returns a file of the team that also owns the editor's namespace.
func dealOut(policy, teams string) (edited string, err error) {
	files, err := filepath.Glob(policy + "/*.yaml")
	if err != nil {
		return "", err
	}
	owned := make([][]string, teamCount)
	owned[0] = []string{"marker"}
	dealt := 0
	for _, file := range files {
		namespace := strings.TrimSuffix(filepath.Base(file), ".yaml")
		if namespace == "cluster" {
			continue
		}
		team := dealt % teamCount
		path := filepath.Join(teams, fmt.Sprint("team-", team), filepath.Base(file))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.Rename(file, path)); err != nil {
			return "", err
		}
		if owned[team], dealt = append(owned[team], namespace), dealt+1; team == 0 {
			edited = path
		}
	}
	var manifests []byte
	for team, namespaces := range owned {
		manifests = fmt.Appendf(manifests, "---\n{apiVersion: kube-extauthz.github.io/v1, kind: Team, metadata: {name: team-%d}, spec: {maxRole: cluster-admin, namespaces: [%s]}}\n",
			team, strings.Join(namespaces, ", "))
	}
	return edited, os.WriteFile(policy+"/teams.yaml", manifests, 0o644)
}
