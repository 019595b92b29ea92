//go:build e2e

package console_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestE2ESubjectsInChromium(t *testing.T) {
	t.Parallel()
	b := startBrowser(t)
	b.run("a group without a user", testGroupAlone)
	b.run("a Grant that has ended", testEndedGrant)
	b.run("a ServiceAccount with another group", testAccountGroups)
	b.run("a user whom a deny rule refuses", testDeniedUser)
	b.run("names that are nearly right", testNearNames)
	b.run("a failed reload", testHoldersInFailedReload)
	b.run("the end of a long answer", testLastPager)
}

func bindGroup(group, role, namespace string) string {
	return strings.Replace(testkit.Bind(group, role, namespace), "kind: User", "kind: Group", 1)
}

func testGroupAlone(t *testing.T, b *browser) {
	s := serve(t, shopPolicy, shopRoutes)
	b.open(s.url + "/#try?method=POST&groups=north-staff&target=" + northOrders + "/7/refund")
	b.waitFor("#try-why", "Forbidden", "only a manager may refund", "system:authenticated", "just these groups")
	b.expectNo("#try-why", "system:anonymous")
	b.write("#trial [name=groups]", "north-staff\nmanagers")
	b.click("#trial button")
	b.waitFor("#try-why h2", "Allowed")
	b.write("#trial [name=user]", "system:anonymous"+enter)
	b.waitFor("#try-why .note", "without a credential is in no group but")
	b.open(s.url + "/#try?groups=strangers&target=" + northOrders)
	b.waitFor("#try-why", "Forbidden", "strangers")
	b.expectNo("#try-why", "zz-")

	s = serve(t, "--anonymous-auth=false", "--policy="+testkit.File(t, "rbac.yaml", bindGroup("system:unauthenticated", "view", "dev")))
	b.open(s.url + "/#try?target=" + devPods)
	b.waitFor("#try-why", "Unauthorized", "takes no anonymous request")
}

func testEndedGrant(t *testing.T, b *browser) {
	const ended = "expired at 2020-01-01T00:00:00Z"
	s := serve(t, "--policy="+testkit.File(t, "grant.yaml", viewGrant("temp", "prod", time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC))))
	b.open(s.url + "/#matrix?namespace=prod&subject=temp&resource=pods")
	b.click(".matrix .verb.inactive")
	b.waitFor("#matrix-mark", "has ended", ended)
	b.expectContrast()
	b.click(".matrix tbody a")
	b.waitFor("#access-answer .inactive", "Not in force now", "Grant prod", ended)
	b.expectNo("#access-answer", "to the name")
	b.open(s.url + "/#matrix?subject=temp")
	b.waitFor(".matrix", "User temp")
	b.expectNo(".matrix", "is also granted something")
	for _, question := range []string{"user=temp&target=" + prodPods, "user=temp&target=" + devPods, "user=Temp&target=" + prodPods, "user=temp&method=DELETE&target=" + prodPods} {
		b.open("about:blank")
		b.open(s.url + "/#try?" + question)
		b.waitFor("#try-why .misses", ended)
	}
}

func testAccountGroups(t *testing.T, b *browser) {
	const who = "user=system:serviceaccount:ci:deployer&groups=extra"
	s := serve(t, "--policy="+testkit.File(t, "rbac.yaml", bindGroup("system:serviceaccounts:ci", "view", "dev")))
	for _, view := range []struct{ address, panel, want string }{
		{"access?ask=what&verb=list&resource=pods&", "#access-answer", "RoleBinding dev/"},
		{"try?target=" + devPods + "&", "#try-why", "Allowed"},
		{"access?ask=what&", "#access-answer", "Namespace dev"},
	} {
		b.open(s.url + "/#" + view.address + who)
		b.waitFor(view.panel, view.want)
		b.waitFor(view.panel+" .group", "extra", "system:serviceaccounts:ci", "system:authenticated")
	}
}

