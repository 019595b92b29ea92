package acceptance_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	webhookTarget  = "/api/v1/namespaces/dev/pods"
	rbacAuthorizer = "{type: RBAC, name: rbac}"
)

func expectUsers(t *testing.T, s *testkit.Server, target string, want map[string]int) {
	t.Helper()
	for user, status := range want {
		if got := s.Status("GET", target, testkit.As(user)...); got != status {
			t.Errorf("%s, GET %s: got %d, want %d", user, target, got, status)
		}
	}
}

func awaitUser(t *testing.T, s *testkit.Server, user string, status int) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("%s gets %d", user, status), func() bool {
		return s.Status("GET", webhookTarget, testkit.As(user)...) == status
	})
}

func TestWebhookByFlags(t *testing.T) {
	hook := startWebhook(t, "")
	rbac := testkit.Bind("denied", "view", "dev")
	policy := testkit.File(t, "rbac.yaml", rbac)
	s := testkit.Start(t, testkit.TrustHeaders("--policy", policy, "--authorization-mode=Webhook,RBAC", "--authorization-webhook-config-file", hook.kubeconfig)...)

	line := s.Logged(s.Send(testkit.Request("GET", webhookTarget, testkit.As("allowed", "dev")...)))
	if !line.Allowed || line.Engine != "Webhook" || line.Reason != "the webhook knows allowed" ||
		line.Source != (engines.Source{Object: "Webhook default", File: hook.kubeconfig}) {
		t.Errorf("logged %+v", line)
	}
	if call := hook.received()[0]; call.APIVersion != "authorization.k8s.io/v1beta1" || call.authorization != "Bearer first-s3cr3t" ||
		!slices.Equal(call.Spec.Group, []string{"dev", "system:authenticated"}) || call.Spec.Groups != nil {
		t.Errorf("sent %+v", call)
	}
	expectUsers(t, s, webhookTarget, map[string]int{"denied": 403, "stranger": 403})
	line = s.Logged(s.Send(testkit.Request("GET", webhookTarget, testkit.As("failing")...)))
	if line.Status != 503 || !strings.Contains(line.Error, `webhook "default": the service answered 503`) {
		t.Errorf("logged %+v", line)
	}

	// A later engine may allow after a failure, and its reload costs no cached answer.
	testkit.Write(t, policy, rbac+testkit.Bind("failing", "view", "dev"))
	awaitUser(t, s, "failing", 200)
	calls := len(hook.received())
	if status := s.Status("GET", webhookTarget, testkit.As("allowed", "dev")...); status != 200 {
		t.Errorf("got %d", status)
	}
	hook.expectCalls(t, calls)

	testkit.Write(t, hook.tokenFile, "second-s3cr3t")
	testkit.Eventually(t, "the cached answer is asked again with the new token", func() bool {
		s.Status("GET", webhookTarget, testkit.As("allowed", "dev")...)
		return len(hook.received()) > calls
	})
	if call := hook.received()[calls]; call.authorization != "Bearer second-s3cr3t" {
		t.Errorf("sent %+v", call)
	}

	hook.Close()
	expectUsers(t, s, webhookTarget, map[string]int{"newcomer": 503})
	s.Stop()
	if logs := s.Stdout.String() + s.Stderr.String(); strings.Contains(logs, "s3cr3t") {
		t.Errorf("a token is logged:\n%s", logs)
	}
}

func TestWebhookThroughAProxy(t *testing.T) {
	var tunnels atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tunnels.Add(1)
		far := testkit.Must(net.Dial("tcp", r.Host))
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		var copies sync.WaitGroup
		copies.Go(func() { _, _ = io.Copy(far, near); _ = far.Close() })
		copies.Go(func() { _, _ = io.Copy(near, far); _ = near.Close() })
		copies.Wait()
	}))
	t.Cleanup(proxy.Close)
	hook := startWebhook(t, fmt.Sprintf(", proxy-url: %q", proxy.URL))
	s := testkit.Start(t, testkit.TrustHeaders("--authorization-mode=Webhook", "--authorization-webhook-config-file", hook.kubeconfig,
		"--authorization-webhook-version=v1", "--authorization-webhook-cache-authorized-ttl=0s")...)
	for range 2 {
		expectUsers(t, s, webhookTarget, map[string]int{"allowed": 200, "denied": 403})
	}
	hook.expectCalls(t, 3)
	if call := hook.received()[0]; tunnels.Load() != 1 || call.APIVersion != "authorization.k8s.io/v1" || call.Spec.Groups == nil {
		t.Errorf("sent %+v through %d tunnels", call, tunnels.Load())
	}
}

