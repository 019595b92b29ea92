package extauthz_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestARouteCanLeaveOtherCredentialsToTheBackend(t *testing.T) {
	const aws = "AWS4-HMAC-SHA256 Credential=AKID/20270101/eu/s3/aws4_request, SignedHeaders=host, Signature=00"
	tokens := identity.ParseTokenFile("tokens.csv", []byte("t,ann,1"), new(problem.List))
	for _, c := range []struct {
		ignore     bool
		challenges []string
		lines      []string
		want       string
	}{
		{true, nil, []string{aws}, "200 system:anonymous kept"},
		{true, nil, []string{"Basic YTpi"}, "200 system:anonymous kept"},
		{true, nil, []string{"Bearer t"}, "200 ann removed"},
		{true, nil, nil, "200 system:anonymous removed"},
		{true, nil, []string{"Bearer unknown"}, "401"},
		{true, nil, []string{" bEARER\tt"}, "401"},
		{true, nil, []string{"Bearer"}, "200 system:anonymous removed"},
		{true, nil, []string{"Basic YTpi,Bearer t"}, "401"},
		{true, nil, []string{"Basic YTpi", "Bearer t"}, "401"},
		{true, []string{`Basic realm="a"`, "Bearer"}, []string{"Basic YTpi"}, "401"},
		{false, nil, []string{aws}, "401"},
		{false, nil, []string{"Basic YTpi"}, "401"},
	} {
		var service extauthz.Service
		testkit.Check(t, service.Publish(extauthz.Snapshot{
			Authenticator: &identity.Chain{Sources: []identity.Identifier{&identity.Bearer{Sources: []identity.TokenSource{tokens}}}}, Authorizer: engines.AlwaysDeny{},
			Router: always(extauthz.Plan{Public: true, IgnoreOtherCredentials: c.ignore}), RemoveHeaders: []string{"Authorization"}, Challenges: c.challenges,
		}))
		request := attributes.Request{Method: "POST", Target: "/token"}
		for _, line := range c.lines {
			request.Headers = append(request.Headers, attributes.Header{Name: "authorization", Value: line})
		}
		result := service.Decide(t.Context(), request)
		got := fmt.Sprint(result.Status)
		if _, remove := result.BackendHeaders(); result.Passes() {
			got += " " + result.User.Name + map[bool]string{true: " removed", false: " kept"}[slices.Contains(remove, "authorization")]
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestHidingACookieDoesNotBringBackTheOthers(t *testing.T) {
	for want, plan := range map[string]extauthz.Plan{
		`"a=1; b=2" 1 false`: {Public: true},
		`"" 0 true`:          {Public: true, RemoveHeaders: []string{"Cookie"}},
		`"c=3" 1 false`:      {Public: true, SetHeaders: attributes.Headers{{Name: "cookie", Value: "c=3"}}},
	} {
		service := publish(t, new(extauthz.Service), extauthz.Snapshot{RemoveCookies: []string{"token"}, Router: always(plan)})
		set, remove := service.Decide(t.Context(), as("ann", attributes.Header{Name: "cookie", Value: "a=1; token=t; b=2"})).BackendHeaders()
		cookie, lines := set.Get("cookie")
		if got := fmt.Sprintf("%q %d %t", cookie, lines, slices.Contains(remove, "cookie")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
