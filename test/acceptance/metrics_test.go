package acceptance_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube/fakeapi"
)

func expectMetrics(t *testing.T, server *testkit.Server, want map[string]float64) {
	t.Helper()
	metrics := server.Scrape()
	for selector, value := range want {
		if sum, series := metrics.Sum(selector); series == 0 || sum != value {
			t.Errorf("%s: %d series add up to %v, want %v", selector, series, sum, value)
		}
	}
}

func TestMetricsOfReloads(t *testing.T) {
	t.Parallel()
	const good, lastSuccess = `{"user": "tom"}` + "\n", `reload_last_success_timestamp_seconds files="policy"`
	abac := testkit.File(t, "abac.jsonl", good)
	server := testkit.Start(t, "--authorization-mode=ABAC", "--authorization-policy-file", abac)
	revision := func() string {
		return fmt.Sprintf("policy_info revision=%q", server.Logged(server.Send(testkit.Request("GET", pods))).Revision)
	}
	first, loaded := revision(), server.Metric(lastSuccess)

	testkit.Write(t, abac, good+`{"user": `)
	server.WaitForMetric("reload_failing", 1)
	expectMetrics(t, server, map[string]float64{
		`reloads_total result="failure"`: 1, `reloads_total result="success"`: 1, lastSuccess: loaded, first: 1, "ready": 1,
	})

	testkit.Write(t, abac, good+`{"user": "ann"}`)
	server.WaitForMetric("reload_failing", 0)
	expectMetrics(t, server, map[string]float64{`reloads_total result="success"`: 2, revision(): 1, "policy_info": 1})
	if revision() == first || server.Metric(lastSuccess) <= loaded {
		t.Errorf("the revision and the time of the last success did not move:\n%s", server.Scrape())
	}
}

// expect sends each request twice.
func TestMetricsOfDecisions(t *testing.T) {
	t.Parallel()
	server := startRoutes(t, `
- {name: trial, match: {path: /trial}, dryRun: true, require: [{verb: get, resource: pods, namespace: b}]}
- {name: delete, match: {grpc: shop.v1.Orders/Delete}, require: [{verb: delete, resource: pods, namespace: a}]}
`, tenantPolicy)
	expect(t, server, "200 a GET /trial", "200 ab GET /trial", "401 - POST /shop.v1.Orders/Delete", "403 a POST /shop.v1.Orders/Delete",
		"403 a GET /unknown", "400 a GET /a/../b", "200 root,system:masters POST /shop.v1.Orders/Delete")
	expectMetrics(t, server, map[string]float64{
		`decisions_total result="would_deny"`:                            2,
		`decisions_total result="would_deny" route="trial" status="403"`: 2,
		`decisions_total result="allowed" route="trial" engine="RBAC"`:   2,
		`decisions_total result="allowed" engine="PrivilegedGroup"`:      2,
		`decisions_total result="denied" route="delete" status="401"`:    2,
		`decisions_total result="denied" route="delete" status="403"`:    2,
		`decisions_total result="denied" route="" status="403"`:          2,
		`decisions_total result="denied" status="400"`:                   2,
		`decisions_total result="denied" status="503"`:                   0,
		`decision_duration_seconds_bucket le="+Inf"`:                     14,
		"decisions_total": 14, "internal_errors_total": 0,
	})
}

func TestRouteSeriesAreBoundedAndGoWithTheirRoutes(t *testing.T) {
	t.Parallel()
	routeMap := func(generation string) string {
		var text strings.Builder
		text.WriteString(routeMapHead + "- {name: stays, match: {path: /stays}, public: true}\n")
		for i := range 1000 {
			fmt.Fprintf(&text, "- {name: %s%d, match: {path: /%[2]d}, public: true}\n", generation, i)
		}
		return text.String()
	}
	file := testkit.File(t, "routes.yaml", routeMap("old"))
	server := testkit.Start(t, "--routes", file)
	traffic := []string{"200 - GET /stays", "200 - GET /998", "200 - GET /999"}
	expect(t, server, traffic...)
	testkit.Write(t, file, routeMap("new"))
	server.WaitForMetric(`reloads_total result="success"`, 2)
	expect(t, server, traffic...)
	expectMetrics(t, server, map[string]float64{
		`decisions_total route="stays"`: 4, `decisions_total route="new998"`: 2, `decisions_total route="(other)"`: 4,
	})
	if metrics := string(server.Scrape()); strings.Contains(metrics, `route="old`) || strings.Contains(metrics, "new999") {
		t.Errorf("a removed route, or one past the bound, has a series:\n%s", metrics)
	}
}

