package extauthz_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/extauthz/load"
)

const clerk = "Bearer demo-north-clerk-token"

// startShop protects the example shop, whose clerk may see the orders of the tenant "north" only.
func startShop() *load.Service {
	service, err := load.Start(context.Background(), load.Config{Flags: []string{
		"--policy=../examples/shop/policy", "--routes=../examples/shop/routes.yaml", "--token-auth-file=../examples/shop/tokens.csv",
	}})
	if err != nil {
		log.Fatal(err)
	}
	return service
}

func clerksCheck(path string) *authv3.CheckRequest {
	return &authv3.CheckRequest{Attributes: &authv3.AttributeContext{Request: &authv3.AttributeContext_Request{
		Http: &authv3.AttributeContext_HttpRequest{Method: "GET", Path: path, Headers: map[string]string{"authorization": clerk}},
	}}}
}

func ExampleService_Middleware() {
	service := startShop()
	defer service.Close()
	handler := service.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		a, _ := extauthz.AttributesFrom(r.Context())
		fmt.Println(a.User.Name, "may", a.Verb, a.Resource, "in", a.Namespace)
	}))
	for _, path := range []string{"/v1/tenants/north/orders", "/v1/tenants/south/orders"} {
		request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", clerk)
		handler.ServeHTTP(response, request)
		fmt.Println(response.Code)
	}
	// Output:
	// north-clerk may list orders in north
	// 200
	// 403
}

func ExampleService_Decide() {
	service := startShop()
	defer service.Close()
	for _, path := range []string{"/v1/tenants/north/orders", "/v1/tenants/south/orders"} {
		result := service.Decide(context.Background(), attributes.Request{Method: "GET", Target: path, Headers: attributes.Headers{
			{Name: "authorization", Value: clerk}, {Name: "x-remote-extra-scopes", Value: "forged"},
		}})
		if result.Passes() {
			set, remove := result.BackendHeaders()
			fmt.Println("set", set)
			fmt.Println("remove", remove)
		} else {
			_, body := result.Refusal()
			fmt.Printf("answer %d %.16s...\n", result.Status, body)
		}
	}
	// Output:
	// set [{x-remote-user north-clerk} {x-remote-group north-staff,system:authenticated}]
	// remove [authorization impersonate-group impersonate-uid impersonate-user x-remote-extra-scopes x-remote-uid]
	// answer 403 {"kind":"Status"...
}

func ExampleService_Check() {
	service := startShop()
	defer service.Close()
	response, _ := service.Check(context.Background(), clerksCheck("/v1/tenants/south/orders"))
	fmt.Println(response.GetDeniedResponse().GetStatus().GetCode())
	// Output: Forbidden
}

func ExampleService_NewGRPCServer() {
	service := startShop()
	defer service.Close()
	server := service.NewGRPCServer(grpc.UnaryInterceptor(
		func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if check, ok := request.(*authv3.CheckRequest); ok {
				fmt.Println("checking", check.GetAttributes().GetRequest().GetHttp().GetPath())
			}
			return handle(ctx, request)
		}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	// Envoy would be the client.
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	response, err := authv3.NewAuthorizationClient(conn).Check(context.Background(), clerksCheck("/v1/tenants/north/orders"))
	fmt.Println("allowed:", response.GetOkResponse() != nil, err)
	// Output:
	// checking /v1/tenants/north/orders
	// allowed: true <nil>
}

func ExampleService_HTTPCheckHandler() {
	service := startShop()
	defer service.Close()
	// This is how Caddy and Traefik ask.
	check, answer := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
	check.Header.Set("X-Forwarded-Method", "GET")
	check.Header.Set("X-Forwarded-Uri", "/v1/tenants/north/orders")
	check.Header.Set("Authorization", clerk)
	service.HTTPCheckHandler(extauthz.HTTPForwarded, "").ServeHTTP(answer, check)
	fmt.Println(answer.Code, answer.Header().Get("X-Remote-User"))
	// Output: 200 north-clerk
}

func ExampleService_ReviewHandler() {
	service := startShop()
	defer service.Close()
	question := `{"spec": {"resourceAttributes": {"verb": "list", "group": "shop.example.com", "resource": "orders", "namespace": "north"}}}`
	request := httptest.NewRequest(http.MethodPost, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", strings.NewReader(question))
	request.Header.Set("Authorization", clerk)
	response := httptest.NewRecorder()
	service.ReviewHandler().ServeHTTP(response, request)

	var review authorizationv1.SelfSubjectAccessReview
	if err := json.Unmarshal(response.Body.Bytes(), &review); err != nil {
		log.Fatal(err)
	}
	fmt.Println("allowed:", review.Status.Allowed)
	// Output: allowed: true
}
