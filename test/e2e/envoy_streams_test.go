//go:build e2e

package e2e_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// openStream returns once the backend has sent something. wait returns when the stream ends, or ctx does.
type openStream func(ctx context.Context, g *gateway, token string) (wait func())

// startStreamingBackend serves WebSockets, and answers that never end.
func startStreamingBackend(t *testing.T) string {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("X-Envoy-Upstream-Stream-Duration-Ms"); got != "" {
			t.Errorf("the backend got the duration %s", got)
		}
		if r.Header.Get("Upgrade") != "" {
			websocket.Handler(func(socket *websocket.Conn) { _, _ = io.Copy(socket, socket) }).ServeHTTP(w, r)
			return
		}
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(backend.Close)
	return backend.Listener.Addr().String()
}

func startGRPCBackend(t *testing.T) string {
	listener, backend := testkit.Must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	healthv1.RegisterHealthServer(backend, health.NewServer())
	go func() { _ = backend.Serve(listener) }()
	t.Cleanup(backend.Stop)
	return listener.Addr().String()
}

// overHTTP1 opens a stream as a client that asks Envoy never to end it.
func overHTTP1(target string, status int, headers ...string) openStream {
	return func(ctx context.Context, g *gateway, token string) func() {
		conn := g.connect()
		_, err := io.WriteString(conn, head("GET "+target, append([]string{
			testkit.Bearer(token), "X-Envoy-Upstream-Stream-Duration-Ms: 0", "X-Envoy-Upstream-Rq-Timeout-Ms: 0",
		}, headers...)...))
		testkit.Check(g.t, err)
		response, err := http.ReadResponse(conn.answers, nil) //nolint:bodyclose // The connection is closed with the test.
		if err != nil || response.StatusCode != status {
			g.t.Fatalf("%s as %s: got %+v, %v", target, token, response, err)
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		return func() { _, _ = io.Copy(io.Discard, conn.answers) }
	}
}

func overGRPC(ctx context.Context, g *gateway, token string) func() {
	conn := testkit.Must(grpc.NewClient("passthrough:///"+g.address, grpc.WithTransportCredentials(insecure.NewCredentials())))
	g.t.Cleanup(func() { _ = conn.Close() })
	stream := testkit.Must(healthv1.NewHealthClient(conn).Watch(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token), &healthv1.HealthCheckRequest{}))
	_, err := stream.Recv()
	testkit.Check(g.t, err)
	return func() { _, _ = stream.Recv() }
}

// streamKind is a way to open a stream, and a gateway whose backend serves it.
type streamKind struct {
	name string
	g    *gateway
	open openStream
}

func startStreamKinds(t *testing.T, s shipped, flags ...string) []streamKind {
	plain, calls := s.start(t, startStreamingBackend(t), flags...), s.below("connect_timeout: 1s", http2Options).start(t, startGRPCBackend(t), flags...)
	upgrade := []string{"Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==", "Origin: http://a"}
	return []streamKind{
		{s.file + ": a watch", plain, overHTTP1("/pods?watch=1", 200)},
		{s.file + ": a WebSocket", plain, overHTTP1("/", 101, upgrade...)},
		{s.file + ": an event stream", plain, overHTTP1("/", 200, "Accept: text/event-stream")},
		{s.file + ": a gRPC stream", calls, overGRPC},
	}
}

func streamRoutesFlag(t *testing.T) string {
	return "--routes=" + testkit.File(t, "routes.yaml", `{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [
  {name: outlive, match: {path: /outlive}, require: [{nonResourceURL: /}], streams: outlive},
  {name: rest, match: {path: "/{rest...}"}, require: [{nonResourceURL: /}]}]}`)
}

// overEverything is a user's Grant or DenyRule for all those routes.
func overEverything(kind, user, terms string) string {
	const rules = "rules: [{nonResourceURLs: ['*'], verbs: ['*']}]"
	return fmt.Sprintf("---\n{apiVersion: kube-extauthz.github.io/v1, kind: %s, metadata: {name: %s}, spec: {subjects: [{kind: User, name: %[2]s}], %s, %s}}\n", kind, user, rules, terms)
}

func TestEnvoyEndsAStreamWhenItsAccessEnds(t *testing.T) {
	t.Parallel()
	policy, keys := testkit.File(t, "policy.yaml", ""), testkit.File(t, "keys.yaml", "")
	flags := []string{streamRoutesFlag(t), "--policy=" + policy, "--api-keys=" + keys}
	kinds := append(startStreamKinds(t, sidecar(), flags...), startStreamKinds(t, httpService(), flags...)...)

	// Everything runs by now, so the streams can be opened well before this.
	end := time.Now().Add(8 * time.Second).Truncate(time.Second)
	instant := "'" + end.Format(time.RFC3339) + "'"
	testkit.Write(t, keys, testkit.APIKey("key", "stays", "expires: "+instant)+testkit.APIKey("grant", "granted")+testkit.APIKey("window", "frozen")+testkit.APIKey("stays", "stays"))
	testkit.Write(t, policy, overEverything("Grant", "stays", "namespaces: ['*']")+overEverything("Grant", "granted", "namespaces: ['*'], expires: "+instant)+
		overEverything("Grant", "frozen", "namespaces: ['*']")+overEverything("DenyRule", "frozen", "notBefore: "+instant))
	ctx, cancel := context.WithDeadline(t.Context(), end.Add(10*time.Second))
	defer cancel()
	var ending, lasting sync.WaitGroup
	lasts := func(name string, wait func()) {
		lasting.Go(func() {
			if wait(); ctx.Err() == nil {
				t.Errorf("%s was ended", name)
			}
		})
	}
	for _, k := range kinds {
		testkit.Eventually(t, "the files load", func() bool { return strings.Contains(k.g.authz.Stderr.String(), `"objects":4`) })
		for _, token := range []string{"key", "grant", "window"} {
			wait := k.open(ctx, k.g, token)
			ending.Go(func() {
				if wait(); ctx.Err() != nil || time.Now().Before(end) {
					t.Errorf("%s ended %s after its %s did", k.name, time.Since(end), token)
				}
			})
		}
		lasts(k.name+" whose access goes on", k.open(ctx, k.g, "stays"))
	}
	lasts("a stream on a route with streams: outlive", func() func() {
		conn := kinds[0].g.connect()
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		return func() { _, _ = conn.exchange("GET /outlive?watch=1", "", testkit.Bearer("key")) }
	}())
	ending.Wait()
	time.Sleep(200 * time.Millisecond)
	cancel()
	lasting.Wait()
}

func TestEnvoyKeepsARoutesTimeoutWhateverAClientAsks(t *testing.T) {
	t.Parallel()
	eachBootstrap(t, func(t *testing.T, s shipped) {
		backend := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		t.Cleanup(backend.Close)
		g := s.with("timeout: 60s", "timeout: 0.2s").start(t, backend.Listener.Addr().String(), "--authorization-mode=AlwaysAllow")
		if reply := g.send("GET /", "", "X-Envoy-Upstream-Rq-Timeout-Ms: 0", "X-Forwarded-For: 10.0.0.1", "X-Envoy-Internal: true"); reply.status != http.StatusGatewayTimeout {
			t.Errorf("got %+v", reply)
		}
	}, sidecar(), httpService(), edge(), module())
}
