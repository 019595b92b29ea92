package extauthz_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/grpccheck"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func dial(t *testing.T, server *grpc.Server) *grpc.ClientConn {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn := testkit.Must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestAnInterceptorSeesRealMessages(t *testing.T) {
	seen := make(chan string, 1)
	conn := dial(t, publish(t, new(extauthz.Service), extauthz.Snapshot{}).NewGRPCServer(grpc.UnaryInterceptor(
		func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			path := request.(*authv3.CheckRequest).GetAttributes().GetRequest().GetHttp().GetPath()
			response, err := handle(ctx, testkit.Request("GET", "/", "x-name: put-in-its-place"))
			seen <- fmt.Sprintf("%q %d", path, testkit.Unpack(response.(*authv3.CheckResponse)).Status)
			return response, err
		})))
	for want, message := range map[string]proto.Message{
		`"/nameless" 200`: testkit.Request("GET", "/nameless"),
		// No interceptor can turn what we could not read into an allow.
		`"" 400`: wrapperspb.Bytes([]byte{0xff}),
	} {
		response := new(authv3.CheckResponse)
		testkit.Check(t, conn.Invoke(t.Context(), authv3.Authorization_Check_FullMethodName, message, response))
		if got := <-seen; got != want || !strings.HasSuffix(want, fmt.Sprint(testkit.Unpack(response).Status)) {
			t.Errorf("the interceptor saw %s, want %s; the client got %v", got, want, response)
		}
	}
}

func TestObserveMayKeepAResult(t *testing.T) {
	kept := make(chan *extauthz.Result, 40)
	service := publish(t, &extauthz.Service{Observe: func(_ context.Context, r *extauthz.Result) { kept <- r }},
		extauthz.Snapshot{RemoveHeaders: []string{"x-name"}})
	client, reused := authv3.NewAuthorizationClient(dial(t, service.NewGRPCServer())), as("")
	for n := 0; n < cap(kept); n += 2 {
		testkit.Must(client.Check(t.Context(), testkit.Request("GET", "/", fmt.Sprint("x-name: user", n))))
		reused.Headers[0].Value = fmt.Sprint("user", n+1)
		service.Decide(t.Context(), reused)
	}
	for n := range cap(kept) {
		r, want := <-kept, fmt.Sprint("user", n)
		header, _ := r.Request.Headers.Get("x-name")
		if _, remove := r.BackendHeaders(); r.User.Name != want || header != want || !strings.Contains(fmt.Sprint(remove), "x-name") {
			t.Errorf("%s's result now has the user %q and the header %q, and removes %v", want, r.User.Name, header, remove)
		}
	}
}

// FuzzCheck holds every answer to being a sound one.
func FuzzCheck(f *testing.F) {
	testkit.AddCapturedChecks(f, "..")
	service := new(extauthz.Service)
	testkit.Check(f, service.Publish(extauthz.Snapshot{Authorizer: engines.AlwaysAllow{}, Authenticator: extauthz.AuthenticatorFunc(
		func(_ context.Context, r *attributes.Request) (attributes.User, error) {
			group, _ := r.Headers.Get("x-note")
			return attributes.User{Name: r.Host, Groups: []string{group}}, nil
		})}))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		response := new(authv3.CheckResponse)
		if err := proto.Unmarshal(service.CheckEncoded(t.Context(), encoded), response); err != nil {
			t.Fatalf("the answer does not decode: %v", err)
		}
		malformed := grpccheck.Decode(encoded, new(attributes.Request)) != nil
		if allowed := response.GetStatus().GetCode() == 0; allowed != (response.GetOkResponse() != nil) || allowed && malformed ||
			strings.Contains(response.GetDeniedResponse().GetBody(), "internal error") {
			t.Fatalf("unsound answer: %v", response)
		}
	})
}
