//go:build e2e

package e2e_test

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// patient lets a check take long, for a test that is not about time.
func (s shipped) patient() shipped { return s.with("timeout: 0.5s", "timeout: 20s") }

func TestEnvoyOutlivesTheClosingOfIdleConnections(t *testing.T) {
	t.Parallel()
	const idleTimeout = 50 * time.Millisecond
	dir := socketDir(t)
	testkit.ServeImpatiently(t, "unix:"+dir+"/grpc.sock", idleTimeout)
	backend, _ := startEcho(t)
	conn := sidecar().patient().with("interval: 30s", "interval: 1s").run(t, backend, dir).connect()
	// Requests come just before, as and just after the server asks Envoy to go.
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 100 {
		time.Sleep(idleTimeout + time.Duration(random.IntN(4000)-2000)*time.Microsecond)
		if reply, err := conn.exchange("GET /", ""); reply.status != http.StatusOK {
			t.Fatalf("request %d: %+v, %v", i, reply, err)
		}
	}
}

func TestEnvoyGetsAnAnswerToEveryCheckOfAFlood(t *testing.T) {
	t.Parallel()
	eachBootstrap(t, func(t *testing.T, s shipped) {
		// A check that fails would pass. None may: the anonymous caller is allowed nothing.
		g := startInputTest(t, s.patient().inFilter("with_request_body: {max_request_bytes: 33554432, pack_as_bytes: true}").
			with("failure_mode_allow: false", "failure_mode_allow: true"))
		full := http.StatusServiceUnavailable
		if s.overHTTP() {
			full = http.StatusFailedDependency
		}
		var shed atomic.Int64
		var clients sync.WaitGroup
		for _, size := range []int{17 << 20, 15 << 20, 15 << 20, 15 << 20, 15 << 20, 15 << 20, 15 << 20, 1 << 20, 100} {
			conn := g.connect()
			clients.Go(func() {
				reply, err := conn.exchange("POST "+ownOrders, strings.Repeat("x", size))
				if reply.status == full {
					shed.Add(1)
				}
				if reply.decisionID() == "" || !slices.Contains([]int{400, 401, full}, reply.status) || size == 100 && reply.status != 401 {
					t.Errorf("%d bytes got %+v, %v", size, reply, err)
				}
			})
		}
		clients.Wait()
		if got := g.arrived(); got != (arrival{}) {
			t.Errorf("the backend got %s", got.request)
		}
		t.Logf("%d were shed", shed.Load())
	}, sidecar(), httpService())
}
