package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"
)

const (
	dev  = "/api/v1/namespaces/dev"
	prod = "/api/v1/namespaces/prod"

	rowFormat   = "  %-14s %-7s %-41s %s\n"
	reloadLimit = 10 * time.Second
)

// step is one row of the table: a request and the outcome it must have.
type step struct {
	request request
	want    outcome
}

type section struct {
	title string
	steps []step
}

func sidecarSections(ambiguousPath string) []section {
	forbidden := refusedWith(http.StatusForbidden)
	return []section{
		{"RBAC: developers deploy to dev, and have the built-in role view there", []step{
			{request{"developer", "GET", dev + "/pods"}, allowedBy("RBAC")},
			{request{"developer", "POST", "/apis/apps/v1/namespaces/dev/deployments"}, allowedBy("RBAC")},
			{request{"developer", "GET", dev + "/secrets/web-tls"}, forbidden},
			{request{"developer", "GET", prod + "/pods"}, forbidden},
		}},
		{"Node: a node reads only the Secrets that its own pods use", []step{
			{request{"node", "GET", dev + "/secrets/web-tls"}, allowedBy("Node")},
			{request{"node", "GET", dev + "/secrets/database"}, forbidden},
		}},
		{"ABAC: the auditor reads events everywhere; anyone signed in reads /version", []step{
			{request{"auditor", "GET", prod + "/events"}, allowedBy("ABAC")},
			{request{"auditor", "DELETE", prod + "/events"}, forbidden},
			{request{"newcomer", "GET", "/version"}, allowedBy("ABAC")},
			{request{anonymous, "GET", "/version"}, forbidden},
		}},
		{"An unknown token and an ambiguous path never reach an engine", []step{
			{request{"unknown", "GET", "/version"}, refusedWith(http.StatusUnauthorized)},
			{request{"developer", "GET", ambiguousPath}, refusedWith(http.StatusBadRequest)},
		}},
	}
}

// tour prints the table and counts its wrong answers.
type tour struct {
	binary string
	// envoyBinary is empty if the tour sends the checks itself, and then proxy is nil.
	envoyBinary string
	// moduleDir holds the library if Envoy loads the module, and then server is nil.
	moduleDir string

	server *server
	proxy  *proxy

	asked, wrong int
	lastID       string
}

func (t *tour) show(ctx context.Context, sections []section) error {
	fmt.Printf("\n"+rowFormat, "CALLER", "METHOD", "TARGET", "ANSWER")
	for _, section := range sections {
		fmt.Printf("\n%s\n", section.title)
		for _, step := range section.steps {
			if err := t.ask(ctx, step, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tour) showSidecar(ctx context.Context) error {
	ambiguousPath := dev + "/pods/../secrets"
	if t.proxy != nil {
		// Envoy resolves ".." before it asks.
		ambiguousPath = dev + "/pods/web;x=1"
	}
	if err := t.show(ctx, sidecarSections(ambiguousPath)); err != nil {
		return err
	}
	return t.showReload(ctx)
}

func (t *tour) showReload(ctx context.Context) error {
	rbac := t.server.path("policy/rbac.yaml")
	original, err := os.ReadFile(rbac)
	if err != nil {
		return err
	}
	binding, err := os.ReadFile(t.server.path("newcomer-binding.yaml"))
	if err != nil {
		return err
	}
	listPods := request{"newcomer", "GET", dev + "/pods"}
	forbidden := step{listPods, refusedWith(http.StatusForbidden)}

	fmt.Println("\nLive reload: the newcomer has no binding")
	if err := t.ask(ctx, forbidden, 0); err != nil {
		return err
	}
	for _, edit := range []struct {
		title   string
		content []byte
		then    step
	}{
		{"...one is added to rbac.yaml", slices.Concat(original, []byte("---\n"), binding), step{listPods, allowedBy("RBAC")}},
		{"...and removed again", original, forbidden},
	} {
		fmt.Println(edit.title)
		// Saved by rename, so the server never sees half a file.
		draft := t.server.path("rbac.draft")
		if err := os.WriteFile(draft, edit.content, 0o600); err != nil {
			return err
		}
		if err := os.Rename(draft, rbac); err != nil {
			return err
		}
		if err := t.ask(ctx, edit.then, reloadLimit); err != nil {
			return err
		}
	}
	return nil
}

// ask prints one row. For as long as patience, it asks again after a wrong answer.
func (t *tour) ask(ctx context.Context, s step, patience time.Duration) error {
	var send func(context.Context, request) (answer, error)
	if t.proxy == nil {
		send = t.server.check
	} else {
		send = t.proxy.send
		s.want.Engine = "" // A client is not told.
	}
	start := time.Now()
	got, err := send(ctx, s.request)
	for err == nil && got.outcome != s.want && time.Since(start) < patience {
		time.Sleep(pollInterval)
		got, err = send(ctx, s.request)
	}
	if err != nil {
		return err
	}

	t.lastID = got.ID
	t.asked++
	result := got.String()
	if patience > 0 {
		result += fmt.Sprintf(" after %.1fs", time.Since(start).Seconds())
	}
	if got.backendSaw != "" {
		result += ", backend saw " + got.backendSaw
	}
	if got.outcome != s.want {
		t.wrong++
		result += fmt.Sprintf("  WRONG, want %s", s.want)
	}
	fmt.Printf(rowFormat, s.request.caller, s.request.method, s.request.target, result)
	return nil
}
