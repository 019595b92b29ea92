package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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

const denyRule = `---
apiVersion: kube-extauthz.github.io/v1
kind: DenyRule
metadata: {name: %s}
spec:
  subjects: [%s]
  rules: [{apiGroups: [""], resources: [%s], verbs: [list]}]
`

const everyone = `{kind: Group, name: "system:authenticated"}`

// change is an edit of the largest policy.
type change struct {
	what string
	// shared is added to both trees, and added to the new one. replace is what to rewrite in each of its files, and how.
	shared, added string
	replace       [2]string
	exitCode      int
}

func changes() []change {
	return []change{
		{what: "one binding", added: fmt.Sprintf(markerBinding, "newcomer"), exitCode: 1},
		{what: "a deny rule for one user", added: fmt.Sprintf(denyRule, "marker", "{kind: User, name: newcomer}", "pods"), exitCode: 1},
		{what: "the same in one namespace", added: fmt.Sprintf(denyRule, "marker", "{kind: User, name: newcomer}", "pods") + "  namespaces: [marker]\n", exitCode: 1},
		{what: "a deny rule for everyone, on a resource that only wildcards grant", added: fmt.Sprintf(denyRule, "marker", everyone, "rarities"), exitCode: 1},
		{
			what:   "a deny rule for a group, on what is denied already",
			shared: fmt.Sprintf(denyRule, "first", everyone, "pods"), added: fmt.Sprintf(denyRule, "marker", "{kind: Group, name: guests}", "pods"),
		},
		{what: "the name of every binding", replace: [2]string{"Binding\nmetadata:\n  name: ", "Binding\nmetadata:\n  name: new-"}},
		{what: "the order of the verbs in every role", replace: [2]string{`verbs: ["get", "list", "watch"]`, `verbs: ["watch", "list", "get"]`}},
	}
}

func (b *bench) diff() error {
	for _, c := range changes() {
		if err := b.diffWith(c); err != nil {
			return fmt.Errorf("%s: %w", c.what, err)
		}
	}
	return b.whoCan()
}

// copyPolicy saves an edited copy of the largest policy.
func (b *bench) copyPolicy(to, added string, replace [2]string) error {
	paths, err := filepath.Glob(b.path(large, "policy/*.yaml"))
	err = errors.Join(err, os.MkdirAll(to, 0o755), os.WriteFile(filepath.Join(to, "added.yaml"), []byte(added), 0o644))
	replaced := replace[0] == ""
	for _, path := range paths {
		text, readErr := os.ReadFile(path)
		edited := strings.ReplaceAll(string(text), replace[0], replace[1])
		replaced = replaced || edited != string(text)
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(to, filepath.Base(path)), []byte(edited), 0o644))
	}
	if !replaced {
		return fmt.Errorf("no file has %q", replace[0])
	}
	return err
}

func (b *bench) diffWith(c change) error {
	before, after := b.path(large, "before"), b.path(large, "after")
	if err := errors.Join(b.copyPolicy(before, c.shared, [2]string{}), b.copyPolicy(after, c.shared+c.added, c.replace)); err != nil {
		return err
	}
	// With a token, can-i does nothing but load and decide. With --as it would build the table too, for its hints.
	tokens := b.path(large, "tokens.csv")
	if err := os.WriteFile(tokens, []byte("newcomers-token,newcomer,1\n"), 0o600); err != nil {
		return err
	}
	var slower, larger []float64
	for range b.pairs {
		loadSeconds, loadMiB, loadErr := b.runTool(1, "can-i", "get", "pods", "--token=newcomers-token", "--token-auth-file", tokens, "--policy", before)
		diffSeconds, diffMiB, diffErr := b.runTool(c.exitCode, "diff", before, after)
		if err := errors.Join(loadErr, diffErr); err != nil {
			return err
		}
		slower, larger = append(slower, diffSeconds/loadSeconds), append(larger, diffMiB/loadMiB)
	}
	answer, _ := output(b.server, "diff", before, after) // Its exit code has been checked.
	b.row("`diff` of "+c.what+": lines; time and memory against one load", "%d; %s, %.1f", strings.Count(string(answer), "\n"), spread(slower), median(larger))
	return nil
}

// whoCan asks a server's console, which has the policy loaded. The first question also builds the table.
func (b *bench) whoCan() error {
	var first, later []float64
	for range b.pairs {
		console, err := freeAddress()
		if err != nil {
			return err
		}
		p, err := start(console, exec.Command(b.server, "serve", "--admin-addr=", "--grpc-addr=127.0.0.1:0", "--console-addr", console, "--policy", b.path(large, "policy")))
		if err != nil {
			return err
		}
		once, firstErr := timeWhoCan(console)
		again, laterErr := timeWhoCan(console)
		if p.stop(); firstErr != nil || laterErr != nil {
			return errors.Join(firstErr, laterErr)
		}
		first, later = append(first, once), append(later, again)
	}
	b.row("Seconds for `who-can get pods`, once 100,000 bindings are loaded: the first time; after that", "%s; %s", spread(first), spread(later))
	return nil
}

func timeWhoCan(console string) (seconds float64, err error) {
	began := time.Now()
	response, err := http.Post("http://"+console+"/api/who-can", "application/json", strings.NewReader(`{"verb": "get", "resource": "pods"}`))
	if err != nil {
		return 0, err
	}
	defer response.Body.Close() //nolint:errcheck // Nothing was written.
	var answer struct{ Page struct{ Total int } }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Page.Total < 1000 {
		return 0, errors.Join(fmt.Errorf("who-can got %s, with %d holders", response.Status, answer.Page.Total), err)
	}
	return time.Since(began).Seconds(), nil
}
