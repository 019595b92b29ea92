//go:build e2e

package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// A signal goes to Envoy's main thread, unless that has one pending. So they come in pairs, while Go is busy.
func TestEnvoyModuleSurvivesEnvoysSignals(t *testing.T) {
	t.Parallel()
	backend, _ := startEcho(t)
	policy := testkit.File(t, "rbac.yaml", orderRoles())
	g := module().start(t, backend, shopFlags(t, policy)...)
	defer func() {
		if g.proxy.Exited() || strings.Contains(g.proxy.Output.String(), "panic") {
			t.Error("Envoy has exited, or the module has panicked")
		}
	}()

	done := make(chan struct{})
	defer close(done)
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(100 * time.Microsecond):
				g.authz.Signal(syscall.SIGHUP)
				g.authz.Signal(syscall.SIGUSR1)
			}
		}
	}()

	conn := g.connect()
	for _, count := range []int{10000, 10001} {
		var bindings strings.Builder
		for i := range count {
			bindings.WriteString(testkit.Bind(fmt.Sprint("user-", count, "-", i), "orders", "a"))
		}
		testkit.Write(t, policy, orderRoles()+bindings.String()+testkit.Bind("ann", "orders", fmt.Sprint("n", count)))
		g.proxy.WaitUntil("has reloaded", func() bool {
			var reply proxyReply
			for range 200 {
				var err error
				reply, err = conn.exchange(fmt.Sprintf("GET /tenants/n%d/orders", count), "", asAnn)
				testkit.Check(t, err)
			}
			return reply.status == http.StatusOK
		})
	}
}

// Go preempts with SIGURG, and by the time that the module is stopped, Envoy has removed its main thread's signal stack.
func TestEnvoyModuleMayBePreemptedAsEnvoyExits(t *testing.T) {
	t.Parallel()
	backend, _ := startEcho(t)
	g := module().start(t, backend, shopFlags(t, testkit.File(t, "rbac.yaml", orderRoles()))...)
	g.authz.Signal(syscall.SIGTERM)
	for giveUp := time.Now().Add(testkit.Patience); !g.proxy.Exited() && time.Now().Before(giveUp); {
		g.authz.Signal(syscall.SIGURG)
	}
	if code := g.authz.Wait(); code != 0 {
		t.Errorf("Envoy exited with %d", code)
	}
}
