package acceptance_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/extauthz/load"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const devPods = "/api/v1/namespaces/dev/pods"

func grantTo(user, terms string) string {
	return "---\napiVersion: kube-extauthz.github.io/v1\nkind: Grant\nmetadata: {name: " + user + "}\nspec: {subjects: [{kind: User, name: " + user +
		"}], roleRef: {kind: ClusterRole, name: edit}, namespaces: [dev], " + terms + "}\n"
}

func TestAGrantAndAFreezeEndWithoutAReload(t *testing.T) {
	t.Parallel()
	end := time.Now().Add(3 * time.Second).Truncate(time.Second)
	expires := "expires: '" + end.Format(time.RFC3339) + "'"
	policy := grantTo("brief", expires) + grantTo("lasting", "expires: '2199-01-01T00:00:00Z'") +
		denyRule("freeze", expires+", rules: [{apiGroups: [''], resources: [pods], verbs: [create]}]")
	server := testkit.Start(t, testkit.TrustHeaders("--policy", testkit.File(t, "p.yaml", policy), "--strict")...)
	// Each answer is held to the time in its own log line, so a slow start cannot fail the test.
	for ended := false; !ended; time.Sleep(100 * time.Millisecond) {
		ended = time.Now().After(end)
		for _, c := range []struct {
			user, method string
			before       bool
		}{{"brief", "GET", true}, {"lasting", "POST", false}} {
			line := server.Logged(server.Send(testkit.Request(c.method, devPods, testkit.As(c.user)...)))
			if isBefore := testkit.Must(time.Parse(time.RFC3339, line.Time)).Before(end); line.Allowed != (isBefore == c.before) {
				t.Fatalf("it ends at %v, but the log has %+v", end, line)
			}
		}
	}
	expectMetrics(t, server, map[string]float64{`policy_next_expiry_timestamp_seconds kind="Grant"`: float64(time.Date(2199, 1, 1, 0, 0, 0, 0, time.UTC).Unix())})
}

func TestAConditionThatFailsGrantsNothing(t *testing.T) {
	t.Parallel()
	costly := "true"
	for _, variable := range []string{"a", "b", "c", "d"} {
		costly = "request.groups.all(" + variable + ", " + costly + ")"
	}
	causes := map[string]string{"costly": "cost limit", "keyless": "no such key", "placeless": "address is unknown"}
	policy := grantTo("costly", "condition: '"+costly+"'") + grantTo("keyless", `condition: 'request.extra["a"] != []'`) +
		grantTo("placeless", `condition: 'clientAddress != "192.0.2.1"'`) + grantTo("zoned", `condition: 'now.getHours("Europe/Berlin") < 24'`)
	server := testkit.Start(t, testkit.TrustHeaders("--client-address-peer", "--policy", testkit.File(t, "p.yaml", policy))...)
	for user, cause := range causes {
		answer := server.Send(testkit.Request("GET", devPods, testkit.As(user, strings.Split(strings.Repeat("g,", 99)+"g", ",")...)...))
		if line := server.Logged(answer); answer.Status != http.StatusForbidden || !strings.Contains(line.Detail, cause) || strings.Contains(answer.Body, "Grant") {
			t.Errorf("%s: got %d %s, and logged %q", user, answer.Status, answer.Body, line.Detail)
		}
	}
	expect(t, server, "200 costly GET "+devPods, "200 zoned GET "+devPods)
}