func TestAuthorizationConfig(t *testing.T) {
	guard, fallback := startWebhook(t, ""), startWebhook(t, "")
	// The condition is an error for a request without a resource.
	const inDev = `, matchConditionSubjectAccessReviewVersion: v1, matchConditions: [{expression: "request.resourceAttributes.namespace == 'dev'"}]`
	chain := func(failurePolicy string) string {
		return authorizationConfig(guard.authorizer("guard", failurePolicy, inDev), rbacAuthorizer, "{type: ABAC, name: abac}",
			fallback.authorizer("fallback", "NoOpinion", ", cacheAuthorizedRequests: false"))
	}
	config := testkit.File(t, "authorization.yaml", chain("Deny"))
	s := testkit.Start(t, testkit.TrustHeaders("--authorization-config", config,
		"--policy", testkit.File(t, "rbac.yaml", testkit.Bind("denied", "cluster-admin", "")+testkit.Bind("failing", "cluster-admin", "")),
		"--authorization-policy-file", testkit.File(t, "abac.jsonl",
			`{"apiVersion":"abac.authorization.kubernetes.io/v1beta1","kind":"Policy","spec":{"user":"abby","namespace":"*","resource":"*"}}`))...)

	const elsewhere = "/api/v1/namespaces/prod/pods"
	expectUsers(t, s, elsewhere, map[string]int{"denied": 200, "failing": 200, "abby": 200})
	fallback.expectCalls(t, 0)
	for range 2 {
		expectUsers(t, s, elsewhere, map[string]int{"allowed": 200, "stranger": 403})
	}
	fallback.expectCalls(t, 3)
	expectUsers(t, s, "/metrics", map[string]int{"denied": 503})
	guard.expectCalls(t, 0)

	line := s.Logged(s.Send(testkit.Request("GET", webhookTarget, testkit.As("denied")...)))
	if line.Status != 403 || line.Source != (engines.Source{Object: "Webhook guard", File: config, Line: 4}) {
		t.Errorf("logged %+v", line)
	}
	testkit.Write(t, config, chain("Allow"))
	s.WaitForLog("reload failed")
	s.WaitForLog(config + ":4:")
	expectUsers(t, s, webhookTarget, map[string]int{"denied": 403})
	guard.expectCalls(t, 1)
	expectUsers(t, s, webhookTarget, map[string]int{"failing": 503})

	testkit.Write(t, config, chain("NoOpinion"))
	awaitUser(t, s, "failing", 200)
	expectUsers(t, s, "/metrics", map[string]int{"denied": 200})
}

func TestWebhookOptionsThatAreRefused(t *testing.T) {
	config := "--authorization-config=" + testkit.File(t, "a.yaml", authorizationConfig(rbacAuthorizer))
	for want, args := range map[string][]string{
		"replaces --authorization-mode":                           {config, "--authorization-mode=Node,RBAC"},
		"replaces --authorization-webhook-config-file":            {config, "--authorization-webhook-config-file=k"},
		"replaces --authorization-webhook-version":                {config, "--authorization-webhook-version=v1beta1"},
		"replaces --authorization-webhook-cache-authorized-ttl":   {config, "--authorization-webhook-cache-authorized-ttl=5m"},
		"replaces --authorization-webhook-cache-unauthorized-ttl": {config, "--authorization-webhook-cache-unauthorized-ttl=1s"},
		"needs an authorizer of type ABAC":                        {config, "--authorization-policy-file=p"},
		"b.yaml:4:3: authorizer abac: ABAC needs":                 {"--authorization-config", testkit.File(t, "b.yaml", authorizationConfig("{type: ABAC, name: abac}"))},
		"Webhook in --authorization-mode need each other":         {"--authorization-mode=Webhook"},
		"--authorization-webhook-config-file and":                 {"--authorization-webhook-config-file=k"},
		"absent: the kubeconfig":                                  {"--authorization-mode=Webhook", "--authorization-webhook-config-file=absent"},
		"must not be negative":                                    {"--authorization-webhook-cache-authorized-ttl=-1s"},
	} {
		_, stderr, code := testkit.Run(t, append([]string{"serve", "--grpc-addr=127.0.0.1:0", "--admin-addr="}, args...)...)
		if code != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%q: exit code %d and %s; want %s", args, code, stderr, want)
		}
	}
}

// What the files decide never waits for a webhook, and a stalled webhook holds up only the checks that need it.
func TestFilesNeedNoWebhookAndAStalledOneIsCutOff(t *testing.T) {
	const users = 1000
	var rbac strings.Builder
	for i := range users {
		rbac.WriteString(testkit.Bind(fmt.Sprint("user", i), "view", "dev"))
	}
	hook := startWebhook(t, "")
	config := testkit.File(t, "authorization.yaml", authorizationConfig(rbacAuthorizer, hook.authorizer("remote", "NoOpinion", "")))
	s := testkit.Start(t, testkit.TrustHeaders("--policy", testkit.File(t, "rbac.yaml", rbac.String()), "--authorization-config", config)...)
	together := func(callers int, call func(i int)) {
		var all sync.WaitGroup
		for i := range callers {
			all.Go(func() { call(i) })
		}
		all.Wait()
	}
	everyUser := func() {
		together(users, func(i int) { expectUsers(t, s, webhookTarget, map[string]int{fmt.Sprint("user", i): 200}) })
	}
	// A server that waited for the deadline would miss it every time. A busy
	// machine misses it only now and then, so a miss is tried again.
	stalledGets := func(want int) {
		for giveUp := time.Now().Add(testkit.Patience); time.Now().Before(giveUp); {
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			response, err := s.Client.Check(ctx, testkit.Request("GET", webhookTarget, testkit.As("stalled")...))
			cancel()
			if err == nil {
				if got := testkit.Unpack(response).Status; got != want {
					t.Errorf("got %d, want %d", got, want)
				}
				return
			}
		}
		t.Error("no answer came before Envoy's deadline")
	}

	everyUser()
	hook.expectCalls(t, 0)

	together(50, func(int) { stalledGets(503) })
	everyUser()
	testkit.Eventually(t, "the call arrives", func() bool { return len(hook.received()) > 0 })
	hook.expectCalls(t, 1)

	// Our deadline is no failure of the webhook, which may be about to deny.
	for i, failurePolicy := range []string{"NoOpinion", "Deny"} {
		testkit.Write(t, config, authorizationConfig(hook.authorizer("remote", failurePolicy, ""), "{type: AlwaysAllow, name: rest}"))
		testkit.Eventually(t, "the configuration is loaded", func() bool { return strings.Count(s.Stderr.String(), "policy loaded") == i+2 })
		stalledGets(503)
	}

	// The call that the last caller gave up on is the one that fills the cache.
	hook.release()
	for range 10 {
		expectUsers(t, s, webhookTarget, map[string]int{"stalled": 200})
	}
	hook.expectCalls(t, 2)
}
