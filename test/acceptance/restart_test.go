package acceptance_test

import (
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// The client stands in for Envoy: it sends checks to each replica
// whose health check has just passed, and never retries.
func TestRestartingOneOfTwoReplicasRefusesNobody(t *testing.T) {
	t.Parallel()
	policy, dir := testkit.File(t, "p.yaml", testkit.Bind("a", "view", "")), t.TempDir()
	addresses := [2]string{"unix:" + filepath.Join(dir, "0"), "unix:" + filepath.Join(dir, "1")}
	start := func(i int) *testkit.Server {
		return testkit.Start(t, testkit.TrustHeaders("--policy", policy, "--grpc-addr", addresses[i], "--shutdown-delay-duration=2s")...)
	}
	var answered [2]atomic.Int64
	var done atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer done.Store(true)
	// The load comes first, to meet the replicas as they start.
	for i, address := range addresses {
		conn := testkit.Must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials())))
		t.Cleanup(func() { _ = conn.Close() })
		clients.Go(func() {
			for ; !done.Load(); time.Sleep(time.Millisecond) {
				health, _ := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
				if health.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
					conn.ResetConnectBackoff()
					continue
				}
				response, err := authv3.NewAuthorizationClient(conn).Check(t.Context(), testkit.Request("GET", pods, testkit.As("a")...))
				if err != nil || testkit.Unpack(response).Status != 200 {
					t.Errorf("replica %d was healthy, and answered %v, %v", i, response, err)
					return
				}
				answered[i].Add(1)
			}
		})
	}
	answers := func(i int) {
		t.Helper()
		before := answered[i].Load()
		testkit.Eventually(t, "the replica answers", func() bool { return answered[i].Load() > before+50 })
	}
	restarted := start(0)
	start(1)
	answers(0)
	restarted.Stop()
	answers(1)
	start(0)
	answers(0)
}