func testDeniedUser(t *testing.T, b *browser) {
	s := serve(t, "--policy="+testkit.File(t, "rbac.yaml", testkit.Bind("leaver", "edit", "dev")+testkit.Bind("stayer", "edit", "dev")+`---
{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: left}, spec: {subjects: [{kind: User, name: leaver}],
  rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}, {nonResourceURLs: ["*"], verbs: ["*"]}]}}
---
{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: root}, spec: {subjects: [{kind: User, name: stayer}],
  rules: [{apiGroups: [""], resources: [secrets], resourceNames: [db-root], verbs: [get]}]}}`))
	b.open(s.url + "/#access?ask=what&user=leaver")
	b.waitFor("#access-answer .withheld", "taken away", "RoleBinding dev/leaver-edit")
	b.waitFor("#access-answer .misses", "DenyRule left")
	b.expectNo("#access-answer", "Nothing is granted")
	b.open(s.url + "/#access?ask=what&user=leaver&verb=get&resource=pods")
	b.waitFor("#access-answer", "Nowhere, after the deny rules below", "DenyRule left")
	b.open(s.url + "/#access?ask=who&verb=get&resource=secrets&namespace=dev")
	b.waitFor("#access-answer .partial", "User stayer", "for names other than db-root")
}

func testNearNames(t *testing.T, b *browser) {
	account := strings.Replace(testkit.Bind("deployer", "view", "prod"), "kind: User", "kind: ServiceAccount, namespace: ci", 1)
	s := start(t, "--policy="+testkit.File(t, "more.yaml", account+strings.Replace(testkit.Bind("ann", "view", "prod"), `name: "ann"}`, `name: "ann "}`, 1)))
	for _, view := range []string{"access?ask=what&", "access?ask=what&verb=get&resource=pods&", "try?target=" + prodPods + "&"} {
		for user, meant := range map[string]string{"ci/deployer": "system:serviceaccount:ci:deployer", "ann": "ann ", "reader+": "reader"} {
			b.open(s.url + "/#" + view + "user=" + user)
			b.waitFor(".note", fmt.Sprintf("did you mean %q", meant))
		}
	}
	b.open(s.url + "/#matrix?namespace=prod&subject=ann")
	b.waitFor(".matrix tbody a", `User ann\u{20}`)
	b.click(".matrix tbody a")
	b.waitFor("#access-answer", "RoleBinding prod/ann-view")
}

func testHoldersInFailedReload(t *testing.T, b *browser) {
	tokens := testkit.File(t, "tokens.csv", "a,ann,1,staff\n")
	policy := testkit.File(t, "rbac.yaml", bindGroup("staff", "view", "")+testkit.Bind("revoked", "view", "dev"))
	s := serve(t, "--policy="+policy, "--token-auth-file="+tokens)
	b.open(s.url + "/#access?ask=who&verb=list&resource=pods&namespace=dev")
	b.waitFor("#access-answer", "User revoked")
	testkit.Write(t, tokens, "a;ann")
	b.waitFor("#banner", "The last reload failed")
	testkit.Write(t, policy, testkit.Bind("ann", "view", "dev")+testkit.Bind("newcomer", "view", "dev"))
	b.waitFor("#access-answer .allowed", "User ann when in Group staff")
	for _, alone := range []string{"Group staff", "User ann", "User revoked", "User newcomer"} {
		if slices.Contains(b.texts("#access-answer .allowed a"), alone) {
			t.Errorf("%s is listed, though only one of the two versions allows it", alone)
		}
	}
	if dev, prod := s.Status("GET", devPods, testkit.Bearer("a")), s.Status("GET", prodPods, testkit.Bearer("a")); dev != 200 || prod != 403 {
		t.Errorf("the server answers %d in dev, and %d in prod", dev, prod)
	}
	b.open(s.url + "/#access?ask=what&user=ann&groups=staff&verb=list&resource=pods")
	b.waitFor("#access-answer h2", "Where")
	b.waitFor("#access-answer .allowed td:first-child", "dev")
	b.expectNo("#access-answer .allowed", "Cluster-wide")
}

func testLastPager(t *testing.T, b *browser) {
	var readers strings.Builder
	for i := range 190 {
		readers.WriteString(testkit.Bind(fmt.Sprintf("z-%03d", i), "view", "dev"))
	}
	s := serve(t, "--policy="+testkit.File(t, "rbac.yaml", readers.String()))
	b.open(s.url + "/#access?ask=who&verb=get&resource=pods&namespace=dev")
	b.click(`#access-answer .pagers [aria-label="Next entries"]`)
	b.waitFor("#access-answer", "User z-189")
	b.waitInSight("#access-answer tbody tr")
}
