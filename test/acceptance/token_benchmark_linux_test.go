package acceptance_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// threadTime is the CPU time of a process's threads. /proc/PID/stat has it only in steps of 10 ms.
func threadTime(b *testing.B, pid int) (total time.Duration) {
	for _, path := range testkit.Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
		var nanoseconds int64
		_, err := fmt.Sscan(string(testkit.Must(os.ReadFile(path))), &nanoseconds)
		testkit.Check(b, err)
		total += time.Duration(nanoseconds)
	}
	return total
}

// One server takes both kinds of check in alternating batches, so that a noisy
// machine weighs on both alike. An iteration is one batch of each.
func BenchmarkTokenAgainstHeaders(b *testing.B) {
	const callers, checksEach = 16, 100
	issuer := testkit.StartIssuer(b)
	server := testkit.Start(b, testkit.TrustHeaders(issuersFlag(b, issuer), "--decision-log=off",
		"--policy", testkit.File(b, "policy.yaml", testkit.Bind("alice", "view", "")))...)
	headers := testkit.Request("GET", pods, testkit.As("alice", "dev", "oncall")...)
	token := testkit.Request("GET", pods, testkit.Bearer(issuer.Token(testkit.Claims{"groups": []string{"dev", "oncall"}})))

	type cost struct{ cpu, wall time.Duration }
	batch := func(request *authv3.CheckRequest, total *cost) {
		cpu, began := threadTime(b, server.Pid()), time.Now()
		var running sync.WaitGroup
		for range callers {
			running.Go(func() {
				for range checksEach {
					if response, err := server.Client.Check(b.Context(), request); err != nil || response.GetStatus().GetCode() != 0 {
						b.Errorf("got %v, %v", response, err)
						return
					}
				}
			})
		}
		running.Wait()
		total.wall += time.Since(began)
		total.cpu += threadTime(b, server.Pid()) - cpu
	}
	batch(headers, new(cost))
	batch(token, new(cost))
	var byHeaders, byToken cost
	for b.Loop() {
		batch(headers, &byHeaders)
		batch(token, &byToken)
	}
	checks := float64(b.N * callers * checksEach)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(byHeaders.cpu)/checks, "header-cpu-ns/check")
	b.ReportMetric(float64(byToken.cpu)/checks, "token-cpu-ns/check")
	b.ReportMetric(float64(byToken.cpu)/float64(byHeaders.cpu), "cpu-ratio")
	b.ReportMetric(float64(byToken.wall)/float64(byHeaders.wall), "wall-ratio")
}
