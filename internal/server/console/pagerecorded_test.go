//go:build e2e

package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	shopPolicy, shopRoutes = "--policy=" + examples + "shop/policy", "--routes=" + examples + "shop/routes.yaml"
	northOrders            = "/v1/tenants/north/orders"
	chosenRow, allRows     = "#decision-list [aria-current]", "#decision-list tbody tr"
)

func TestE2ERecordedDecisionsInChromium(t *testing.T) {
	t.Parallel()
	b := startBrowser(t)
	b.run("a restart without the route map", testRoutesGone)
	b.run("a changed token, and a Grant that has ended since", testAsRecorded)
	b.run("an open decision stays", testDecisionStays)
	b.run("a pasted id", testPastedID)
	b.run("a long list, paused over a restart", testCounts)
	b.run("a webhook's and a deny rule's refusal", testRefusalDetails)
	b.run("a phone", testPhone)
}

// restart serves the console at the same address, which must have been a fixed one.
func (s *server) restart(args ...string) *server {
	s.Stop()
	return serve(s.t, append(args, "--console-addr="+s.Address("--console-addr"))...)
}

func (s *server) repeat(times int, target string, headers ...string) {
	for range times {
		s.Status("GET", target, headers...)
	}
}

func viewGrant(user, namespace string, expires time.Time) string {
	return fmt.Sprintf("---\n{apiVersion: kube-extauthz.github.io/v1, kind: Grant, metadata: {name: %s}, spec: {subjects: [{kind: User, name: %s}], "+
		"roleRef: {kind: ClusterRole, name: view}, namespaces: [%[1]s], expires: %[3]q}}\n", namespace, user, expires.UTC().Format(time.RFC3339Nano))
}

func testRoutesGone(t *testing.T, b *browser) {
	ann := testkit.As("ann", "north-staff")
	s := serve(t, testkit.TrustHeaders(shopPolicy, shopRoutes, "--console-addr="+testkit.FreeAddress())...)
	b.openDecision(s, s.Send(testkit.Request("GET", northOrders, ann...)).ID)
	b.waitFor("#decision-why h2", "Allowed")
	if s = s.restart(testkit.TrustHeaders(shopPolicy)...); s.Status("GET", northOrders, ann...) != http.StatusForbidden {
		t.Fatal("the server still allows it")
	}
	b.waitFor("#decision-why h2", "Forbidden")
	b.waitFor("#decision-why", "no route map", "listOrders")
}

func testAsRecorded(t *testing.T, b *browser) {
	tokens := testkit.File(t, "tokens.csv", "r,reader,1,staff\n")
	s := start(t, "--token-auth-file="+tokens)
	b.openDecision(s, s.Send(testkit.Request("GET", devPods, testkit.Bearer("r"))).ID)
	const caveat = "user, groups, time and address as recorded"
	b.waitFor("#decision-why", "Allowed", caveat)
	testkit.Write(t, tokens, "other,someone,2\n")
	b.waitFor("#decision-why .recorded", "At the time")
	b.waitFor("#decision-why", "staff", caveat)

	testkit.Write(t, tokens, "r,reader,1\n")
	testkit.Write(t, s.policy, viewGrant("reader", "prod", time.Now().Add(time.Hour)))
	var allowed testkit.Answer
	testkit.Eventually(t, "the Grant holds", func() bool {
		allowed = s.Send(testkit.Request("GET", prodPods, testkit.Bearer("r")))
		return allowed.Status == http.StatusOK
	})
	testkit.Write(t, s.policy, viewGrant("reader", "prod", time.Now()))
	b.openDecision(s, allowed.ID)
	b.waitFor("#decision-why .now", "Forbidden")
	b.waitFor("#decision-why h2", "Allowed")
}

func testDecisionStays(t *testing.T, b *browser) {
	s := start(t, "--console-addr="+testkit.FreeAddress())
	id := s.Send(testkit.Request("GET", "/linked")).ID
	b.openDecision(s, id)
	s.repeat(510, "/later")
	b.waitFor("#pause", "510 new")
	b.reload()
	b.waitFor("#decisions-note", "Showing 500 of 511", "Older ones are not kept")
	b.waitFor("#decision-why", id, "/linked")

	linked := b.address()
	evaluate[int](b, `([...document.querySelectorAll("`+allRows+`")].slice(0, 60).forEach((row) => row.click()), 0)`)
	s.restart("--policy=" + s.policy)
	b.open(linked)
	b.reload()
	b.waitFor("#decision-why", id, "/linked")

	// When the tab's storage is full, only the oldest go.
	const filling = `import("./kept.js").then(({ keep, kept }) => {
		for (let i = 0; i < 40; i++) keep("big" + i, "x".repeat(200_000));
		return [0, 30, 39].map((i) => kept("big" + i) !== null).join();
	})`
	if got := evaluate[string](b, filling); got != "false,true,true" {
		t.Errorf("of an old and two new values, these are kept: %s", got)
	}
}

