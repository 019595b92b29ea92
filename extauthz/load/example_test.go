package load_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/extauthz/load"
)

func ExampleStart() {
	service, err := load.Start(context.Background(), load.Config{Flags: []string{
		"--policy=../../examples/shop/policy",
		"--routes=../../examples/shop/routes.yaml",
		"--token-auth-file=../../examples/shop/tokens.csv",
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer service.Close()
	handler := service.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))

	for _, path := range []string{"/v1/tenants/north/orders", "/v1/tenants/south/orders"} {
		request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer demo-north-clerk-token")
		handler.ServeHTTP(response, request)
		fmt.Println(path, response.Code)
	}
	// Output:
	// /v1/tenants/north/orders 200
	// /v1/tenants/south/orders 403
}

func ExampleFiles() {
	policy, err := load.Files(load.Options{Paths: []string{"../../examples/policy"}})
	if err != nil {
		log.Fatal(err)
	}
	decision, _ := policy.Chain.Authorize(context.Background(), &attributes.Attributes{
		User: attributes.User{Name: "developer", Groups: []string{"developers"}},
		Verb: "list", ResourceRequest: true, Namespace: "dev", Resource: "pods",
	})
	fmt.Println(decision.Verdict, "by", decision.Source.Object)
	// Output: Allow by RoleBinding dev/developers-view
}

// Watch and Snapshot suit a program that changes the chain before it is served. Others can use Start.
func ExampleWatch() {
	// A real Authenticator would check a credential.
	clerk := extauthz.AuthenticatorFunc(func(context.Context, *attributes.Request) (attributes.User, error) {
		return attributes.User{Name: "north-clerk", Groups: []string{"north-staff"}}, nil
	})
	service := new(extauthz.Service)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	options := load.Options{Paths: []string{"../../examples/shop/policy"}, Routes: "../../examples/shop/routes.yaml"}
	err := load.Watch(ctx, options, func(policy load.Policy, err error) {
		if err == nil {
			err = service.Publish(policy.Snapshot(clerk))
		}
		if err != nil {
			log.Print("keeping the last good policy: ", err)
		}
		stop() // A server would go on watching.
	})
	if err != nil {
		log.Fatal(err)
	}
	result := service.Decide(context.Background(), attributes.Request{Method: "GET", Target: "/v1/tenants/north/orders"})
	fmt.Println(result.Status, "on the route", result.Plan.Route)
	// Output: 200 on the route listOrders
}
