//go:build e2e

package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
)

// drainTime is how long Envoy keeps the connections of a listener that it has replaced.
const drainTime = 2 * time.Second

// updating is an Envoy that takes its listener from a file. Its answers name the listener's generation.
type updating struct {
	*gateway
	shape                    shipped
	backend, admin, listener string
	generation               int
}

func startUpdating(t *testing.T, s shipped, backend string, flags ...string) *updating {
	t.Helper()
	u := &updating{gateway: s.newGateway(t), shape: s, backend: backend, admin: testkit.FreeAddress(), listener: filepath.Join(t.TempDir(), "lds.yaml")}
	clusters := u.offer(flags...)
	u.host(envoy.Bootstrap(fmt.Sprintf(`node: {id: test, cluster: test}
dynamic_resources: {lds_config: {path_config_source: {path: %q}}}
static_resources:
  clusters:%s`, u.listener, clusters)), "--drain-time-s", fmt.Sprint(drainTime.Seconds()), "--drain-strategy", "immediate")
	u.authz.AdminAddress = u.admin
	return u
}

// offer writes the next listener, and returns the clusters that go with it.
func (u *updating) offer(flags ...string) (clusters string) {
	u.generation++
	s := u.shape.inManager(fmt.Sprint("server_name: generation-", u.generation)).
		below("- name: ingress", `  "@type": type.googleapis.com/envoy.config.listener.v3.Listener`).
		withFlags(append([]string{"--admin-addr=" + u.admin}, flags...)...)
	_, resources, _ := strings.Cut(string(s.render(u.gateway, u.backend)), "\n  listeners:")
	listeners, clusters, _ := strings.Cut(resources, "\n  clusters:")
	testkit.Write(u.t, u.listener, "resources:"+listeners)
	return clusters
}

func (u *updating) serves(generation int) bool {
	return u.send("GET /;", "").header.Get("Server") == fmt.Sprint("generation-", generation)
}

func (u *updating) update(flags ...string) {
	u.t.Helper()
	u.offer(flags...)
	u.proxy.WaitUntil("has the new listener", func() bool { return u.serves(u.generation) })
}

// services counts those that the module has started and stopped.
func (u *updating) services() (started, stopped int) {
	log := u.authz.Stderr.String()
	return strings.Count(log, `"message":"ready"`), strings.Count(log, `"message":"shutting down"`)
}

func TestEnvoyModuleAcrossListenerUpdates(t *testing.T) {
	t.Parallel()
	const allowed = `decisions_total result="allowed"`
	backend, _ := startEcho(t)
	anns := shopFlags(t, testkit.File(t, "rbac.yaml", orderRoles()))
	bobs := shopFlags(t, testkit.File(t, "rbac.yaml", testkit.Bind("bob", "cluster-admin", "")))
	u := startUpdating(t, module(), backend, anns...)
	expect := func(when, may, mayNot string, allows float64, wantStarted, wantStopped int) {
		t.Helper()
		if yes, no := u.send("GET "+ownOrders, "", may), u.send("GET "+ownOrders, "", mayNot); yes.status != http.StatusOK || no.status != http.StatusForbidden {
			t.Errorf("%s: got %d and %d, want 200 and 403", when, yes.status, no.status)
		}
		u.authz.WaitForMetric(allowed, allows)
		if started, stopped := u.services(); started != wantStarted || stopped != wantStopped {
			t.Errorf("%s: %d services have started and %d stopped, want %d and %d", when, started, stopped, wantStarted, wantStopped)
		}
	}
	u.authz.WaitForLog(`"message":"ready"`)
	expect("at first", asAnn, asBob, 1, 1, 0)

	old := u.connect()
	testkit.Must(old.exchange("GET /;", ""))
	u.update(anns...)
	testkit.Must(io.Copy(io.Discard, old)) // Until Envoy lets go of the old listener.
	expect("with the same flags", asAnn, asBob, 2, 1, 0)

	u.update(bobs...)
	u.authz.WaitForMetric(allowed, 0) // The new service has the address at once.
	u.authz.WaitForLog(`"message":"shutting down"`)
	expect("with other flags", asBob, asAnn, 1, 2, 1)

	u.offer("--policy=" + testkit.File(t, "broken.yaml", "{"))
	u.authz.WaitForLog("broken.yaml:")
	u.authz.WaitForLog("rejected")
	if !u.serves(u.generation - 1) {
		t.Error("a bad update has replaced the listener")
	}
	u.send("GET "+ownOrders, "", asBob)
	u.authz.WaitForMetric(allowed, 2)
}
