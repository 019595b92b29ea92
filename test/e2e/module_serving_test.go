//go:build e2e

package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube/fakeapi"
)

func TestEnvoyModuleTakesContextFromARouteOrItsHost(t *testing.T) {
	t.Parallel()
	tenant := func(name string) string {
		return strings.Replace(moduleSnippet("typed_per_filter_config:"), "north", name, 1)
	}
	backend, last := startEcho(t)
	s := module().below(`domains: ["*"]`, tenant("a")).inPlaceOf("- name: default",
		"- match: {prefix: /b}\n  route: {cluster: app}\n  "+strings.ReplaceAll(tenant("b"), "\n", "\n  ")+"\n- name: default")
	g := s.start(t, backend, "--token-auth-file="+testkit.File(t, "tokens.csv", tokens),
		"--policy="+testkit.File(t, "rbac.yaml", orderRoles()+testkit.Bind("bob", "orders", "b")),
		"--routes="+testkit.File(t, "routes.yaml", `{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [{name: all, match: {path: "/{rest...}"},
  require: [{verb: list, resource: orders, namespace: "{context.tenant}"}], setHeaders: {x-scope-orgid: "{context.tenant}"}}]}`))
	for _, row := range cases(
		proxyRow{"the host's", "GET /", "", []string{asAnn}, 200, "X-Remote-Group: dev,oncall,system:authenticated; X-Remote-User: ann; X-Scope-Orgid: a"},
		proxyRow{"not the host's", "GET /", "", []string{asBob, "Tenant: b"}, 403, ""},
		proxyRow{"the route's", "GET /b", "", []string{asBob}, 200, "X-Remote-Group: system:authenticated; X-Remote-User: bob; X-Scope-Orgid: b"},
		proxyRow{"not the route's", "GET /b", "", []string{asAnn}, 403, ""},
	) {
		g.expect(row, last)
	}
}

func TestEnvoyModuleFollowsACluster(t *testing.T) {
	t.Parallel()
	const secret = "GET /api/v1/namespaces/dev/secrets/web"
	for name, downAtFirst := range map[string]bool{"that is up": false, "that is down at first": true} {
		t.Run(name, func(t *testing.T) {
			api := fakeapi.Start(t, fakeapi.Reader("reader", "secrets"), fakeapi.Bind("ann", "reader"))
			if downAtFirst {
				api.Behave(fakeapi.Behaviour{Refuse: map[string]int{"list": 500, "watch": 500}})
			}
			g := module().start(t, startIdentityEcho(t), "--policy-kubeconfig="+api.Kubeconfig, "--token-auth-file="+testkit.File(t, "tokens.csv", tokens))
			if downAtFirst {
				g.expectCaller("503", secret, asAnn)
				api.Behave(fakeapi.Behaviour{})
				g.authz.WaitForMetric("ready", 1)
			}
			g.expectCaller("ann in dev,oncall,system:authenticated", secret, asAnn)
			g.expectCaller("403", secret, asBob)
			api.Put(fakeapi.Bind("bob", "reader"))
			api.Delete(fakeapi.Bind("ann", "reader"))
			g.awaitStatus(http.StatusOK, secret, asBob)
			g.awaitStatus(http.StatusForbidden, secret, asAnn)
		})
	}
}

func TestEnvoyModuleWritesItsLastLinesAsEnvoyExits(t *testing.T) {
	t.Parallel()
	const requests = 200
	backend, _ := startEcho(t)
	decisions, audit := filepath.Join(t.TempDir(), "decisions.jsonl"), filepath.Join(t.TempDir(), "audit.jsonl")
	g := module().start(t, backend, shopFlags(t, testkit.File(t, "rbac.yaml", orderRoles()), "--decision-log="+decisions, "--audit-log-path="+audit)...)
	conn := g.connect()
	var ids []string
	for range requests {
		ids = append(ids, testkit.Must(conn.exchange("GET "+otherOrders, "", asAnn)).decisionID())
	}
	g.authz.Stop()
	for path, key := range map[string]string{decisions: "id", audit: "auditID"} {
		log := string(testkit.Must(os.ReadFile(path)))
		if i := slices.IndexFunc(ids, func(id string) bool { return strings.Count(log, fmt.Sprintf("%q:%q", key, id)) != 1 }); i >= 0 {
			t.Errorf("%s does not have decision %d of %d once", filepath.Base(path), i+1, requests)
		}
	}
}

func (g *gateway) fromConsole(path string) string {
	g.t.Helper()
	response, err := http.Get("http://" + g.authz.Address("--console-addr") + path)
	testkit.Check(g.t, err)
	defer response.Body.Close() //nolint:errcheck // It was only read.
	return string(testkit.Must(io.ReadAll(response.Body)))
}

func TestEnvoyModuleShowsItsDecisions(t *testing.T) {
	t.Parallel()
	backend, _ := startEcho(t)
	policy := testkit.File(t, "rbac.yaml", orderRoles())
	g := module().start(t, backend, shopFlags(t, policy, "--console-addr=127.0.0.1:0")...)
	refusals := g.authz.Metric(`decisions_total result="denied"`)
	g.send("GET "+ownOrders, "", asAnn)
	id := g.send("GET "+otherOrders, "", asAnn).decisionID()
	g.authz.WaitForMetric(`decisions_total result="allowed"`, 1)
	g.authz.WaitForMetric(`decisions_total result="denied"`, refusals+1)
	testkit.Eventually(t, "the console has the refusal", func() bool { return id != "" && strings.Contains(g.fromConsole("/api/decisions"), id) })
	if page := g.fromConsole("/"); !strings.Contains(page, "<title>") {
		t.Errorf("the console's page is %.200q", page)
	}

	testkit.Write(t, policy, orderRoles()+"---\n{")
	g.authz.WaitForMetric("reload_failing", 1)
	g.expectCaller("", "GET "+ownOrders, asAnn)
}

func TestEnvoyModuleOpensOnlyTheListenersThatItsFlagsName(t *testing.T) {
	t.Parallel()
	for named, flags := range [][]string{nil, {"--admin-addr=127.0.0.1:0"}} {
		g := module().newGateway(t)
		g.host(module().withFlags(append(flags, "--authorization-mode=AlwaysDeny")...).render(g, testkit.FreeAddress()))
		if got := listeningAddresses(g.authz.Pid()); len(got) != 1+named {
			t.Errorf("with %q, Envoy listens on %q, and has one listener of its own", flags, got)
		}
	}
}

// listeningAddresses are those of a process's TCP listeners, as Linux writes them.
func listeningAddresses(pid int) (addresses []string) {
	const listening = "0A"
	dir, held := fmt.Sprint("/proc/", pid), map[string]bool{}
	for _, descriptor := range testkit.Must(filepath.Glob(dir + "/fd/*")) {
		target, _ := os.Readlink(descriptor) // It may have been closed.
		held[target] = true
	}
	for _, table := range testkit.Must(filepath.Glob(dir + "/net/tcp*")) {
		for line := range strings.Lines(string(testkit.Must(os.ReadFile(table)))) {
			if fields := strings.Fields(line); fields[3] == listening && held["socket:["+fields[9]+"]"] {
				addresses = append(addresses, fields[1])
			}
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}
