//go:build soak

package acceptance_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

var soakTime = flag.Duration("soak", time.Minute, "how long TestSoak keeps up its load")

// soak is a server under load whose files keep changing.
type soak struct {
	*testing.T
	server                 *testkit.Server
	hook                   *httptest.Server
	dir, kubeconfig        string
	generation             int
	checks, stalledAnswers atomic.Int64
}

func TestSoak(t *testing.T) {
	// The collector's target then follows the live heap closely, and stands for it.
	t.Setenv("GOGC", "50")
	s := &soak{T: t, dir: t.TempDir(), hook: httptest.NewServer(http.HandlerFunc(kube.AnswerOrStall))}
	t.Cleanup(s.hook.Close)
	s.kubeconfig = testkit.File(t, "kubeconfig", fmt.Sprintf("{apiVersion: v1, kind: Config, current-context: c, "+
		"contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", s.hook.URL))
	s.writePolicy("")
	s.writeOthers()
	s.server = testkit.Start(t, testkit.TrustHeaders("--policy", s.path("policy.yaml"), "--routes", s.path("routes.yaml"),
		"--authorization-config", s.path("authz.yaml"), "--decision-log", filepath.Join(t.TempDir(), "log"))...)

	s.run(*soakTime / 4)
	warm := s.rest()
	s.run(*soakTime * 3 / 4)
	end := s.rest()
	t.Logf("%d checks, %d of them cut off from the webhook; %d good and %d broken reloads", s.checks.Load(), s.stalledAnswers.Load(), s.generation, s.generation)
	t.Logf("warm: %+v", warm)
	t.Logf("end:  %+v", end)
	if end.goroutines > warm.goroutines+2 || end.descriptors > warm.descriptors+2 || end.series > warm.series+10 || end.heapKiB > warm.heapKiB*5/4+2048 {
		t.Error("something leaks")
	}
	if s.stalledAnswers.Load() == 0 || s.generation < 2 || s.server.Metric("internal_errors_total") > 0 {
		t.Error("want stalls, reloads, and no internal error")
	}
}

func (s *soak) path(name string) string { return filepath.Join(s.dir, name) }

// writePolicy renames every object in each generation, so whatever keeps an old one grows.
func (s *soak) writePolicy(more string) {
	role := fmt.Sprint("role", s.generation)
	var text strings.Builder
	text.WriteString(testkit.ClusterRole(role, `{apiGroups: [""], resources: [pods], verbs: [list]}`) + testkit.Bind("steady", role, ""))
	for i := range 300 {
		text.WriteString(testkit.Bind(fmt.Sprint("member", s.generation, "-", i), role, ""))
	}
	testkit.Write(s, s.path("policy.yaml"), text.String()+more)
}

// writeOthers renames the route and the webhook, which replaces its engine and connections.
func (s *soak) writeOthers() {
	testkit.Write(s, s.path("routes.yaml"), routeMapHead+fmt.Sprintf("- {name: r%d, match: {path: '/{rest...}'}, kubernetes: {}}\n", s.generation))
	testkit.Write(s, s.path("authz.yaml"), authorizationConfig("{type: RBAC, name: rbac}", fmt.Sprintf(
		"{type: Webhook, name: w%d, webhook: {timeout: 3s, subjectAccessReviewVersion: v1, failurePolicy: Deny, "+
			"connectionInfo: {type: KubeConfigFile, kubeConfigFile: %q}}}", s.generation/3, s.kubeconfig)))
}

func (s *soak) run(length time.Duration) {
	ctx, cancel := context.WithTimeout(s.Context(), length)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer cancel()
	for user, want := range map[string]int{"steady": 200, "intruder": 403, "guest%d": 200, "stranger%d": 403, "stalled%d": 503} {
		for range 2 {
			clients.Go(func() {
				for ctx.Err() == nil && !s.Failed() {
					s.session(ctx, user, want)
				}
			})
		}
	}
	for ctx.Err() == nil && !s.Failed() {
		s.changeFiles()
	}
}

// session sends some checks on a connection of its own. A "%d" in user is one of 50.
func (s *soak) session(ctx context.Context, user string, want int) {
	conn := testkit.Must(grpc.NewClient(s.server.GRPCAddress, grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close() //nolint:errcheck // No call is in flight.
	timeout := testkit.Patience
	if want == 503 {
		timeout = 300 * time.Millisecond
	}
	for i := 0; i < 200 && ctx.Err() == nil; i++ {
		name := strings.Replace(user, "%d", fmt.Sprint(rand.IntN(50)), 1)
		call, cancel := context.WithTimeout(s.Context(), timeout)
		response, err := authv3.NewAuthorizationClient(conn).Check(call, testkit.Request("GET", pods, testkit.As(name)...))
		cancel()
		s.checks.Add(1)
		switch {
		case want == 503 && status.Code(err) == codes.DeadlineExceeded: // A busy machine may answer late.
		case err != nil || testkit.Unpack(response).Status != want:
			s.Errorf("%s: want %d, got %v, %v", name, want, response, err)
			return
		case want == 503:
			s.stalledAnswers.Add(1)
		}
	}
}

func (s *soak) changeFiles() {
	last := testkit.As(fmt.Sprint("member", s.generation, "-0"))
	s.writePolicy(testkit.Bind("intruder", "cluster-admin", "") + "---\n{")
	s.server.WaitForMetric("reload_failing", 1)
	waitForStatus(s.T, s.server, 200, last...)

	s.generation++
	s.writeOthers()
	s.writePolicy("")
	if s.generation%4 == 0 {
		s.server.Signal(syscall.SIGHUP)
	}
	waitForStatus(s.T, s.server, 200, testkit.As(fmt.Sprint("member", s.generation, "-0"))...)
	if got := s.server.Status("GET", pods, last...); got != 403 {
		s.Errorf("generation %d: a revoked user got %d", s.generation, got)
	}
	s.server.WaitForMetric("reload_failing", 0)
}

type footprint struct{ goroutines, descriptors, series, heapKiB int }

// rest returns the least that the server holds while calls run out and garbage is collected.
func (s *soak) rest() (least footprint) {
	for i := range 20 {
		s.hook.CloseClientConnections()
		for range 100 {
			s.server.Status("GET", pods, testkit.As("steady")...)
		}
		time.Sleep(250 * time.Millisecond)
		metrics := s.server.Scrape()
		value := func(name string) int {
			sum, series := metrics.Sum(name)
			if series == 0 {
				s.Fatalf("there is no %s", name)
			}
			return int(sum)
		}
		now := footprint{value("go_goroutines"), value("process_open_fds"), strings.Count(string(metrics), "\n"), value("go_memstats_next_gc_bytes") >> 10}
		if i == 0 {
			least = now
		}
		least = footprint{min(least.goroutines, now.goroutines), min(least.descriptors, now.descriptors), min(least.series, now.series), min(least.heapKiB, now.heapKiB)}
	}
	return least
}
