package extauthz_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/extauthz/load"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// These tests use the API in the obvious way, by someone who has not read its comments.

type routerFunc func(*attributes.Request) (extauthz.Plan, error)

func (f routerFunc) Route(r *attributes.Request) (extauthz.Plan, error) { return f(r) }

func always(plan extauthz.Plan) extauthz.Router {
	return routerFunc(func(*attributes.Request) (extauthz.Plan, error) { return plan, nil })
}

// publish takes the user from the header x-name, and gives it no group.
func publish(t *testing.T, service *extauthz.Service, snapshot extauthz.Snapshot) *extauthz.Service {
	snapshot.Authenticator = extauthz.AuthenticatorFunc(func(_ context.Context, r *attributes.Request) (attributes.User, error) {
		name, _ := r.Headers.Get("x-name")
		return attributes.User{Name: name}, nil
	})
	if snapshot.Authorizer == nil {
		snapshot.Authorizer = engines.AlwaysAllow{}
	}
	testkit.Check(t, service.Publish(snapshot))
	return service
}

func as(name string, more ...attributes.Header) attributes.Request {
	return attributes.Request{Method: "GET", Target: "/api/v1/pods", Headers: append(more, attributes.Header{Name: "x-name", Value: name})}
}

func chainOf(t *testing.T, manifests string) engines.Union {
	return testkit.Must(load.Files(load.Options{Paths: []string{testkit.File(t, "policy.yaml", manifests)}})).Chain
}

func TestADenyRuleOnEveryoneHoldsWhateverTheAuthenticatorSays(t *testing.T) {
	const rule = `---
apiVersion: kube-extauthz.github.io/v1
kind: DenyRule
metadata: {name: freeze}
spec:
  subjects: [{kind: Group, name: system:authenticated}, {kind: Group, name: system:unauthenticated}]
  rules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"]}]
`
	chain := chainOf(t, testkit.Bind("ann", "view", "")+testkit.Bind(attributes.Anonymous, "view", "")+rule)
	service := publish(t, new(extauthz.Service), extauthz.Snapshot{Authorizer: chain})
	for name, group := range map[string]string{"ann": attributes.AllAuthenticated, attributes.Anonymous: attributes.AllUnauthenticated} {
		if r := service.Decide(t.Context(), as(name)); r.Decision.Engine != "DenyRule" || !slices.Equal(r.User.Groups, []string{group}) {
			t.Errorf("%s: got %+v for %+v", name, r.Decision, r.User)
		}
	}
}

func TestARouterMayGiveOnePlanToAll(t *testing.T) {
	plan := extauthz.Plan{Checks: []attributes.Attributes{{ResourceRequest: true, Verb: "list", Resource: "pods"}}}
	service := publish(t, new(extauthz.Service), extauthz.Snapshot{Authorizer: chainOf(t, testkit.Bind("ann", "view", "")), Router: always(plan)})
	var callers sync.WaitGroup
	for name, want := range map[string]bool{"ann": true, "stranger": false} {
		callers.Go(func() {
			for range 2000 {
				if r := service.Decide(t.Context(), as(name)); r.Allowed() != want || r.Attributes.User.Name != name {
					t.Errorf("%s got %d as %s", name, r.Status, r.Attributes.User.Name)
					return
				}
			}
		})
	}
	callers.Wait()
	if user := plan.Checks[0].User; user.Name != "" {
		t.Errorf("the Router's plan now names %+v", user)
	}
}

func TestDecideTakesHeaderNamesInAnyCase(t *testing.T) {
	service := publish(t, new(extauthz.Service), extauthz.Snapshot{Authorizer: chainOf(t, testkit.Bind("ann", "view", ""))})
	request := as("ann", attributes.Header{Name: "Impersonate-User", Value: "root"})
	if r := service.Decide(t.Context(), request); r.Status != http.StatusForbidden || request.Headers[0].Name != "Impersonate-User" {
		t.Errorf("got %d, and the request has %v", r.Status, request.Headers)
	}
}

func TestARouterCannotSetABrokenHeader(t *testing.T) {
	plan := extauthz.Plan{Public: true, SetHeaders: attributes.Headers{{Name: "x-tenant", Value: "a\r\nx-remote-user: root"}}}
	if r := publish(t, new(extauthz.Service), extauthz.Snapshot{Router: always(plan)}).Decide(t.Context(), as("ann")); r.Status != http.StatusBadRequest {
		t.Errorf("got %d", r.Status)
	}
}

func TestMiddlewareBeforeAReverseProxy(t *testing.T) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, name := range []string{"X-Remote-User", "X-Remote-Group", "X-Tenant", "X_tenant", "Authorization", "X-Key", "X-Hop"} {
			_, _ = io.WriteString(w, strings.Join(r.Header[name], "+")+";")
		}
	}))
	defer backend.Close()
	service := publish(t, new(extauthz.Service), extauthz.Snapshot{RemoveHeaders: []string{"Authorization"}, Router: always(extauthz.Plan{
		Public: true, SetHeaders: attributes.Headers{{Name: "X-Tenant", Value: "a"}}, RemoveHeaders: []string{"X-Key"},
	})})
	request, response := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
	request.Header = http.Header{
		"X-Name": {"ann"}, "X-Tenant": {"b"}, "X_tenant": {"b"}, "Authorization": {"secret"}, "X-Key": {"secret"}, "X-Hop": {"1"},
		"Connection": {"X-Remote-User, x-hop", "x-remote-group,X-Tenant"},
	}
	service.Middleware(httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(backend.URL)))).ServeHTTP(response, request)
	if got, want := response.Body.String(), "ann;system:authenticated;a;;;;;"; got != want {
		t.Errorf("the backend saw %q, want %q", got, want)
	}
}

func TestMiddlewareSeesAFormWithNoTypeAndNoLength(t *testing.T) {
	routes := testkit.File(t, "routes.yaml", "apiVersion: kube-extauthz.github.io/v1\nkind: RouteMap\n"+
		`routes: [{name: q, match: {path: /q}, require: [{verb: get, resource: pods, namespace: "{query.ns}"}]}]`)
	service := publish(t, new(extauthz.Service), extauthz.Snapshot{Router: testkit.Must(load.Files(load.Options{Routes: routes})).Router})
	for body, want := range map[io.Reader]int{http.NoBody: 200, io.MultiReader(strings.NewReader("ns=b")): 400} {
		request, response := httptest.NewRequest(http.MethodPost, "/q?ns=a", body), httptest.NewRecorder()
		request.Header.Set("X-Name", "ann")
		service.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(response, request)
		if response.Code != want {
			t.Errorf("a body of length %d got %d %s", request.ContentLength, response.Code, response.Body)
		}
	}
}
