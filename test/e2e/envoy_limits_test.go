//go:build e2e

package e2e_test

import (
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestEnvoyOutlivesTheClosingOfIdleConnections(t *testing.T) {
	t.Parallel()
	const idleTimeout = 50 * time.Millisecond
	dir := testkit.SocketDir(t)
	testkit.ServeImpatiently(t, "unix:"+dir+"/grpc.sock", idleTimeout)
	backend, _ := startEcho(t)
	conn := sidecar().with("interval: 30s", "interval: 1s").run(t, backend, dir).connect()
	// Requests come just before, as and just after the server asks Envoy to go.
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 100 {
		time.Sleep(idleTimeout + time.Duration(random.IntN(4000)-2000)*time.Microsecond)
		if reply, err := conn.exchange("GET /", ""); reply.status != http.StatusOK {
			t.Fatalf("request %d: %+v, %v", i, reply, err)
		}
	}
}

// failingOpen sends bodies, and lets a request pass if its check fails. So none may fail.
func (s shipped) failingOpen() shipped {
	return s.inFilter("with_request_body: {max_request_bytes: 33554432, pack_as_bytes: true}").with("failure_mode_allow: false", "failure_mode_allow: true")
}

func TestEnvoyGetsAnAnswerToAnOversizedCheck(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("a", 50_000)
	for _, c := range []struct {
		envoy         shipped
		request, body string
		headers       []string
		want          string
	}{
		{sidecar(), "POST " + ownOrders, strings.Repeat("x", 17<<20), nil, "400 by us"},
		{httpService(), "POST " + ownOrders, strings.Repeat("x", 17<<20), nil, "401 by us"},
		{httpService(), "GET /healthz", "", []string{"X-Remote-User: root", "X-Remote-1" + long + ": 1", "X-Remote-2" + long + ": 2"}, "400 by us"},
	} {
		g := startInputTest(t, c.envoy.failingOpen())
		if got := g.describe(g.send(c.request, c.body, c.headers...), func(arrival) string { return "passes" }); got != c.want {
			t.Errorf("%s through %s: got %s, want %s", c.request, c.envoy.file, got, c.want)
		}
	}
}

func TestEnvoyGetsAnAnswerToACheckThatIsShed(t *testing.T) {
	t.Parallel()
	// It has room for no large check, and would allow any.
	service := &extauthz.Service{MaxBytesInFlight: 1 << 20}
	testkit.Check(t, service.Publish(extauthz.Snapshot{Authorizer: engines.AlwaysAllow{}, Authenticator: &identity.Chain{Anonymous: true}}))
	dir, overGRPC, overHTTP := testkit.SocketDir(t), service.NewGRPCServer(), &http.Server{Handler: service.HTTPCheckHandler(extauthz.HTTPEnvoy, "")}
	grpcSocket, httpSocket := testkit.Must(net.Listen("unix", dir+"/grpc.sock")), testkit.Must(net.Listen("unix", dir+"/http.sock"))
	go func() { _ = overGRPC.Serve(grpcSocket) }()
	go func() { _ = overHTTP.Serve(httpSocket) }()
	defer overGRPC.Stop()
	defer overHTTP.Close() //nolint:errcheck // The test is over by then.

	backend, _ := startEcho(t)
	for full, s := range map[int]shipped{http.StatusServiceUnavailable: sidecar(), http.StatusFailedDependency: httpService()} {
		g := s.failingOpen().run(t, backend, dir)
		for range 10 {
			if reply := g.send("POST /", strings.Repeat("x", 4<<20)); reply.status != full || reply.decisionID() == "" {
				t.Errorf("%s: a large request got %+v, want our %d", s.file, reply, full)
			}
			if reply := g.send("POST /", "x"); reply.status != http.StatusOK {
				t.Errorf("%s: a small request got %+v", s.file, reply)
			}
		}
	}
}
