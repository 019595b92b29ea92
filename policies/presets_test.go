package policies_test

import (
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/policies"
)

// presetEntry is a route map that uses one preset.
func presetEntry(entry string) string {
	return "apiVersion: kube-extauthz.github.io/v1\nkind: RouteMap\nroutes:\n- {" + entry + "}\n"
}

// routeMap loads "preset:NAME", or the text of a route map, with warnings as errors.
func routeMap(t *testing.T, source string) *routes.Map {
	t.Helper()
	file, text := "routes.yaml", []byte(source)
	if name, isPreset := strings.CutPrefix(source, routes.PresetPrefix); isPreset {
		preset, err := routes.Preset(name, engines.Kubernetes134)
		if err != nil {
			t.Fatal(err)
		}
		file, text = source, preset
	}
	var problems problem.List
	m := routes.Parse(file, text, &problems)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return m
}

// neededBy returns a request's checks, each as "verb resource.group/subresource name @namespace".
// A body may follow the target. A request that has no checks gives "public", or the status of its refusal.
func neededBy(m *routes.Map, line string, headers ...string) string {
	method, target, _ := strings.Cut(line, " ")
	request := attributes.Request{Method: method, Host: "api.example.com", Target: target}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Headers = append(request.Headers, attributes.Header{Name: name, Value: value})
	}
	request.Target, request.Body, request.BodyKnown = strings.Cut(target, " ")
	plan, err := m.Route(&request)
	switch {
	case err != nil:
		return "Bad Request"
	case plan.Public:
		return "public"
	case len(plan.Checks) == 0:
		return "Forbidden"
	}
	var texts []string
	for _, a := range plan.Checks {
		text := a.Verb + " " + a.Resource
		for _, part := range [][2]string{{".", a.APIGroup}, {"/", a.Subresource}, {" ", a.Name}, {" @", a.Namespace}} {
			if part[1] != "" {
				text += part[0] + part[1]
			}
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, ", ")
}

// expectMapping takes a table of the requests that need each set of checks.
func expectMapping(t *testing.T, source string, table map[string][]string, headers ...string) {
	t.Helper()
	m := routeMap(t, source)
	for want, requests := range table {
		for _, request := range requests {
			if got := neededBy(m, request, headers...); got != want {
				t.Errorf("%s:\n got %s\nwant %s", request, got, want)
			}
		}
	}
}

func TestPresetsLoadWithoutWarnings(t *testing.T) {
	var mounted []string
	for _, name := range policies.Presets() {
		routeMap(t, "preset:"+name)
		mounted = append(mounted, "preset: "+name+", prefix: /"+name)
	}
	expectMapping(t, presetEntry(strings.Join(mounted, "}\n- {")), map[string][]string{
		"list pods":               {"GET /kubernetes/api/v1/pods"},
		"get nodes/stats":         {"GET /kubelet/stats/summary"},
		"get pods.metrics.k8s.io": {"GET /prometheus/api/v1/query?namespace=a"},
		"public":                  {"GET /alertmanager/-/ready", "GET /loki/ready"},
	})
}

