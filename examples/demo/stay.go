package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// stay tells the user what to try, and waits for Ctrl-C.
func (t *tour) stay(ctx context.Context) error {
	curl := func(caller, target string) string {
		return fmt.Sprintf("curl -i -H 'authorization: %s' %s%s", request{caller: caller}.authorization(), t.proxy.url, target)
	}
	file := func(name string) string { return "'" + strings.ReplaceAll(t.server.path(name), "'", `'\''`) + "'" }

	fmt.Printf("\n== Your turn: Envoy is at %s, with the sidecar's policy. Use a second terminal. ==\n", t.proxy.url)
	for _, hint := range [][]string{
		{"Allowed, so the backend echoes what it got", curl("developer", dev+"/pods")},
		{"Refused", curl("newcomer", dev+"/pods")},
		{"Give the newcomer a binding, then repeat that request", "cp " + file("newcomer-binding.yaml") + " " + file("policy/")},
		{"Or edit the policy, a copy that applies as you save it", "${EDITOR:-vi} " + file("policy/rbac.yaml")},
		{"See each decision, each reload, and what is wrong with an edit", "tail -f " + file("decisions.jsonl") + " " + file("server.log")},
	} {
		fmt.Printf("\n%s:\n  %s\n", hint[0], hint[1])
	}
	fmt.Println("\nCtrl-C stops everything and deletes the copy.")

	select {
	case <-ctx.Done():
	case <-t.server.exited:
	case <-t.proxy.exited:
	}
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(pollInterval): // Ctrl-C may end them before its signal reaches us.
		return errors.New("the server or Envoy has exited")
	}
}
