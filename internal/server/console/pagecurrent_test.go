//go:build e2e

package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestE2EOnlyCurrentAnswersInChromium(t *testing.T) {
	t.Parallel()
	b := startBrowser(t)
	b.run("a grant that is revoked or expires", testRevocation)
	b.run("a restart", testRestart)
	b.run("a frozen or stopped server", testOutage)
	b.run("a webhook that hangs or fails", testWebhook)
	b.run("refusals before the policy", testEarlyRefusals)
	b.run("dry runs", testDryRun)
	b.run("what a trial takes", testTrialInput)
}

func (b *browser) openDecision(s *server, id string) {
	b.t.Helper()
	testkit.Eventually(b.t, "the console has the decision", func() bool { return strings.Contains(s.send("GET", "/api/decisions", "").body, id) })
	b.open("about:blank") // A fresh page does not wait for its next poll.
	b.open(s.url + "/#decisions?id=" + id)
	b.waitFor("#decision-why", id)
}

func testRevocation(t *testing.T, b *browser) {
	tokens := testkit.File(t, "tokens.csv", "r,reader,1\n")
	s := start(t, "--token-auth-file="+tokens)
	b.openDecision(s, s.Send(testkit.Request("GET", devPods, testkit.Bearer("r"))).ID)
	b.waitFor("#decision-why h2", "Allowed")
	// With another file broken, the revocation keeps the revision.
	testkit.Write(t, tokens, "r;reader")
	testkit.Write(t, s.policy, testkit.Bind("someone", "view", "dev"))
	b.waitFor("#decision-why h2", "Forbidden")
	b.waitFor("#decision-why .recorded", "Allowed")

	b.open(s.url + "/#try?user=reader&target=" + devPods)
	testkit.Write(t, tokens, "r,reader,1\n")
	testkit.Write(t, s.policy, fmt.Sprintf(`{apiVersion: kube-extauthz.github.io/v1, kind: Grant, metadata: {name: g}, spec: {subjects: [{kind: User, name: reader}],
  roleRef: {kind: ClusterRole, name: view}, namespaces: [dev], expires: %q}}`, time.Now().Add(7*time.Second).UTC().Format(time.RFC3339)))
	b.waitFor("#try-why h2", "Allowed")
	b.waitFor("#try-why h2", "Forbidden")
}

func testRestart(t *testing.T, b *browser) {
	s := start(t, "--console-addr="+testkit.FreeAddress())
	for range 23 {
		s.Status("GET", "/old")
	}
	b.open(s.url)
	b.waitFor("#decisions-note", "Showing 23 of 23")
	b.open(s.url + "/#matrix?namespace=dev")
	b.waitFor(".matrix", "User reader")
	evaluate[int](b, `(addEventListener("visibilitychange", () => (window.wasHidden ||= document.hidden)), 0)`)
	b.inAnotherTab(func() {
		s.Stop()
		s = serve(t, "--console-addr="+s.Address("--console-addr"), "--policy="+testkit.File(t, "rbac.yaml", testkit.Bind("successor", "view", "dev")))
		for range 30 {
			s.Status("GET", "/new")
		}
	})
	if !evaluate[bool](b, "window.wasHidden") {
		t.Error("the page was never hidden, so it may have seen the server go")
	}
	b.waitFor(".matrix", "User successor")
	b.click("[data-views=decisions]")
	b.waitFor("#decisions-note", "Showing 30 of 30")
	b.expectNo("#decision-list", "/old")
}

func testOutage(t *testing.T, b *browser) {
	s := start(t)
	for range 100 {
		s.Status("GET", "/")
	}
	b.open(s.url)
	b.waitFor("#decisions-note", "Showing 100")
	expectNotice := func() {
		t.Helper()
		b.waitFor("#banner", "The server does not answer")
		if !evaluate[bool](b, `(scrollTo(0, 2000), scrollY > 1000 && document.querySelector("#banner").getBoundingClientRect().top >= 0)`) {
			t.Error("the notice is out of sight")
		}
	}
	s.Signal(syscall.SIGSTOP)
	defer s.Signal(syscall.SIGCONT)
	expectNotice()
	b.expectContrast()
	s.Signal(syscall.SIGCONT)
	testkit.Eventually(t, "the notice goes", func() bool { return b.text("#banner") == "" })
	s.Stop()
	expectNotice()
}