func TestMetricsOfSigningKeys(t *testing.T) {
	t.Parallel()
	issuer := testkit.StartIssuer(t)
	issuer.Down.Store(true)
	server := testkit.Start(t, "--authorization-mode=AlwaysAllow",
		"--authentication-config", testkit.File(t, "authn.yaml", testkit.AuthenticationConfig(issuer.Entry(testkit.PlainMapping))))
	label, token := fmt.Sprintf(" issuer=%q", issuer.URL), testkit.Bearer(issuer.Token(nil))
	server.WaitForMetric("issuer_failing"+label, 1)
	expectMetrics(t, server, map[string]float64{"issuer_keys" + label: 0})

	// No request prompts the recovery.
	issuer.Down.Store(false)
	server.WaitForMetric("issuer_keys"+label, 1)
	expect(t, server, "200 - GET / | "+token)
	expectMetrics(t, server, map[string]float64{
		"issuer_failing": 0, `token_cache_lookups_total cache="jwt" result="hit"`: 1, `token_cache_entries cache="jwt"`: 1,
	})
	fetched := server.Metric("issuer_keys_fetched_timestamp_seconds" + label)

	// A token with an unknown key causes a fetch, which fails: the known key stays, and ages.
	issuer.Down.Store(true)
	server.Status("GET", "/", testkit.Bearer(testkit.NewSigningKey("next", "ES256").Sign(testkit.NewClaims(issuer.URL, nil))))
	server.WaitForMetric("issuer_failing"+label, 1)
	expect(t, server, "200 - GET / | "+testkit.Bearer(issuer.Token(testkit.Claims{"sub": "bob"})))
	expectMetrics(t, server, map[string]float64{"issuer_keys": 1, "issuer_keys_fetched_timestamp_seconds": fetched})
	if metrics := string(server.Scrape()); fetched < server.Metric("process_start_time_seconds")-2 || strings.Contains(metrics, token[len(token)-20:]) {
		t.Errorf("want the time of a fetch, and no token:\n%s", metrics)
	}
}

func TestMetricsOfWebhooks(t *testing.T) {
	t.Parallel()
	hook := startWebhook(t, "")
	config := testkit.File(t, "authz.yaml", authorizationConfig(hook.authorizer("remote", "Deny", "")))
	server := testkit.Start(t, testkit.TrustHeaders("--authorization-config", config)...)
	expect(t, server, "200 allowed GET /", "403 denied GET /")
	expectMetrics(t, server, map[string]float64{
		`webhook_calls_total webhook="remote" result="allowed"`: 1, `webhook_calls_total result="denied"`: 1,
		`webhook_questions_total result="hit"`: 2, `webhook_questions_total result="miss"`: 2,
		"webhook_cache_entries": 2, `decisions_total engine="Webhook"`: 4,
	})

	const warning = "AlwaysAllow lets every request through"
	if strings.Contains(server.Stderr.String(), "there is no --policy") {
		t.Error("it warns of RBAC, which is not in the chain")
	}
	testkit.Write(t, config, authorizationConfig("{type: AlwaysAllow, name: all}"))
	server.WaitForLog(warning)
	if _, series := server.Scrape().Sum("webhook_calls_total"); series > 0 {
		t.Error("a removed webhook still has series")
	}
}

func TestMetricsOfACluster(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t, fakeapi.Reader("reader", "secrets"), fakeapi.Bind("ann", "reader"))
	server := testkit.Start(t, "--policy-kubeconfig", api.Kubeconfig, "--policy-max-staleness=4s")
	revision := server.Logged(server.Send(testkit.Request("GET", pods))).Revision
	expectMetrics(t, server, map[string]float64{`cluster_objects resource="clusterroles"`: 1, fmt.Sprintf("policy_info revision=%q", revision): 1})

	api.Behave(fakeapi.Behaviour{Refuse: map[string]int{"list": 500, "watch": 500}})
	server.WaitForMetric("ready", 0)
	expectMetrics(t, server, map[string]float64{"cluster_stale": 1, "cluster_failing": 1})
	if staleness := server.Metric("cluster_staleness_seconds"); staleness < 4 {
		t.Errorf("stale after %v seconds", staleness)
	}
	api.Behave(fakeapi.Behaviour{})
	server.WaitForMetric("cluster_stale", 0)
}

func TestMetricsOfTLSReloads(t *testing.T) {
	t.Parallel()
	dir, ca := t.TempDir(), testkit.NewCA()
	server := testkit.Start(t, writePair(t, dir, ca.Server())...)
	testkit.Write(t, filepath.Join(dir, "tls.crt"), "broken")
	server.WaitForMetric(`reload_failing files="tls"`, 1)
	expectMetrics(t, server, map[string]float64{`reload_failing files="policy"`: 0})
	writePair(t, dir, ca.Server())
	server.WaitForMetric(`reloads_total files="tls" result="success"`, 2)
}
