//go:build e2e

package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const examples = "../../../examples/"

func TestE2EAccessInChromium(t *testing.T) {
	t.Parallel()
	b := startBrowser(t)
	b.run("wildcards and a mistyped namespace", testWhoCan)
	b.run("a ServiceAccount's access anywhere", testWhatCan)
	b.run("a deny rule's exceptions", testExceptions)
	b.run("the rule behind each mark", testMarks)
	b.run("a condition on properties", testProperties)
}

func testProperties(t *testing.T, b *browser) {
	b.open(serveSmallRefunds(t).url + "/#access?ask=can&user=ann&verb=create&resource=refunds&namespace=shop&properties=amount%3D101%0Aforce%3D")
	b.waitFor("#access-answer", "Forbidden", "amount = 101", "no force")
	b.write("#can [name=properties]", "force="+enter+"amount=99")
	b.click("#can button")
	b.waitFor("#access-answer", "Allowed", "amount = 99", "small-refunds")
}

func testWhoCan(t *testing.T, b *browser) {
	s := start(t, "--policy="+examples+"policy")
	var admins strings.Builder
	for i := range 120 {
		admins.WriteString(testkit.Bind(fmt.Sprintf("z-%03d", i), "cluster-admin", "dev"))
	}
	testkit.Write(t, s.policy, admins.String())
	b.open(s.url + "/#access")
	b.write("#who [name=resource]", "secrets")
	b.write("#who [name=namespace]", "dev"+enter)
	b.waitFor("#access-answer", "Group system:masters", "RoleBinding dev/z-000-cluster-admin", "1–100 of")
	b.expectNo("#access-answer", "developers")
	b.click(`[aria-label="Next entries"]`)
	b.waitFor("#access-answer", "User z-119")
	b.waitFor(":focus", "Next")

	b.open(s.url + "/#matrix?namespace=dev&resource=secrets")
	b.waitFor(".matrix tr:has(.verb.allowed)", "Group system:masters", "User z-000")
	b.expectNo(".matrix", "developers")

	for _, view := range []string{"matrix?", "access?ask=who&verb=get&resource=pods&"} {
		b.open(s.url + "/#" + view + "namespace=deb")
		b.waitFor(".note", `names the namespace "deb" (did you mean "dev"?)`)
	}
}

func testWhatCan(t *testing.T, b *browser) {
	const account = "system:serviceaccount:ci:deployer"
	s := serve(t, "--policy="+testkit.File(t, "rbac.yaml", strings.ReplaceAll(
		testkit.Bind("deployer", "cluster-admin", "prod")+testkit.Bind("deployer", "actor", ""), "kind: User", "kind: ServiceAccount, namespace: ci")+
		testkit.ClusterRole("actor", "{apiGroups: [''], resources: [users], verbs: [impersonate]}")))
	b.open(s.url + "/#access")
	b.write("#what [name=user]", account+enter)
	b.waitFor("#access-answer", "Namespace prod", "RoleBinding prod/deployer-cluster-admin", "every verb", "impersonate")
	b.expectContrast()
	b.write("#what [name=verb]", "get")
	b.write("#what [name=resource]", "secrets"+enter)
	b.waitFor("#access-answer", "Where "+account+" can get secrets", "RoleBinding prod/deployer-cluster-admin")

	b.open(s.url + "/#matrix?subject=" + account)
	b.waitFor(".matrix tbody", "ServiceAccount ci/deployer", "is also granted something in prod")
	b.waitFor(".matrix .verb.allowed", "impersonate")
	b.write("#matrix-query [name=namespace]", "prod")
	b.waitFor(".matrix .verb.allowed", "bind", "escalate")
}

func testExceptions(t *testing.T, b *browser) {
	const managers = "Group north-staff when in Group managers"
	s := serve(t, "--policy="+examples+"shop/policy", "--routes="+examples+"shop/routes.yaml")
	b.open(s.url + "/#matrix?namespace=north&resource=orders/refund")
	b.waitFor(".matrix", "only "+managers)
	b.click(".matrix .verb.excepted")
	b.waitFor("#matrix-mark", managers, "DenyRule refunds")
	b.click("#matrix-mark a")
	b.waitFor("#access-answer .allowed", managers, "RoleBinding north/staff")
	b.waitFor("#access-answer .misses", "DenyRule refunds", "except Group managers")
	b.write("#who [name=subresource]", "")
	b.write("#who [name=resource]", "orders.shop.example.com/refund"+enter)
	b.waitFor("#access-answer .note", "set Subresource to refund")
}

func testMarks(t *testing.T, b *browser) {
	deny := func(name, rule, more string) string {
		return fmt.Sprintf("---\n{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: %s}, "+
			"spec: {subjects: [{kind: User, name: writer}], rules: [{apiGroups: [''], resources: [pods], %s}], %s}}\n", name, rule, more)
	}
	s := serve(t, "--policy="+testkit.File(t, "rbac.yaml", testkit.Bind("writer", "pods", "dev")+
		testkit.ClusterRole("pods", "{apiGroups: [''], resources: [pods], verbs: [create, update, delete]}, "+
			"{apiGroups: [''], resources: [pods], resourceNames: [web], verbs: [get]}")+
		deny("always", "verbs: [create]", "")+deny("one", "verbs: [delete], resourceNames: [db]", "")+
		deny("sometimes", "verbs: [update]", `condition: '"team" in request.extra'`)))
	b.open(s.url + "/#matrix?namespace=dev&subject=writer")
	for letter, want := range map[string][]string{
		".denied[title^=create]":      {"DenyRule always"},
		".conditional[title^=update]": {"DenyRule sometimes", `"team" in request.extra`},
		".named[title^=delete]":       {"DenyRule one", "resourceNames: [db]"},
		".named[title^=get]":          {"RoleBinding dev/writer-pods", "only for the names web"},
	} {
		b.click(".matrix " + letter)
		b.waitFor("#matrix-mark", want...)
	}
	b.expectContrast()
}