func testPastedID(t *testing.T, b *browser) {
	s := start(t)
	var ids []string
	for i := range 5 {
		ids = append(ids, s.Send(testkit.Request("GET", fmt.Sprint("/request-", i))).ID)
	}
	b.openDecision(s, ids[4])
	for i, form := range []string{"%s", "  decision id: %s", "X-Authz-Decision-Id: %s", `"id": "%s",`} {
		b.paste("#filter", fmt.Sprintf(form, ids[i]))
		b.waitFor("#decision-why", ids[i])
		b.waitFor(chosenRow, fmt.Sprint("/request-", i))
	}
	b.paste("#filter", "path:/request-0")
	b.waitFor("#decision-why", "Choose a decision")
	b.paste("#filter", "decision id: "+strings.Repeat("0", 32))
	b.waitFor("#decision-why", "does not hold the decision 0000")
}

func testCounts(t *testing.T, b *browser) {
	s := start(t, "--console-addr="+testkit.FreeAddress())
	b.open(s.url + "/#decisions?outcome=refused")
	b.waitFor("#decisions-note", "No decisions yet")
	b.click("#pause")
	s.repeat(1, "/oldest")
	s.repeat(349, "/old")
	b.waitFor("#pause", "350 new")
	b.expectNo("#decisions-note", "No decisions yet")
	b.click("#pause")
	b.waitFor("#decisions-note", "Showing 350 of 350")
	b.waitFor(allRows+":last-child", "/oldest")

	b.click("#pause")
	s = s.restart("--policy=" + s.policy)
	b.waitFor("#decisions-note", "Showing 350 of 350", "restarted")
	s.repeat(5, "/new")
	b.waitFor("#pause", ": 5 new")
	b.click("#pause")
	b.waitFor("#decisions-note", "Showing 5 of 5")
}

func testRefusalDetails(t *testing.T, b *browser) {
	const freeze = `{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: freeze}, spec: {subjects: [{kind: Group, name: staff}],
  exceptSubjects: [{kind: Group, name: on-call}], expires: "2199-01-01T00:00:00Z", rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]}}`
	hook := startWebhook(t, func(*http.Request, string) int { return http.StatusOK })
	flags := append(hook, "--authorization-mode=RBAC,Webhook", "--policy="+testkit.File(t, "deny.yaml", freeze))
	if printed, _, _ := testkit.Run(t, append([]string{"explain", "GET", devPods, "--as=barred"}, flags...)...); !strings.Contains(printed, "kubeconfig)") {
		t.Errorf("the command names the webhook's file as in:\n%s", printed)
	}
	s := serve(t, testkit.TrustHeaders(flags...)...)
	b.openDecision(s, s.Send(testkit.Request("GET", devPods, testkit.As("barred")...)).ID)
	b.waitFor("#decision-why .engines", "Webhook", "kubeconfig")
	b.expectNo("#decision-why", "kubeconfig:")
	day := evaluate[string](b, `new Date().toLocaleDateString("en-GB", { day: "numeric", month: "short" })`)
	b.waitFor(chosenRow, day)
	b.waitFor("#decision-why dl", day)

	b.openDecision(s, s.Send(testkit.Request("GET", devPods, testkit.As("ann", "staff")...)).ID)
	b.waitFor("#decision-why", "DenyRule freeze", "except Group on-call", "until 2199-01-01T00:00:00Z")
}

func testPhone(t *testing.T, b *browser) {
	b.resize(390, 700)
	defer b.do(http.MethodPost, "/goog/cdp/execute", `{"cmd": "Emulation.clearDeviceMetricsOverride", "params": {}}`)
	s := start(t, "--policy="+examples+"policy")
	s.repeat(20, "/earlier")
	b.openDecision(s, s.Send(testkit.Request("GET", devPods)).ID)
	b.waitInSight("#decision-why dl")
	address := b.address()
	b.open("about:blank")
	b.open(address)
	b.waitFor(chosenRow, devPods)
	b.waitInSight("#decision-why dl > :last-child")
	evaluate[int](b, "(scrollTo(0, 0), 0)")
	b.click(allRows + ":nth-child(2)")
	b.waitFor("#decision-why h2", "/earlier")
	b.waitInSight("#decision-why dl")

	b.open(s.url + "/#try")
	b.write("#trial [name=target]", devPods+enter)
	b.waitInSight("#try-why dl")
	b.open(s.url + "/#access")
	b.write("#who [name=resource]", "pods"+enter)
	b.waitInSight("#access-answer tbody tr")
	b.open(s.url + "/#matrix?namespace=dev")
	b.click(".matrix .verb")
	b.waitInSight("#matrix-explanation h2")
	if evaluate[bool](b, "document.documentElement.scrollWidth > innerWidth") {
		t.Error("the page is wider than the screen")
	}
}