func TestWhereTheClientsAddressComesFrom(t *testing.T) {
	t.Parallel()
	const gateway = "spiffe://cluster.local/ns/edge/sa/gateway"
	flags := []string{"--policy", testkit.File(t, "p.yaml", grantTo("u", "sourceRanges: [10.0.0.0/8]")), "--spiffe-trust-domains=cluster.local", "--spiffe-proxies", gateway}
	bySource := testkit.Start(t, testkit.TrustHeaders(append(flags, "--client-address-peer")...)...)
	byHeader := testkit.Start(t, testkit.TrustHeaders(append(flags, "--client-address-header=X-Real-IP")...)...)
	for _, c := range []struct {
		server                  *testkit.Server
		source, principal, want string
		headers                 []string
	}{
		{server: bySource, source: "10.1.2.3", want: "10.1.2.3"},
		{server: bySource, source: "::ffff:10.1.2.3", want: "10.1.2.3"},
		{server: bySource, source: "192.0.2.1", headers: []string{"x-real-ip: 10.1.2.3", "x-forwarded-for: 10.1.2.3"}, want: "192.0.2.1"},
		{server: bySource, source: "10.1.2.3", principal: gateway},
		{server: bySource},
		{server: byHeader, source: "192.0.2.1", principal: gateway, headers: []string{"x-real-ip: 10.1.2.3"}, want: "10.1.2.3"},
		{server: byHeader, source: "10.1.2.3"},
		{server: byHeader, headers: []string{"x-real-ip: 10.1.2.3, 192.0.2.1"}},
		{server: byHeader, headers: []string{"x-real-ip: 10.1.2.3", "x-real-ip: 10.1.2.3"}},
		{server: byHeader, headers: []string{"x-real-ip: 10.1.2.3:443"}, want: "10.1.2.3"},
		{server: byHeader, headers: []string{"x-real-ip: [2001:db8::7]:51234"}, want: "2001:db8::7"},
		{server: byHeader, headers: []string{"x-real-ip: [2001:db8::7]"}, want: "2001:db8::7"},
		{server: byHeader, headers: []string{"x-real-ip: 10.1.2.3:443, 192.0.2.1"}},
		{server: byHeader, headers: []string{"x-real-ip: [::ffff:10.1.2.3%, 192.0.2.1]:1"}},
		{server: byHeader, headers: []string{"x-real-ip: ::ffff:10.1.2.3%, 192.0.2.1"}},
	} {
		request := testkit.RawRequest("GET", devPods, append(testkit.As("u"), c.headers...)...)
		request.Attributes.Source = &authv3.AttributeContext_Peer{Principal: c.principal, Address: &corev3.Address{
			Address: &corev3.Address_SocketAddress{SocketAddress: &corev3.SocketAddress{Address: c.source}},
		}}
		line := c.server.Logged(c.server.Send(request))
		if got := line.ClientAddress; got != c.want || line.Allowed != (c.want == "10.1.2.3") {
			t.Errorf("from %q with %q: the address is %q, want %q; allowed: %t", c.source, c.headers, got, c.want, line.Allowed)
		}
	}
}

func TestMiddlewareTakesTheAddressOfItsPeer(t *testing.T) {
	t.Parallel()
	policy := testkit.File(t, "p.yaml", grantTo(attributes.Anonymous, "sourceRanges: [10.0.0.0/8], expires: '2199-01-01T00:00:00Z'"))
	service := testkit.Must(load.Start(t.Context(), load.Config{Flags: []string{"--policy", policy, "--client-address-peer"}}))
	defer service.Close()
	for peer, want := range map[string]int{"10.1.2.3:5000": http.StatusNotFound, "192.0.2.1:5000": http.StatusForbidden, "@": http.StatusForbidden} {
		request, answer := httptest.NewRequest(http.MethodGet, devPods, nil), httptest.NewRecorder()
		request.RemoteAddr = peer
		request.Header.Set("X-Forwarded-For", "10.1.2.3")
		if service.Middleware(http.NotFoundHandler()).ServeHTTP(answer, request); answer.Code != want {
			t.Errorf("from %s: got %d, want %d", peer, answer.Code, want)
		}
	}
}

func TestPolicyThatReadsTheAddressLoadsOnlyWhereTheServerKnowsIt(t *testing.T) {
	t.Parallel()
	const rules = "rules: [{apiGroups: [''], resources: [pods], verbs: [create]}]"
	ann := extauthz.AuthenticatorFunc(func(context.Context, *attributes.Request) (attributes.User, error) {
		return attributes.User{Name: "ann"}, nil
	})
	for policy, reads := range map[string]bool{
		grantTo("ann", "sourceRanges: [10.0.0.0/8]"):                                    true,
		grantTo("ann", `condition: '["a"].all(x, clientAddress.startsWith("10."))'`):    true,
		denyRule("outside", "sourceRanges: [192.0.2.0/24], "+rules):                     true,
		denyRule("outside", `condition: '.clientAddress == "192.0.2.1"', `+rules):       true,
		grantTo("ann", `condition: 'request.user != "clientAddress" // clientAddress'`): false,
	} {
		for _, flags := range [][]string{nil, {"--client-address-peer"}, {"--client-address-header=x-real-ip"}} {
			service, err := load.Start(t.Context(), load.Config{Flags: append(flags, "--policy", testkit.File(t, "p.yaml", policy)), Authenticator: ann, Log: io.Discard})
			if err == nil {
				service.Close()
			}
			if refused := strings.Contains(fmt.Sprint(err), "give --client-address-peer"); refused != (err != nil) || refused != (reads && flags == nil) {
				t.Errorf("%swith %q: got %v", policy, flags, err)
			}
		}
	}
}
