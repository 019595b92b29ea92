// Command demo starts a kube-extauthz binary on copies of the example policies,
// sends it real checks and prints the answers. With -envoy it sends HTTP requests
// through a real Envoy instead, and with -module too that Envoy decides them itself.
// It exits 0 only if every answer is the expected one. Run it from the repository's
// root, as `make demo`, `make demo-envoy` and `make demo-module` do.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

const (
	examplesDir = "examples"
	timeLimit   = 2 * time.Minute
)

func main() {
	envoyBinary := flag.String("envoy", "", "send HTTP requests through the Envoy at this `PATH`")
	stay := flag.Bool("stay", false, "with -envoy, keep running after the tour, for your own requests")
	module := flag.Bool("module", false, "with -envoy, load the dynamic module in place of starting a server")
	flag.Parse()
	if flag.NArg() != 1 || (*stay || *module) && *envoyBinary == "" || *stay && *module {
		fmt.Fprintln(os.Stderr, "usage: go run ./examples/demo [-envoy PATH-TO-ENVOY [-stay]] PATH-TO-KUBE-EXTAUTHZ")
		fmt.Fprintln(os.Stderr, "       go run ./examples/demo -envoy PATH-TO-ENVOY -module DIRECTORY-OF-THE-LIBRARY")
		os.Exit(2)
	}
	t := &tour{binary: flag.Arg(0), envoyBinary: *envoyBinary}
	if *module {
		t = &tour{moduleDir: flag.Arg(0), envoyBinary: *envoyBinary}
	}
	if err := run(t, *stay); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(t *tour, stay bool) (err error) {
	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer release()

	dir, err := os.MkdirTemp("", "authz-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := os.CopyFS(dir, os.DirFS(examplesDir)); err != nil {
		return fmt.Errorf("copy %s (run this from the repository's root): %w", examplesDir, err)
	}

	if t.moduleDir != "" {
		return t.showModule(ctx, dir)
	}
	if err := t.showAll(ctx, dir); err != nil || !stay {
		return err
	}
	return t.visit(ctx, t.stay, dir, sidecarFlags(dir)...)
}

func sidecarFlags(dir string) []string {
	return []string{"--authorization-mode", "Node,RBAC,ABAC", "--authorization-policy-file", filepath.Join(dir, "abac.jsonl")}
}

func (t *tour) showAll(ctx context.Context, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()

	if t.envoyBinary == "" {
		fmt.Println("Each row is one ext_authz Check, the gRPC call that Envoy makes for a request.")
	} else {
		fmt.Println("Each row is one HTTP request to Envoy, which asks kube-extauthz before it forwards to an echo backend.")
		fmt.Printf("Each also carries a forged \"%s: %s\", which the backend must never see.\n", userHeader, forgedUser)
	}
	fmt.Println("\n== A sidecar for a Kubernetes-shaped API, with the engines Node, RBAC and ABAC ==")
	if err := t.visit(ctx, t.showSidecar, dir, sidecarFlags(dir)...); err != nil {
		return err
	}
	fmt.Println("\n== A gateway for a shop's API with two tenants, a route map and a deny rule ==")
	shop := filepath.Join(dir, "shop")
	if err := t.visit(ctx, t.showShop, shop, "--routes", filepath.Join(shop, "routes.yaml")); err != nil {
		return err
	}

	line, err := loggedDecision(t.server.decisionLog(), func(d decision) bool { return d.ID == t.lastID })
	if err != nil {
		return err
	}
	fmt.Printf("\nThe decision log says why. Its line for the last row:\n\n%s\n\n", line.text)
	return t.conclude()
}

func (t *tour) conclude() error {
	if t.wrong > 0 {
		return fmt.Errorf("%d of %d answers were not as expected", t.wrong, t.asked)
	}
	fmt.Printf("All %d answers were as expected.\n", t.asked)
	return nil
}

// visit runs a server, and Envoy if there is one, for one part of the tour. Stopping the server flushes its decision log.
func (t *tour) visit(ctx context.Context, show func(context.Context) error, dir string, flags ...string) (err error) {
	if t.server, err = startServer(ctx, t.binary, dir, flags); err != nil {
		return err
	}
	defer func() { err = t.server.finish(ctx, err) }()
	if t.envoyBinary != "" {
		if t.proxy, err = startProxy(ctx, t.envoyBinary, dir, sidecarOf(t.server)); err != nil {
			return err
		}
		defer func() { err = t.proxy.finish(ctx, err) }()
	}
	return show(ctx)
}
