package extauthz_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

type authorizerFunc func() (engines.Decision, error)

func (f authorizerFunc) Authorize(context.Context, *attributes.Attributes) (engines.Decision, error) {
	return f()
}

func TestFailuresRefuse(t *testing.T) {
	down := errors.New("10.0.0.1 is down")
	answer := func(verdict engines.Verdict, err error) engines.Authorizer {
		return authorizerFunc(func() (engines.Decision, error) { return engines.Decision{Verdict: verdict}, err })
	}
	for _, c := range []struct {
		name        string
		identityErr error
		authorizer  engines.Authorizer
		want        int
	}{
		{"nothing published", nil, nil, 503},
		{"an engine panics", nil, authorizerFunc(func() (engines.Decision, error) { panic(down) }), 403},
		{"an engine forgets its verdict", nil, authorizerFunc(func() (engines.Decision, error) { return engines.Decision{}, nil }), 403},
		{"an engine fails", nil, answer(engines.NoOpinion, down), 503},
		{"an engine fails, but allows", nil, answer(engines.Allow, down), 200},
		{"a bad credential", down, engines.AlwaysAllow{}, 401},
		{"identity is unavailable", fmt.Errorf("%w: %w", extauthz.ErrUnavailable, down), engines.AlwaysAllow{}, 503},
	} {
		var observed []int
		service := &extauthz.Service{Observe: func(_ context.Context, r *extauthz.Result) { observed = append(observed, r.Status) }}
		err := service.Publish(extauthz.Snapshot{Authorizer: c.authorizer, Authenticator: extauthz.AuthenticatorFunc(
			func(context.Context, *attributes.Request) (attributes.User, error) {
				return attributes.User{Name: "u"}, c.identityErr
			})})
		if (err != nil) != (c.authorizer == nil) {
			t.Errorf("%s: Publish returned %v", c.name, err)
		}
		response, err := service.Check(t.Context(), testkit.Request("GET", "/"))
		if got := testkit.Unpack(response); err != nil || got.Status != c.want || len(observed) != 1 || observed[0] != c.want || strings.Contains(got.Body, "10.0.0.1") {
			t.Errorf("%s: got %v, %v and observed %v; want %d", c.name, response, err, observed, c.want)
		}

		service.Observe = func(context.Context, *extauthz.Result) { panic(down) }
		for _, request := range []*authv3.CheckRequest{nil, testkit.Request("GET", "/"), testkit.Request("GET", "/\xff")} {
			if response, err := service.Check(t.Context(), request); err != nil || response.GetStatus().GetCode() == 0 {
				t.Errorf("%s, and the observer panics: got %v, %v", c.name, response, err)
			}
		}
	}
}

func TestAPanicInAFrontEndIsARefusal(t *testing.T) {
	var causes []string
	service := publish(t, &extauthz.Service{
		Now:     func() time.Time { panic("no clock") },
		Observe: func(_ context.Context, r *extauthz.Result) { causes = append(causes, string(r.Cause)) },
	}, extauthz.Snapshot{})
	statuses := []int{testkit.Unpack(testkit.Must(service.Check(t.Context(), testkit.Request("GET", "/")))).Status, service.Decide(t.Context(), as("ann")).Status}
	for _, handler := range []http.Handler{service.HTTPCheckHandler(extauthz.HTTPEnvoy, ""), service.ReviewHandler()} {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/api", nil))
		statuses = append(statuses, response.Code)
	}
	if got := fmt.Sprint(statuses, causes); got != "[403 403 403 403] [Internal Internal Internal Internal]" {
		t.Errorf("got %s", got)
	}
}
