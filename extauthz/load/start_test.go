package load_test

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/extauthz/load"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube/fakeapi"
)

const pods = "/api/v1/namespaces/dev/pods/web"

var everyoneIsAnn = extauthz.AuthenticatorFunc(func(context.Context, *attributes.Request) (attributes.User, error) {
	return attributes.User{Name: "ann"}, nil
})

func start(t *testing.T, config load.Config) *load.Service {
	t.Helper()
	// The context ends at once, which must not end the reloads.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if config.Log == nil {
		config.Log = io.Discard
	}
	service, err := load.Start(ctx, config)
	testkit.Check(t, err)
	t.Cleanup(service.Close)
	return service
}

func status(service *load.Service, target string, headers ...string) int {
	return testkit.Unpack(testkit.Must(service.Check(context.Background(), testkit.Request("GET", target, headers...)))).Status
}

func TestStartHasTheServersIdentitySources(t *testing.T) {
	issuer, ca := testkit.StartIssuer(t), testkit.NewCA()
	service := start(t, load.Config{Flags: []string{
		"--policy", testkit.File(t, "rbac.yaml", testkit.Bind("ann", "view", "")),
		"--token-auth-file", testkit.File(t, "tokens.csv", "a,ann,1\nb,bob,2\n"),
		"--client-ca-file", testkit.File(t, "ca.pem", ca.PEM),
		"--authentication-config", testkit.File(t, "authn.yaml", testkit.AuthenticationConfig(issuer.Entry(testkit.PlainMapping))),
	}})
	for token, want := range map[string]int{"a": 200, "b": 403, "c": 401, issuer.Token(testkit.Claims{"sub": "ann"}): 200} {
		if got := status(service, pods, testkit.Bearer(token)); got != want {
			t.Errorf("the token %.10s got %d, want %d", token, got, want)
		}
	}
	if r := service.Decide(t.Context(), attributes.Request{Method: "GET", Target: pods, Certificate: ca.Client("ann").Escaped()}); !r.Allowed() {
		t.Errorf("a certificate got %d: %s", r.Status, r.Decision.Reason)
	}
}

func TestAStartedServiceReloadsUntilItIsClosed(t *testing.T) {
	policy, log := testkit.File(t, "rbac.yaml", testkit.Bind("bob", "view", "")), new(testkit.Output)
	routes := testkit.File(t, "routes.yaml", "{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: ["+
		"{name: open, match: {path: /open}, public: true}, {name: pods, match: {path: /pods}, require: [{verb: list, resource: pods}]}]}")
	service := start(t, load.Config{Flags: []string{"--policy", policy, "--routes", routes}, Authenticator: everyoneIsAnn, Log: log})
	if got := status(service, "/pods"); got != 403 || !service.Ready() {
		t.Fatalf("got %d, and ready is %t", got, service.Ready())
	}
	testkit.Write(t, policy, testkit.Bind("ann", "view", ""))
	testkit.Eventually(t, "the edit applies", func() bool { return status(service, "/pods") == 200 })
	testkit.Write(t, policy, "kind: Role")
	testkit.Eventually(t, "the fault is logged", func() bool { return strings.Contains(log.String(), "reload failed") })
	if got := status(service, "/pods"); got != 200 {
		t.Errorf("after a bad edit: got %d", got)
	}

	service.Close()
	if guarded, open := status(service, "/pods"), status(service, "/open"); guarded != 503 || open != 503 || service.Ready() {
		t.Errorf("after Close: got %d and %d, and ready is %t", guarded, open, service.Ready())
	}
}

func TestStartFollowsACluster(t *testing.T) {
	binding := fakeapi.Bind("ann", "reader")
	api := fakeapi.Start(t, fakeapi.Reader("reader", "pods"), binding)
	service := start(t, load.Config{Flags: []string{"--policy-kubeconfig", api.Kubeconfig}, Authenticator: everyoneIsAnn})
	if got := status(service, pods); got != 200 {
		t.Fatalf("Start returned before the cluster was read: got %d", got)
	}
	api.Delete(binding)
	testkit.Eventually(t, "the revocation applies", func() bool { return status(service, pods) == 403 })
}

func TestStartSaysWhatIsWrong(t *testing.T) {
	silent := fakeapi.Start(t)
	silent.BlackHole(true)
	for want, config := range map[string]load.Config{
		"unknown flag: --grpc-addr":     {Flags: []string{"--grpc-addr=:1"}},
		"since it has an Authenticator": {Flags: []string{"--token-auth-file=x"}, Authenticator: everyoneIsAnn},
		`"rbac/" is not a flag`:         {Flags: []string{"rbac/"}},
		"--teams is given twice":        {Flags: []string{"--teams=a", "--teams", "b"}},
		"--routes: the value is empty":  {Flags: []string{"--routes="}},
		"rbac.yaml:1":                   {Flags: []string{"--policy", testkit.File(t, "rbac.yaml", "kind: Role")}},
		"--authorization-policy-file":   {Flags: []string{"--authorization-mode=ABAC"}},
		"deadline exceeded":             {Flags: []string{"--policy-kubeconfig", silent.Kubeconfig}},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		if want == "deadline exceeded" {
			ctx, cancel = context.WithTimeout(ctx, time.Second)
		}
		config.Log = io.Discard
		if _, err := load.Start(ctx, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", config.Flags, err, want)
		}
		cancel()
	}
}

func TestWatchRevokesBesideABrokenFile(t *testing.T) {
	routeMap := func(open string) string {
		return "{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [{name: open, match: {path: /open}, " + open + "}, " +
			"{name: pods, match: {path: '/pods/{namespace}'}, require: [{verb: list, resource: pods, namespace: '{namespace}'}]}]}"
	}
	policy := testkit.File(t, "a.yaml", testkit.Bind("ann", "view", "stays")+testkit.Bind("ann", "view", "goes"))
	routes := testkit.File(t, "routes.yaml", routeMap("public: true"))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	// One program takes the policy's Snapshot, and the other fills in its own.
	var taken, filled extauthz.Service
	passes := func(target string) (both [2]bool) {
		for i, service := range []*extauthz.Service{&taken, &filled} {
			both[i] = service.Decide(ctx, attributes.Request{Method: "GET", Target: target}).Passes()
		}
		return both
	}
	edit := sync.OnceFunc(func() {
		testkit.Write(t, filepath.Join(filepath.Dir(policy), "b.yaml"), "kind: Role")
		testkit.Write(t, policy, testkit.Bind("ann", "view", "stays")+testkit.Bind("ann", "view", "comes"))
		testkit.Write(t, routes, routeMap("require: [{verb: delete, resource: pods}]"))
	})
	testkit.Check(t, load.Watch(ctx, load.Options{Paths: []string{filepath.Dir(policy)}, Routes: routes}, func(p load.Policy, err error) {
		if err == nil {
			testkit.Check(t, taken.Publish(p.Snapshot(everyoneIsAnn)))
			testkit.Check(t, filled.Publish(extauthz.Snapshot{Authenticator: everyoneIsAnn, Authorizer: p.Chain, Router: p.Router}))
			edit()
			return
		}
		for target, want := range map[string]bool{"/pods/stays": true, "/pods/goes": false, "/pods/comes": false, "/open": false} {
			if got := passes(target); got != [2]bool{want, want} {
				t.Errorf("%s passes: %v, want %t", target, got, want)
			}
		}
		stop()
	}))
}
