package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// runTool runs one of the program's commands, which must end with this exit code.
func (b *bench) runTool(exitCode int, args ...string) (seconds, peakMiB float64, err error) {
	cmd, began := exec.Command(b.server, args...), time.Now()
	if err := cmd.Start(); err != nil {
		return 0, 0, err
	}
	// The kernel's own figure at exit would count our memory from before the exec.
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err = <-done:
			if cmd.ProcessState.ExitCode() != exitCode {
				return 0, 0, errors.Join(fmt.Errorf("%s did not exit with %d", args[0], exitCode), err)
			}
			return time.Since(began).Seconds(), peakMiB, nil
		case <-time.After(5 * time.Millisecond):
			mib, _ := (&process{Cmd: cmd}).memoryMiB("VmHWM") // It fails once the process is gone.
			peakMiB = max(peakMiB, mib)
		}
	}
}

// denyRuleForOneUser makes diff list each group through which the user might have had the access.
const denyRuleForOneUser = `---
apiVersion: kube-extauthz/v1
kind: DenyRule
metadata: {name: marker}
spec:
  subjects: [{kind: User, name: newcomer}]
  rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]
`

func (b *bench) diff() error {
	return errors.Join(b.diffWith("binding", fmt.Sprintf(markerBinding, "newcomer")), b.diffWith("deny rule for a user", denyRuleForOneUser))
}

// diffWith compares the largest policy with a copy that has one more object in one file.
func (b *bench) diffWith(what, object string) error {
	before, after := b.path(large, "policy"), b.path(large, "with a "+what)
	if err := os.CopyFS(after, os.DirFS(before)); err != nil {
		return err
	}
	paths, err := filepath.Glob(filepath.Join(after, "*.yaml"))
	if err != nil {
		return err
	}
	text, err := os.ReadFile(paths[len(paths)-1])
	if err = errors.Join(err, os.WriteFile(paths[len(paths)-1], append(text, object...), 0o644)); err != nil {
		return err
	}
	var slower, larger []float64
	for range b.pairs {
		loadSeconds, loadMiB, loadErr := b.runTool(1, "can-i", "get", "pods", "--as=newcomer", "--policy", before)
		diffSeconds, diffMiB, diffErr := b.runTool(1, "diff", before, after)
		if err := errors.Join(loadErr, diffErr); err != nil {
			return err
		}
		slower, larger = append(slower, diffSeconds/loadSeconds), append(larger, diffMiB/loadMiB)
	}
	b.row("`diff` of two trees of 100,000 bindings that differ in one "+what+", against one load: time; memory", "%s; %s", spread(slower), spread(larger))
	return nil
}
