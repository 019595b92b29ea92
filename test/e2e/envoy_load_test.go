//go:build e2e

package e2e_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
)

// replicated is the Compose stack's Envoy, which asks over TCP, with two servers behind it.
type replicated struct {
	*gateway
	policy    string
	flags     []string
	addresses [2]string
	replicas  [2]*testkit.Server
	// passed counts the requests that have reached the backend.
	passed atomic.Int64
}

func startReplicated(t *testing.T, edits []string, flags ...string) *replicated {
	r := &replicated{gateway: &gateway{t: t, address: testkit.FreeAddress()}, policy: testkit.File(t, "rbac.yaml", orderRoles())}
	r.flags = shopFlags(t, r.policy, append(flags, "--decision-log=off")...)
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { r.passed.Add(1) }))
	t.Cleanup(backend.Close)
	for i := range r.replicas {
		r.addresses[i] = testkit.FreeAddress()
		r.startReplica(i)
	}
	r.proxy = envoy.Start(t, envoy.Read(t, "../../examples/compose/envoy/envoy.yaml").Replace(t, append(edits,
		envoy.Socket("0.0.0.0:8000"), envoy.Socket(r.address), envoy.Socket("echo:8080"), envoy.Socket(backend.Listener.Addr().String()),
		envoy.Socket("authz:9191"), envoy.Socket(r.addresses[0])+"}\n        - endpoint:\n            address:\n              socket_address: {"+envoy.Socket(r.addresses[1]),
		// Other tests share the machine, and this one is not about time.
		"timeout: 0.5s", "timeout: 10s", "connect_timeout: 0.25s", "connect_timeout: 10s")...))
	r.waitUntilItAsks()
	return r
}

func (r *replicated) startReplica(i int) {
	r.replicas[i] = testkit.Start(r.t, append(slices.Clone(r.flags), "--grpc-addr="+r.addresses[i])...)
}

func (r *replicated) waitUntilAsked(i int) {
	decisions := func() float64 {
		sum, _ := r.replicas[i].Scrape().Sum("decisions_total")
		return sum
	}
	before := decisions()
	testkit.Eventually(r.t, fmt.Sprint("replica ", i, " is asked"), func() bool { return decisions() > before+50 })
}

// underLoad has clients ask for ann's orders and for another tenant's while steps run, and wants only these answers.
func (r *replicated) underLoad(own, other int, steps func()) {
	r.t.Helper()
	var mu sync.Mutex
	answers := map[string]int{}
	ctx, stop := context.WithCancel(r.t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	passedBefore := r.passed.Load()
	for _, path := range slices.Repeat([]string{ownOrders, otherOrders}, 4) {
		conn := r.connect()
		clients.Go(func() {
			for sent := 0; sent < 20 || ctx.Err() == nil; sent++ {
				reply, err := conn.exchange("GET "+path, "", asAnn)
				mu.Lock()
				answers[fmt.Sprint(path, " ", reply.status, " ", err)]++
				mu.Unlock()
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	steps()
	stop()
	clients.Wait()

	want := []string{fmt.Sprint(ownOrders, " ", own, " <nil>"), fmt.Sprint(otherOrders, " ", other, " <nil>")}
	passed := int(r.passed.Load() - passedBefore)
	if !slices.Equal(slices.Sorted(maps.Keys(answers)), want) || passed != answers[ownOrders+" 200 <nil>"] {
		r.t.Errorf("got %v, and %d at the backend; want only %q", answers, passed, want)
	}
	r.t.Log(answers)
}

func TestEnvoyUnderLoadAsPolicyReloads(t *testing.T) {
	t.Parallel()
	r := startReplicated(t, nil)
	r.underLoad(200, 403, func() {
		for round := range 5 {
			for _, edit := range []struct {
				policy  string
				failing float64
			}{{"kind: [", 1}, {orderRoles() + testkit.Bind(fmt.Sprint("user-", round), "orders", "b"), 0}} {
				testkit.Write(t, r.policy, edit.policy)
				for _, replica := range r.replicas {
					replica.WaitForMetric(`reload_failing files="policy"`, edit.failing)
				}
			}
		}
	})
}

func TestEnvoyUnderLoadAsReplicasStop(t *testing.T) {
	t.Parallel()
	// The delay is that of charts/kube-extauthz.
	r := startReplicated(t, nil, "--shutdown-delay-duration=15s")
	r.underLoad(200, 403, func() {
		r.waitUntilAsked(0)
		r.replicas[0].Stop()
		r.waitUntilAsked(1)
		r.flags = testkit.Overriding(r.flags, "--shutdown-delay-duration=0")
		r.startReplica(0)
		r.waitUntilAsked(0)
	})
	r.replicas[0].Stop()
	r.replicas[1].Kill()
	r.underLoad(503, 503, func() { time.Sleep(time.Second) })
}

func TestEnvoyUnderLoadAsAReplicaCrashes(t *testing.T) {
	t.Parallel()
	// As docs/envoy.md has it.
	const service = "envoy_grpc: {cluster_name: authz}"
	r := startReplicated(t, []string{"[{max_pending_requests:", "[{max_retries: 8192, max_pending_requests:", service, service + `
                retry_policy:
                  retry_on: reset
                  num_retries: 1
                  retry_back_off: {base_interval: 0.01s}
                  retry_host_predicate:
                  - name: previous_hosts
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate}`})
	r.underLoad(200, 403, func() {
		r.waitUntilAsked(0)
		r.replicas[0].Kill()
		r.waitUntilAsked(1)
		r.startReplica(0)
		r.waitUntilAsked(0)
	})
}
