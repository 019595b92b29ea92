package acceptance_test

import (
	"net/http"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/policies"
)

// presetEntry is a route map that uses one preset.
func presetEntry(t *testing.T, entry string) string {
	t.Helper()
	return testkit.File(t, "routes.yaml", "apiVersion: kube-extauthz/v1\nkind: RouteMap\nroutes:\n- {"+entry+"}\n")
}

// neededBy reads a request's checks from the decision log, each as
// "verb resource.group/subresource name @namespace". A request that had none
// gives "public", or the status of its refusal.
func neededBy(s *testkit.Server, request string, headers ...string) string {
	method, target, _ := strings.Cut(request, " ")
	line := s.Logged(s.Send(testkit.Request(method, target, headers...)))
	checks := line.Checks
	if len(checks) == 0 && line.ResourceAttributes != nil {
		checks = []authorizationv1.SubjectAccessReviewSpec{{ResourceAttributes: line.ResourceAttributes}}
	}
	var texts []string
	for _, check := range checks {
		a := check.ResourceAttributes
		text := a.Verb + " " + a.Resource
		for _, part := range [][2]string{{".", a.Group}, {"/", a.Subresource}, {" ", a.Name}, {" @", a.Namespace}} {
			if part[1] != "" {
				text += part[0] + part[1]
			}
		}
		texts = append(texts, text)
	}
	switch {
	case len(texts) > 0:
		return strings.Join(texts, ", ")
	case line.Allowed:
		return "public"
	}
	return http.StatusText(line.Status)
}

// expectMapping loads a route map with warnings as errors. The table lists the requests that need each set of checks.
func expectMapping(t *testing.T, routes string, table map[string][]string, headers ...string) {
	t.Helper()
	s := testkit.Start(t, "--strict", "--authorization-mode=AlwaysDeny", "--routes="+routes)
	for want, requests := range table {
		for _, request := range requests {
			if got := neededBy(s, request, headers...); got != want {
				t.Errorf("%s:\n got %s\nwant %s", request, got, want)
			}
		}
	}
}

func TestPresetsLoadWithoutWarnings(t *testing.T) {
	var mounted []string
	for _, name := range policies.Presets() {
		testkit.Start(t, "--strict", "--authorization-mode=AlwaysDeny", "--routes=preset:"+name)
		mounted = append(mounted, "preset: "+name+", prefix: /"+name)
	}
	expectMapping(t, presetEntry(t, strings.Join(mounted, "}\n- {")), map[string][]string{
		"list pods":               {"GET /kubernetes/api/v1/pods"},
		"get nodes/stats":         {"GET /kubelet/stats/summary"},
		"get pods.metrics.k8s.io": {"GET /prometheus/api/v1/query?namespace=a"},
		"public":                  {"GET /alertmanager/-/ready", "GET /loki/ready"},
	})
}