func testWebhook(t *testing.T, b *browser) {
	var mended atomic.Bool
	s := start(t, testkit.TrustHeaders(append(startWebhook(t, func(r *http.Request, user string) int {
		switch {
		case user == "slow" && mended.Load():
			<-r.Context().Done()
		case user == "unlucky" && !mended.Load():
			return http.StatusTeapot
		}
		return http.StatusOK
	}), "--authorization-mode=RBAC,Webhook", "--authorization-webhook-cache-unauthorized-ttl=1ms")...)...)
	s.Status("GET", devPods, testkit.As("slow")...)
	failed := s.Send(testkit.Request("GET", prodPods, testkit.As("unlucky")...))
	mended.Store(true)

	b.openDecision(s, failed.ID)
	b.waitFor("#decision-why .recorded", "Unavailable", "418")
	b.waitFor("#decision-why", "Forbidden", "Copy")
	b.click("#decision-list tbody tr:last-child")
	if shown := b.text("#decision-why"); shown != "Asking…" {
		t.Errorf("beside the second row: %s", shown)
	}
	b.click("#decision-list tbody tr:first-child")
	b.waitFor("#decision-why", failed.ID)
}

func testEarlyRefusals(t *testing.T, b *browser) {
	tokens := testkit.File(t, "tokens.csv", "r,reader,1\n")
	s := serve(t, "--policy="+examples+"shop/policy", "--routes="+examples+"shop/routes.yaml", "--token-auth-file="+tokens, "--http-addr=127.0.0.1:0", "--http-mode=envoy")
	const orders = "/v1/tenants/north/orders"
	unknown := s.Send(testkit.Request("GET", orders, testkit.Bearer("later")))
	testkit.Write(t, tokens, "later,ann,1,north-staff\n")
	testkit.Eventually(t, "the token is known", func() bool { return s.Status("GET", orders, testkit.Bearer("later")) == http.StatusOK })
	proxy := server{t: t, url: "http://" + s.Address("--http-addr")}
	barred := proxy.send("GET", orders, "", testkit.Bearer("later"), "Impersonate-User: bob")

	for id, reason := range map[string]string{unknown.ID: "the log keeps no credential", barred.header.Get("X-Authz-Decision-Id"): "Impersonate-* headers cannot be used"} {
		b.openDecision(s, id)
		b.waitFor("#decision-why", reason, "cannot be decided again")
		b.expectNo("#decision-why", "current policy")
		b.expectNo("#decision-why", "Allowed")
	}
	b.openDecision(s, s.Send(testkit.Request("GET", orders)).ID)
	b.waitFor("#decision-why", "Unauthorized", "the request has no credential", "This would open the request to everyone")
	b.expectContrast()
}

func testDryRun(t *testing.T, b *browser) {
	const routeMap = `{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [{name: r, match: {path: /r}, dryRun: %t, require: [{verb: list, resource: secrets}]}]}`
	routes := testkit.File(t, "routes.yaml", fmt.Sprintf(routeMap, true))
	s := start(t, testkit.TrustHeaders("--routes="+routes)...)
	s.Status("GET", "/r", testkit.As("reader")...)
	b.open(s.url + "/#try?user=reader&target=/r")
	b.waitFor("#try-why", "Forbidden", "A dry run is on")

	b.click("[data-views=decisions]")
	b.click("#decision-list tbody tr")
	b.waitFor("#decision-why", "A dry run let it pass", "A dry run is on")
	testkit.Write(t, routes, fmt.Sprintf(routeMap, false))
	testkit.Eventually(t, "the dry run is over", func() bool { return !strings.Contains(b.text("#decision-why"), "A dry run is on") })
	testkit.Write(t, s.policy, testkit.Bind("reader", "cluster-admin", ""))
	b.waitFor("#decision-why h2", "Allowed")
	b.waitFor("#decision-why .recorded", "Forbidden", "A dry run let it pass")
}

func testTrialInput(t *testing.T, b *browser) {
	const group = "cn=ops,dc=example"
	s := serve(t, "--policy="+testkit.File(t, "rbac.yaml", strings.Replace(testkit.Bind(group, "view", "dev"), "kind: User", "kind: Group", 1)))
	b.open(s.url + "/#try")
	b.write("#trial [name=target]", devPods)
	b.write("#trial [name=user]", "ann")
	b.write("#trial [name=groups]", "staff\n"+group)
	b.write("#trial [name=headers]", "Authorization: Bearer x")
	b.click("#trial button")
	b.waitFor("#try-why", "Allowed", group, "The Authorization header does not choose the user")
}