func TestPresetKubelet(t *testing.T) {
	expectMapping(t, presetEntry("preset: kubelet, with: {node: n1}"), map[string][]string{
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

func TestPresetPrometheus(t *testing.T) {
	const server, a = " prometheuses.monitoring.coreos.com/", "?namespace=a"
	// A bare Prometheus ignores the parameter, so it must not narrow the check.
	expectMapping(t, "preset:prometheus", map[string][]string{"get pods.metrics.k8s.io": {"GET /api/v1/query" + a, "GET /api/v1/labels"}})
	expectMapping(t, presetEntry(`preset: prometheus, with: {tenant: "{query.namespace}"}`), map[string][]string{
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
		expectMapping(t, presetEntry("preset: prometheus, with: {"+with+"}"), table, form, "content-length: 11", "x-tenant: b")
	}
}

func TestPresetAlertmanager(t *testing.T) {
	const server, a = " alertmanagers.monitoring.coreos.com/", "?namespace=a"
	expectMapping(t, "preset:alertmanager", map[string][]string{"list" + server + "silences": {"GET /api/v2/silences" + a}})
	expectMapping(t, presetEntry(`preset: alertmanager, with: {tenant: "{query.namespace}"}`), map[string][]string{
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

func TestPresetPrometheusTakesNoMultipartBody(t *testing.T) {
	routes := presetEntry(`preset: prometheus, with: {tenant: "{header.x-tenant}", labelProxyTenant: "{header.x-tenant}"}`)
	expectMapping(t, routes, map[string][]string{"Bad Request": {
		"GET /api/v1/labels", "GET /api/v1/label/job/values", "GET /api/v1/series", "POST /api/v1/query", "GET /api/v1/query_range",
		"GET /api/v1/query_exemplars", "GET /federate", "GET /api/v1/rules", "GET /api/v1/alerts",
	}}, "x-tenant: a", "content-type: Multipart/Form-Data; boundary=x")
}

func TestPresetOpenAI(t *testing.T) {
	table := map[string][]string{
		"list models.openai": {"GET /v1/models"},
		"use models.openai org/a:8b, get models.openai org/a:8b": {"GET /v1/models/org%2Fa:8b", "GET /v1/models/org/a:8b"},
		"write models.openai ft:a":                               {"DELETE /v1/models/ft:a"},
		"read completions.openai":                                {"GET /v1/chat/completions?model=a", "GET /v1/chat/completions/chatcmpl-1/messages"},
		"write completions.openai chatcmpl-1":                    {"POST /v1/chat/completions/chatcmpl-1", "DELETE /v1/chat/completions/chatcmpl-1"},
		"read responses.openai":                                  {"GET /v1/responses/resp_1?stream=true", "GET /v1/responses/resp_1/input_items"},
		"write responses.openai":                                 {"DELETE /v1/responses/resp_1", "POST /v1/responses/resp_1/cancel"},
		"read conversations.openai":                              {"GET /v1/conversations/conv_1/items"},
		"write conversations.openai":                             {"POST /v1/conversations {}", "DELETE /v1/conversations/conv_1/items/msg_1"},
		"read files.openai":                                      {"GET /v1/files", "GET /v1/files/file-1/content"},
		"write files.openai":                                     {"POST /v1/files", "DELETE /v1/files/file-1", "POST /v1/uploads/upload_1/parts"},
		"write containers.openai":                                {"POST /v1/containers/cntr_1/files"},
		"read skills.openai":                                     {"GET /v1/skills/skill_1/versions/2/content"},
		"write voices.openai":                                    {"POST /v1/audio/voices", "POST /v1/audio/voice_consents"},
		"read batches.openai":                                    {"GET /v1/batches/batch_1"},
		"use batches.openai":                                     {"POST /v1/batches", "POST /v1/batches/batch_1/cancel"},
		"use finetuning.openai":                                  {"POST /v1/fine_tuning/jobs", "POST /v1/fine_tuning/alpha/graders/run"},
		"use evals.openai":                                       {"POST /v1/evals/eval_1/runs"},
		"use assistants.openai":                                  {"POST /v1/assistants", "POST /v1/threads/runs", "POST /v1/threads/thread_1/runs"},
		"use vectorstores.openai":                                {"POST /v1/vector_stores/vs_1/search"},
		"use videos.openai":                                      {"POST /v1/videos/edits", "POST /v1/videos/video_1/remix"},
		"Bad Request":                                            {"POST /v1/chat/completions/batch", "POST /v1/embeddings", "GET /v1/files/a%2Fb", "GET /v1/models/a%2F..%2F..%2Ffiles"},
		"Forbidden": {
			"GET /v1/responses", "GET /v1/realtime?model=a", "POST /v1/realtime/client_secrets", "POST /v1/chatkit/sessions", "GET /v1/organization/users",
			"POST /v1/fine_tuning/checkpoints/ft:a/permissions", "POST /v1/load_lora_adapter", "POST /invocations", "POST /v1/responses/resp_1",
		},
	}
	for path := range strings.FieldsSeq(`chat/completions completions responses responses?beta=true responses/compact responses/input_tokens decisions embeddings
		moderations images/generations images/edits images/variations audio/speech audio/transcriptions audio/translations videos`) {
		table["use models.openai a"] = append(table["use models.openai a"], "POST /v1/"+path+` {"model": "a"}`)
		table["use defaultmodels.openai"] = append(table["use defaultmodels.openai"], "POST /v1/"+path+" {}")
	}
	const asJSON = "content-type: application/json"
	expectMapping(t, "preset:openai", table, asJSON)
	expectMapping(t, presetEntry("preset: openai, with: {namespace: gpu, apiGroup: llm}"), map[string][]string{
		"use models.llm a @gpu, use servertools.llm mcp @gpu": {`POST /v1/responses {"model": "a", "tools": [{"type": "mcp"}]}`},
		"list models.llm @gpu":                                {"GET /v1/models"},
	}, asJSON)
}
