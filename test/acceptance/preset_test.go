package acceptance_test

import (
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// presetEntry is a route map that uses one preset.
func presetEntry(t *testing.T, entry string) string {
	t.Helper()
	return testkit.File(t, "routes.yaml", "apiVersion: kube-extauthz.github.io/v1\nkind: RouteMap\nroutes:\n- {"+entry+"}\n")
}

func TestPresetKubeletFallbackAndStreams(t *testing.T) {
	policy := testkit.ClusterRole("read", `{apiGroups: ["*"], resources: ["*"], verbs: [get]}`) + testkit.Bind("reader", "read", "") +
		testkit.ClusterRole("proxy", `{apiGroups: [""], resources: [nodes/proxy], verbs: [get, create]}`) + testkit.Bind("operator", "proxy", "") +
		testkit.ClusterRole("pods", `{apiGroups: [""], resources: [nodes/pods], verbs: [get]}`) + testkit.Bind("agent", "pods", "") +
		testkit.ClusterRole("one", `{apiGroups: [""], resources: [nodes/pods], resourceNames: [n1], verbs: [get]}`) + testkit.Bind("local", "one", "")
	s := testkit.Start(t, testkit.TrustHeaders("--routes=preset:kubelet", "--policy="+testkit.File(t, "rbac.yaml", policy))...)
	for _, row := range []struct {
		user, path string
		want       int
	}{
		{"reader", "/exec/a/p/c", 403}, {"operator", "/exec/a/p/c", 200}, {"reader", "/containerLogs/a/p/c", 200},
		{"agent", "/pods", 200}, {"operator", "/pods", 200}, {"local", "/pods", 403},
		{"agent", "/healthz", 403}, {"operator", "/metrics", 403},
	} {
		if got := s.Status("GET", row.path, append(testkit.As(row.user), "upgrade: websocket", "connection: Upgrade")...); got != row.want {
			t.Errorf("%s, GET %s: got %d, want %d", row.user, row.path, got, row.want)
		}
	}
}

func TestPresetLokiChecksEveryTenant(t *testing.T) {
	policy := testkit.ClusterRole("logs", `{apiGroups: [loki.grafana.com], resources: [logs], verbs: [get]}`) +
		testkit.Bind("reader", "logs", "team-a") + testkit.Bind("reader", "logs", "team-b")
	s := testkit.Start(t, testkit.TrustHeaders("--policy="+testkit.File(t, "rbac.yaml", policy),
		"--routes="+presetEntry(t, `preset: loki, with: {namespace: "team-{header.x-scope-orgid}"}`))...)
	for tenants, want := range map[string]int{"a": 200, "a|b": 200, "a|c": 403, "a,c": 403, "a|": 400} {
		answer := s.Send(testkit.Request("GET", "/loki/api/v1/labels", append(testkit.As("reader"), "x-scope-orgid: "+tenants)...))
		if answer.Status != want || want == 200 && answer.Headers["x-scope-orgid"] != tenants {
			t.Errorf("%s: got %d and %v, want %d", tenants, answer.Status, answer.Headers, want)
		}
	}
}

func TestPresetAlertmanagerTakesASilenceThatItIsNotShown(t *testing.T) {
	s := startRoutes(t, `- {preset: alertmanager, with: {tenant: "{query.namespace}"}}`, "", "--authorization-mode=AlwaysAllow")
	expect(t, s, "200 u POST /api/v2/silences?namespace=a | content-type: application/json | content-length: 200")
}

func TestNoSpellingOfATenantGetsPastADenyRule(t *testing.T) {
	policy := denyRule("payroll", `namespaces: [payroll], rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`)
	s := startRoutes(t, `
- {preset: loki}
- {preset: prometheus, prefix: /p, with: {tenant: "{query.namespace}", labelProxyTenant: "{header.x-tenant}"}}
- {preset: prometheus, name: dotted, prefix: /dotted, with: {tenant: "{query.namespace}", tenantPattern: '[\w.]+'}}
- {preset: alertmanager, prefix: /a, with: {tenant: "{query.namespace}"}}`, policy, "--authorization-mode=AlwaysAllow", "--strict")
	const loki = " u POST /loki/api/v1/delete | x-scope-orgid: "
	expect(t, s, "403"+loki+"payroll", "200"+loki+"Acme_Corp.eu|(b)*!'", "200"+loki+strings.Repeat("a", 150),
		"400"+loki+"payroll:a=b", "400"+loki+"a|payroll:", "400"+loki+"..", "400"+loki+"a/../payroll", "400"+loki+strings.Repeat("a", 151),
		"200 u GET /dotted/api/v1/query?namespace=team.a")
	for _, request := range []string{
		"GET /p/api/v1/query?namespace=", "GET /p/api/v1/label/job/values?namespace=", "GET /p/federate | x-tenant: ", "GET /p/api/v1/alerts | x-tenant: ",
		"GET /a/api/v2/alerts?namespace=", "GET /a/api/v2/alerts/groups?namespace=", "GET /a/api/v2/silences?namespace=",
		"POST /a/api/v2/silences?namespace=", "DELETE /a/api/v2/silence/1?namespace=",
	} {
		request = " u " + request
		expect(t, s, "200"+request+"Team_a-1", "403"+request+"payroll", "400"+request+"payrol.", "400"+request+"a|payroll", "400"+request+"(?i)PAYROLL")
	}
}
