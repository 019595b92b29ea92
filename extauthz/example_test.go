package extauthz_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/extauthz/load"
)

// newService takes every caller for a developer. A real one would check a credential.
func newService() *extauthz.Service {
	policy, err := load.Files(load.Options{Paths: []string{"../examples/policy"}})
	if err != nil {
		log.Fatal(err)
	}
	service := new(extauthz.Service)
	err = service.Publish(extauthz.Snapshot{
		Revision:   policy.Revision,
		Authorizer: policy.Chain,
		Authenticator: extauthz.AuthenticatorFunc(func(context.Context, *attributes.Request) (attributes.User, error) {
			return attributes.User{Name: "developer", Groups: []string{"developers"}}, nil
		}),
	})
	if err != nil {
		log.Fatal(err)
	}
	return service
}

func ExampleService_Middleware() {
	handler := newService().Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		a, _ := extauthz.AttributesFrom(r.Context())
		fmt.Println(a.User.Name, "may", a.Verb, a.Resource, r.Header)
	}))
	for _, path := range []string{"/api/v1/namespaces/dev/pods", "/api/v1/namespaces/dev/secrets"} {
		request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header.Set("X-Remote-Extra-Scopes", "forged")
		handler.ServeHTTP(response, request)
		fmt.Println(response.Code)
	}
	// Output:
	// developer may list pods map[X-Remote-Group:[developers,system:authenticated] X-Remote-User:[developer]]
	// 200
	// 403
}

func ExampleService_Check() {
	response, _ := newService().Check(context.Background(), &authv3.CheckRequest{Attributes: &authv3.AttributeContext{
		Request: &authv3.AttributeContext_Request{Http: &authv3.AttributeContext_HttpRequest{Method: "GET", Path: "/metrics"}},
	}})
	fmt.Println(response.GetDeniedResponse().GetStatus().GetCode())
	// Output: Forbidden
}
