//go:build e2e

package e2e_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/net/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestEnvoyBeforeAGRPCService(t *testing.T) {
	t.Parallel()
	const routes = `apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes: [{name: health, match: {grpc: "grpc.health.v1.Health/{method}"}, require: [{verb: list, resource: orders, namespace: "{header.x-tenant}"}]}]`
	eachBootstrap(t, func(t *testing.T, s shipped) {
		listener, backend, service := testkit.Must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer(), health.NewServer()
		healthv1.RegisterHealthServer(backend, service)
		go func() { _ = backend.Serve(listener) }()
		t.Cleanup(backend.Stop)
		g := s.below("connect_timeout: 1s", http2Options).start(t, listener.Addr().String(), "--routes="+testkit.File(t, "routes.yaml", routes),
			"--policy="+testkit.File(t, "rbac.yaml", orderRoles()), "--token-auth-file="+testkit.File(t, "tokens.csv", tokens))
		conn := testkit.Must(grpc.NewClient("passthrough:///"+g.address, grpc.WithTransportCredentials(insecure.NewCredentials())))
		defer conn.Close() //nolint:errcheck // The test is over by then.
		client := healthv1.NewHealthClient(conn)

		ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
		defer cancel()
		expect := func(want codes.Code, says string, pairs ...string) grpc.ServerStreamingClient[healthv1.HealthCheckResponse] {
			t.Helper()
			ctx := metadata.AppendToOutgoingContext(ctx, pairs...)
			_, unary := client.Check(ctx, &healthv1.HealthCheckRequest{})
			stream := testkit.Must(client.Watch(ctx, &healthv1.HealthCheckRequest{}))
			_, streaming := stream.Recv()
			for _, err := range []error{unary, streaming} {
				if status.Code(err) != want || !strings.Contains(status.Convert(err).Message(), says) {
					t.Errorf("%q: got %v, want %s with %q", pairs, err, want, says)
				}
			}
			return stream
		}
		stream := expect(codes.OK, "", "authorization", "Bearer ann-token", "x-tenant", "a")
		expect(codes.Unauthenticated, "Unauthorized", "x-tenant", "a")
		expect(codes.Unauthenticated, "Unauthorized", "authorization", "Bearer unknown", "x-tenant", "a")
		expect(codes.PermissionDenied, `cannot list resource \"orders\"`, "authorization", "Bearer ann-token", "x-tenant", "b")
		expect(codes.Internal, "is missing", "authorization", "Bearer ann-token")

		if g.isModule() {
			return
		}
		g.authz.Stop()
		expect(codes.Unavailable, "", "authorization", "Bearer ann-token", "x-tenant", "a")
		service.Shutdown()
		if update, err := stream.Recv(); update.GetStatus() != healthv1.HealthCheckResponse_NOT_SERVING {
			t.Errorf("the stream that was allowed got %v, %v", update, err)
		}
	}, sidecar(), httpService(), module())
}

func TestEnvoyRefusesACallThatHasWaitedForAWebhook(t *testing.T) {
	t.Parallel()
	for want, answer := range map[codes.Code]string{codes.PermissionDenied: `{"status": {"allowed": false}}`, codes.Unavailable: "no review"} {
		webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) }))
		t.Cleanup(webhook.Close)
		eachBootstrap(t, func(t *testing.T, s shipped) {
			g := s.below("connect_timeout: 1s", http2Options).start(t, startGRPCBackend(t), webhookFlags(kubeconfigOf(t, webhook))...)
			conn := testkit.Must(grpc.NewClient("passthrough:///"+g.address, grpc.WithTransportCredentials(insecure.NewCredentials())))
			defer conn.Close() //nolint:errcheck // The test is over by then.
			var trailer metadata.MD
			_, err := healthv1.NewHealthClient(conn).Check(t.Context(), &healthv1.HealthCheckRequest{}, grpc.Trailer(&trailer))
			if status.Code(err) != want || len(trailer.Get("x-authz-decision-id")) != 1 {
				t.Errorf("got %v with %v, want %s from us", err, trailer, want)
			}
		}, sidecar(), module())
	}
}

func TestEnvoyCarriesAWebSocket(t *testing.T) {
	t.Parallel()
	backend := httptest.NewServer(websocket.Handler(func(socket *websocket.Conn) {
		_ = websocket.Message.Send(socket, "hello "+socket.Request().Header.Get("X-Remote-User"))
		_, _ = io.Copy(socket, socket)
	}))
	t.Cleanup(backend.Close)
	eachBootstrap(t, func(t *testing.T, s shipped) {
		g := s.start(t, backend.Listener.Addr().String(), shopFlags(t, testkit.File(t, "rbac.yaml", orderRoles()))...)
		open := func(path string) (*websocket.Conn, error) {
			config := testkit.Must(websocket.NewConfig("ws://shop.example.com"+path, "https://app.example.com"))
			config.Header = http.Header{"Authorization": {"Bearer ann-token"}, "X-Remote-User": {"root"}}
			return websocket.NewClient(config, g.connect().Conn)
		}
		if _, err := open(otherOrders); err != websocket.ErrBadStatus { //nolint:errorlint // The library returns it as it is.
			t.Errorf("another tenant's socket: %v", err)
		}
		socket, err := open(ownOrders)
		testkit.Check(t, err)
		testkit.Check(t, websocket.Message.Send(socket, "ping"))
		for _, want := range []string{"hello ann", "ping"} {
			var got string
			if err := websocket.Message.Receive(socket, &got); got != want {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		}
	}, sidecar(), edge(), httpService(), module())
}

func TestEnvoyLetsAPageReadARefusal(t *testing.T) {
	t.Parallel()
	backend, last := startEcho(t)
	g := edge().start(t, backend, "--policy="+testkit.File(t, "rbac.yaml", testkit.Bind("ann", "view", "a")), "--token-auth-file="+testkit.File(t, "tokens.csv", tokens))
	const pods, page, stranger = "/api/v1/namespaces/a/pods", "https://app.example.com", "https://other.example.com"

	preflight := g.send("OPTIONS "+pods, "", "Origin: "+page, "Access-Control-Request-Method: DELETE", "Access-Control-Request-Headers: authorization")
	if preflight.status != 200 || preflight.header.Get("Access-Control-Allow-Origin") != page ||
		!strings.Contains(preflight.header.Get("Access-Control-Allow-Headers"), "authorization") {
		t.Errorf("a preflight got %+v", preflight)
	}
	// The CORS filter passes on what it does not answer, so that must be checked.
	if reply := g.send("OPTIONS "+pods, "", "Origin: "+stranger, "Access-Control-Request-Method: DELETE"); reply.status != 403 || last.Load() != nil {
		t.Errorf("another origin's preflight got %+v, and the backend got %+v", reply, last.Load())
	}
	for _, c := range []struct {
		method, token string
		status        int
	}{{"GET", asAnn, 200}, {"DELETE", asAnn, 403}, {"GET", "Authorization: Bearer unknown", 401}} {
		for origin, readable := range map[string]string{page: page, stranger: ""} {
			reply := g.send(c.method+" "+pods, "", c.token, "Origin: "+origin)
			if reply.status != c.status || reply.header.Get("Access-Control-Allow-Origin") != readable ||
				strings.Contains(reply.header.Get("Access-Control-Expose-Headers"), "x-authz-decision-id") != (readable != "") {
				t.Errorf("%+v from %s: got %+v", c, origin, reply)
			}
		}
	}
}
