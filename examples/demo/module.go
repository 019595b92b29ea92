package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// moduleIn runs envoy/module.yaml on the examples in dir. They have objects for the Node engine too.
func (t *tour) moduleIn(dir, decisionLog string) bootstrap {
	return bootstrap{
		file: "envoy/module.yaml",
		paths: []string{
			"--policy=/etc/kube-extauthz/policy", strconv.Quote("--policy=" + filepath.Join(dir, "policy")),
			"--token-auth-file=/etc/kube-extauthz/tokens.csv", strconv.Quote("--token-auth-file=" + filepath.Join(dir, "tokens.csv")),
		},
		environment: []string{
			"ENVOY_DYNAMIC_MODULES_SEARCH_PATH=" + t.moduleDir,
			"KUBE_EXTAUTHZ_AUTHORIZATION_MODE=Node,RBAC",
			"KUBE_EXTAUTHZ_DECISION_LOG=" + decisionLog,
		},
	}
}

func (t *tour) showModule(ctx context.Context, dir string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()

	fmt.Println("Each row is one HTTP request to Envoy, which has kube-extauthz inside it as a module. No server runs.")
	fmt.Printf("Each also carries a forged \"%s: %s\", which the backend must never see.\n", userHeader, forgedUser)
	decisionLog := filepath.Join(dir, "decisions.jsonl")
	if t.proxy, err = startProxy(ctx, t.envoyBinary, dir, t.moduleIn(dir, decisionLog)); err != nil {
		return err
	}
	// Stopping Envoy flushes the decision log.
	if err := t.proxy.finish(ctx, t.showStreams(ctx, dir)); err != nil {
		return err
	}

	ended := func(user string) (decision, error) {
		return loggedDecision(decisionLog, func(d decision) bool { return d.EndsStream != "" && d.User == user && !d.Allowed && d.Reason != "" })
	}
	if _, err := ended("newcomer"); err != nil {
		return err
	}
	line, err := ended("developer")
	if err != nil {
		return err
	}
	fmt.Printf("\nThe decision log has a line with a reason for each watch that was cut. The developer's:\n\n%s\n\n", line.text)
	if !strings.Contains(line.Reason, "suspended") {
		return errors.New("that line's reason is not the deny rule's message")
	}
	return t.conclude()
}

func (t *tour) showStreams(ctx context.Context, dir string) error {
	listPods := request{"newcomer", "GET", dev + "/pods"}
	if err := t.show(ctx, []section{{"Developers may read pods in dev, and the newcomer has no binding", []step{
		{request{"developer", "GET", dev + "/pods"}, allowedBy("RBAC")},
		{listPods, refusedWith(http.StatusForbidden)},
	}}}); err != nil {
		return err
	}

	fmt.Println("\nA binding for the newcomer is added to the policy, and both open a watch")
	binding := filepath.Join(dir, "policy", "newcomer-binding.yaml")
	if err := os.Rename(filepath.Join(dir, "newcomer-binding.yaml"), binding); err != nil {
		return err
	}
	if err := t.ask(ctx, step{listPods, allowedBy("RBAC")}, reloadLimit); err != nil {
		return err
	}
	ctx, closeWatches := context.WithTimeout(ctx, 2*reloadLimit)
	defer closeWatches()
	developers, err := t.openWatch(ctx, "developer")
	if err != nil {
		return err
	}
	newcomers, err := t.openWatch(ctx, "newcomer")
	if err != nil {
		return err
	}

	fmt.Println("\nThe binding is deleted, while both watches are open")
	if err := os.Remove(binding); err != nil {
		return err
	}
	if err := t.awaitCut(ctx, newcomers); err != nil {
		return err
	}
	// More events than were sent before the cut, and could be waiting in a buffer.
	if err := developers.await(int((time.Since(developers.opened) + time.Second) / pollInterval)); err != nil {
		return err
	}
	t.report(developers, "still gets events")

	fmt.Println("\nA deny rule that suspends the developer is added")
	if err := os.Rename(filepath.Join(dir, "developer-suspension.yaml"), filepath.Join(dir, "policy", "suspension.yaml")); err != nil {
		return err
	}
	return t.awaitCut(ctx, developers)
}

// watch is a stream of the backend's events. It is closed with the context that opened it.
type watch struct {
	request
	opened time.Time
	events *bufio.Reader
}

func (t *tour) openWatch(ctx context.Context, caller string) (*watch, error) {
	w := &watch{request: request{caller, "GET", dev + "/pods?watch=true"}, opened: time.Now()}
	response, err := t.proxy.open(ctx, w.request) //nolint:bodyclose // The context closes it.
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the %s's watch got %s", caller, response.Status)
	}
	w.events = bufio.NewReader(response.Body)
	if err := w.await(1); err != nil {
		return nil, err
	}
	t.report(w, "200 allowed, gets events")
	return w, nil
}

func (w *watch) await(events int) error {
	for events > 0 {
		line, err := w.events.ReadString('\n')
		if err != nil {
			return fmt.Errorf("the %s's watch has ended: %w", w.caller, err)
		}
		if line == event {
			events--
		}
	}
	return nil
}

func (t *tour) awaitCut(ctx context.Context, w *watch) error {
	start := time.Now()
	// The backend never ends a watch, so a body that breaks off is Envoy's doing.
	if _, err := io.Copy(io.Discard, w.events); err == nil || ctx.Err() != nil {
		return fmt.Errorf("the %s's watch was not cut", w.caller)
	}
	t.report(w, fmt.Sprintf("cut after %.1fs", time.Since(start).Seconds()))
	return nil
}

func (t *tour) report(w *watch, result string) {
	t.asked++
	fmt.Printf(rowFormat, w.caller, w.method, w.target, result)
}
