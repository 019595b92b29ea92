package extauthz_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/protobuf/proto"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestAnAnswerEchoesLittle(t *testing.T) {
	long := strings.Repeat("<", 60<<10)
	service := publish(t, new(extauthz.Service), extauthz.Snapshot{Authorizer: authorizerFunc(func() (engines.Decision, error) {
		return engines.Decision{Verdict: engines.NoOpinion, Reason: long}, nil
	})})
	part := long[:9<<10]
	for _, c := range []struct {
		method, target string
		status         int
	}{
		{"GET", "/" + long, 403},
		{"GET", "/apis/" + strings.Join([]string{part, part, "namespaces", part, part, part, part}, "/"), 403},
		{strings.Repeat("M", 15<<20), "/", 400},
	} {
		response := testkit.Must(service.Check(t.Context(), testkit.Request(c.method, c.target, "x-name: ann")))
		if status, size := testkit.Unpack(response).Status, proto.Size(response); status != c.status || size > 128<<10 {
			t.Errorf("%.20s %.20s: got %d in %d bytes", c.method, c.target, status, size)
		}
	}
}

// holder is an engine that keeps the requests of the user "slow" in flight until it is released.
type holder struct{ arrived, released chan struct{} }

func (h holder) Authorize(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
	if a.User.Name == "slow" {
		h.arrived <- struct{}{}
		<-h.released
	}
	return engines.Decision{Verdict: engines.Allow}, nil
}

// sender makes a request as a user, with a body of that size, and returns the status.
type sender func(user string, bytes int) int

func overGRPC(options ...grpc.CallOption) func(*testing.T, *extauthz.Service) sender {
	return func(t *testing.T, service *extauthz.Service) sender {
		conn := dial(t, service.NewGRPCServer())
		return func(user string, bytes int) int {
			request := testkit.Request("POST", "/", "x-name: "+user)
			request.Attributes.Request.Http.RawBody = make([]byte, bytes)
			var compression []grpc.CallOption
			if bytes > 0 {
				compression = options
			}
			response, err := authv3.NewAuthorizationClient(conn).Check(t.Context(), request, compression...)
			if err != nil {
				t.Errorf("the call failed: %v", err)
				return 0
			}
			return testkit.Unpack(response).Status
		}
	}
}

func overHTTP(handler func(*extauthz.Service) http.Handler, path, bodyFormat string) func(*testing.T, *extauthz.Service) sender {
	return func(t *testing.T, service *extauthz.Service) sender {
		server := httptest.NewServer(handler(service))
		t.Cleanup(server.Close)
		return func(user string, bytes int) int {
			request := testkit.Must(http.NewRequest(http.MethodPost, server.URL+path, strings.NewReader(fmt.Sprintf(bodyFormat, strings.Repeat(" ", bytes)))))
			request.Header.Set("x-name", user)
			response, err := server.Client().Do(request)
			if err != nil {
				t.Errorf("the call failed: %v", err)
				return 0
			}
			_ = response.Body.Close()
			return response.StatusCode
		}
	}
}

func TestBytesInFlightAreBounded(t *testing.T) {
	httpChecks := func(s *extauthz.Service) http.Handler { return s.HTTPCheckHandler(extauthz.HTTPEnvoy, "") }
	const review = `{"spec": {"nonResourceAttributes": {"verb": "get", "path": "/"}}}%s`
	for _, c := range []struct {
		name  string
		start func(*testing.T, *extauthz.Service) sender
		// Two requests of this size fill the half of the limit that large ones may take.
		limit, bytes int
		ok, full     int
	}{
		{"gRPC", overGRPC(), 5 << 20, 1 << 20, 200, 503},
		{"gRPC that says it is not compressed", overGRPC(grpc.UseCompressor("identity")), 5 << 20, 1 << 20, 200, 503},
		{"compressed gRPC", overGRPC(grpc.UseCompressor(gzip.Name)), 35 << 20, 1 << 20, 200, 503},
		{"HTTP", overHTTP(httpChecks, "/", "%s"), 5 << 20, 1 << 20, 200, 424},
		{"reviews", overHTTP((*extauthz.Service).ReviewHandler, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review), 5 << 20, 128 << 10, 201, 503},
	} {
		t.Run(c.name, func(t *testing.T) {
			engine := holder{make(chan struct{}), make(chan struct{})}
			send := c.start(t, publish(t, &extauthz.Service{MaxBytesInFlight: int64(c.limit)}, extauthz.Snapshot{Authorizer: engine}))
			expect := func(what string, got, want int) {
				if got != want {
					t.Errorf("%s got %d, want %d", what, got, want)
				}
			}
			var slow sync.WaitGroup
			for range 2 {
				slow.Go(func() { expect("a slow request", send("slow", c.bytes), c.ok) })
				<-engine.arrived
			}
			expect("one more large request", send("ann", c.bytes), c.full)
			expect("an ordinary request", send("ann", 0), c.ok)
			close(engine.released)
			slow.Wait()
			for range 10 {
				expect("a large request afterwards", send("ann", c.bytes), c.ok)
			}
		})
	}
}