func TestPresetKubelet(t *testing.T) {
	expectMapping(t, presetEntry(t, "preset: kubelet, with: {node: n1}"), map[string][]string{
		"get nodes/stats n1":                       {"GET /stats/summary?only_cpu_and_memory=true", "GET /stats"},
		"create nodes/stats n1":                    {"POST /stats/summary"},
		"get nodes/metrics n1":                     {"GET /metrics", "GET /metrics/cadvisor", "GET /metrics/resource", "GET /metrics/probes"},
		"get nodes/log n1":                         {"GET /logs/", "GET /logs/pods/x/0.log"},
		"create nodes/checkpoint n1":               {"POST /checkpoint/a/p/c"},
		"get nodes/statusz n1":                     {"GET /statusz"},
		"get nodes/configz n1":                     {"GET /flagz"},
		"get nodes/pods n1, get nodes/proxy n1":    {"GET /pods", "GET /runningpods/"},
		"get nodes/healthz n1, get nodes/proxy n1": {"GET /healthz", "GET /healthz/syncloop"},
		"get nodes/configz n1, get nodes/proxy n1": {"GET /configz"},
		"get nodes/proxy n1":                       {"GET /", "GET /containerLogs/a/p/c", "GET /debug/pprof/heap", "GET /metricsx", "GET /runningPods/"},
		"update nodes/proxy n1":                    {"PUT /debug/flags/v"},
		"create nodes/proxy n1":                    {"POST /exec/a/p/c", "POST /run/a/p/c?cmd=id"},
		"get nodes/proxy n1, create nodes/proxy n1": {
			"GET /exec/a/p/c?command=id", "GET /%65xec/a/p/uid/c", "GET /attach/a/p/c", "GET /portForward/a/p", "GET /run/a/p/c",
		},
		"Bad Request": {"GET /metrics/../exec/a/p/c"},
	})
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

func TestPresetPrometheus(t *testing.T) {
	const server, a = " prometheuses.monitoring.coreos.com/", "?namespace=a"
	// A bare Prometheus ignores the parameter, so it must not narrow the check.
	expectMapping(t, "preset:prometheus", map[string][]string{"get pods.metrics.k8s.io": {"GET /api/v1/query" + a, "GET /api/v1/labels"}})
	expectMapping(t, presetEntry(t, `preset: prometheus, with: {tenant: "{query.namespace}"}`), map[string][]string{
		"public": {"GET /-/healthy", "HEAD /-/ready"},
		"get pods.metrics.k8s.io @a": {
			"GET /api/v1/query" + a + "&query=up", "POST /api/v1/query" + a, "POST /api/v1/query_range" + a,
			"GET /api/v1/series" + a + "&match[]=up", "GET /api/v1/labels" + a, "GET /api/v1/label/job/values" + a,
		},
		"get pods.metrics.k8s.io @a, get pods.metrics.k8s.io @b": {"GET /api/v1/query" + a + "&namespace=b"},
		// Naming a tenant where the backend may ignore it must not narrow the check.
		"get pods.metrics.k8s.io": {
			"GET /federate" + a, "GET /api/v1/query_exemplars" + a, "POST /api/v1/read" + a, "GET /api/v1/metadata" + a,
			"GET /api/v1/query_explain" + a, "GET /consoles/index.html" + a, "POST /api/v1/search/label_values" + a, "GET /api/v1/query_cost" + a,
		},
		"get prometheusrules.monitoring.coreos.com": {"GET /api/v1/rules" + a, "GET /api/v1/alerts" + a},
		"get" + server + "buildinfo":                {"GET /api/v1/status/buildinfo", "GET /api/v1/features"},
		"get" + server + "syntax":                   {"POST /api/v1/format_query"},
		"get" + server + "status":                   {"GET /api/v1/status/config" + a, "GET /api/v1/targets" + a, "GET /api/v1/targets/metadata", "GET /api/v1/stores"},
		"get" + server + "metrics":                  {"GET /metrics"},
		"create" + server + "write":                 {"POST /api/v1/write" + a, "POST /api/v1/otlp/v1/metrics"},
		"update" + server + "admin":                 {"POST /api/v1/admin/tsdb/delete_series" + a, "PUT /-/reload", "POST /-/quit", "GET /debug/pprof/heap"},
		"Bad Request":                               {"GET /api/v1/query?query=up", "GET /api/v1/query?namespace="},
		"Forbidden":                                 {"DELETE /api/v1/series" + a, "GET /graph"},
	})
}

func TestPresetPrometheusTenants(t *testing.T) {
	const query, form = "POST /api/v1/query?namespace=a", "content-type: application/x-www-form-urlencoded"
	for with, table := range map[string]map[string][]string{
		`tenant: "{query.namespace}"`: {"Bad Request": {query}},
		`tenant: "{header.x-tenant}"`: {"get pods.metrics.k8s.io @b": {query}},
		`name: main`: {
			"get pods.metrics.k8s.io":                             {query},
			"get prometheuses.monitoring.coreos.com/metrics main": {"GET /metrics"},
		},
		`labelProxyTenant: "{header.x-tenant}", apiGroup: "", resource: namespaces`: {
			"get namespaces @b":                            {"GET /federate", "POST /api/v1/query_exemplars"},
			"get prometheusrules.monitoring.coreos.com @b": {"GET /api/v1/rules"},
			"get namespaces":                               {"POST /api/v1/read"},
		},
	} {
		expectMapping(t, presetEntry(t, "preset: prometheus, with: {"+with+"}"), table, form, "content-length: 11", "x-tenant: b")
	}
}

func TestPresetAlertmanager(t *testing.T) {
	const server, a = " alertmanagers.monitoring.coreos.com/", "?namespace=a"
	expectMapping(t, "preset:alertmanager", map[string][]string{"list" + server + "silences": {"GET /api/v2/silences" + a}})
	expectMapping(t, presetEntry(t, `preset: alertmanager, with: {tenant: "{query.namespace}"}`), map[string][]string{
		"public":                        {"GET /-/healthy", "GET /-/ready"},
		"list" + server + "alerts @a":   {"GET /api/v2/alerts" + a + "&active=true", "GET /api/v2/alerts/groups" + a},
		"list" + server + "silences @a": {"GET /api/v2/silences" + a},
		"create" + server + "silences @a, update" + server + "silences @a": {"POST /api/v2/silences" + a},
		"delete" + server + "silences @a":                                  {"DELETE /api/v2/silence/1f0c" + a},
		"get" + server + "silences":                                        {"GET /api/v2/silence/1f0c" + a},
		"create" + server + "alerts":                                       {"POST /api/v2/alerts" + a},
		"list" + server + "receivers":                                      {"GET /api/v2/receivers" + a},
		"get" + server + "status":                                          {"GET /api/v2/status" + a},
		"update" + server + "admin":                                        {"POST /-/reload"},
		"Forbidden":                                                        {"GET /api/v1/alerts" + a},
	}, "content-type: application/json")
}

func TestPresetLoki(t *testing.T) {
	const api, logs, rules, server = " /loki/api/v1/", " logs.loki.grafana.com @a", " rules.loki.grafana.com @a", " servers.loki.grafana.com/"
	expectMapping(t, "preset:loki", map[string][]string{
		"public": {"GET /ready"},
		"get" + logs: {
			"GET" + api + "query?query=x", "POST" + api + "query_range", "GET" + api + "tail", "POST" + api + "series", "GET" + api + "labels",
			"GET" + api + "label/app/values", "GET" + api + "index/volume", "GET" + api + "patterns", "GET" + api + "drilldown-limits", "GET /config/tenant/v1/limits",
			"GET" + api + "detected_field/level/values",
		},
		"create" + logs: {"POST" + api + "push", "POST /otlp/v1/logs"},
		"get" + rules:   {"GET" + api + "rules", "GET" + api + "rules/file/group", "GET /prometheus/api/v1/alerts"},
		"create" + rules + ", update" + rules + ", get" + logs: {"POST" + api + "rules/file"},
		"delete" + rules:                       {"DELETE" + api + "rules/file/group"},
		"get deletions.loki.grafana.com @a":    {"GET" + api + "delete"},
		"create deletions.loki.grafana.com @a": {"POST" + api + "delete?query=x", "PUT" + api + "delete"},
		"delete deletions.loki.grafana.com @a": {"DELETE" + api + "delete?request_id=1"},
		"get" + server + "buildinfo":           {"GET" + api + "status/buildinfo"},
		"get" + server + "status":              {"GET /config"},
		"update" + server + "admin": {
			"GET /flush", "GET /ingester/shutdown", "POST /log_level", "POST /distributor/ring", "GET /ring", "GET /scheduler/ring", "GET /pattern/ring",
			"POST /partition-ring", "GET /ingest-limits/ring", "GET /ingest-limits-frontend/ring", "GET /dataobj-consumer/ring", "GET /ui/ring", "GET /memberlist",
		},
		"Forbidden": {"GET /api/prom/query"},
	}, "x-scope-orgid: a")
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

func TestPresetPrometheusTakesNoMultipartBody(t *testing.T) {
	routes := presetEntry(t, `preset: prometheus, with: {tenant: "{header.x-tenant}", labelProxyTenant: "{header.x-tenant}"}`)
	expectMapping(t, routes, map[string][]string{"Bad Request": {
		"GET /api/v1/labels", "GET /api/v1/label/job/values", "GET /api/v1/series", "POST /api/v1/query", "GET /api/v1/query_range",
		"GET /api/v1/query_exemplars", "GET /federate", "GET /api/v1/rules", "GET /api/v1/alerts",
	}}, "x-tenant: a", "content-type: Multipart/Form-Data; boundary=x")
}
