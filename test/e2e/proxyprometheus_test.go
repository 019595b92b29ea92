//go:build e2e

package e2e_test

import (
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestE2EProxyBeforePrometheus(t *testing.T) {
	prometheus := testkit.FreeAddress()
	testkit.StartDaemon(t, "prometheus", "--web.listen-address="+prometheus, "--web.enable-lifecycle", "--config.file="+testkit.File(t, "prometheus.yaml", "{}"))
	testkit.Eventually(t, "Prometheus is ready", func() bool {
		reply, err := (&gateway{address: prometheus}).try("GET /-/ready", "")
		return err == nil && reply.status == 200
	})

	// ann has one tenant, and bob the whole server but for its administration.
	policy := testkit.File(t, "rbac.yaml", testkit.ClusterRole("metrics", `{apiGroups: [metrics.k8s.io], resources: [pods], verbs: [get]},
  {apiGroups: [monitoring.coreos.com], resources: [prometheusrules, prometheuses/status], verbs: [get]}`)+
		testkit.Bind("ann", "metrics", "a")+testkit.Bind("bob", "metrics", ""))
	const query, answer = "query=vector(6*7)", `"42"`
	type row struct {
		caller, request, form string
		status                int
		holds                 string
	}
	for name, variant := range map[string]struct {
		with string
		rows []row
	}{
		"tenant in the query": {`tenant: "{query.namespace}"`, []row{
			{"", "GET /-/ready", "", 200, "Ready"},
			{"", "GET /api/v1/query?namespace=a&" + query, "", 401, ""},
			{asAnn, "GET /api/v1/query?namespace=a&" + query, "", 200, answer},
			{asAnn, "GET /api/v1/query_range?namespace=a&start=0&end=60&step=30&" + query, "", 200, answer},
			{asAnn, "GET /api/v1/label/job/values?namespace=a", "", 200, `"success"`},
			{asAnn, "GET /api/v1/query?namespace=b&" + query, "", 403, ""},
			{asAnn, "GET /api/v1/query?" + query, "", 400, ""},
			{asAnn, "POST /api/v1/query?namespace=a", "namespace=b&" + query, 400, ""},
			{asAnn, "GET /federate?namespace=a&match[]=up", "", 403, ""},
			{asAnn, "GET /api/v1/rules?namespace=a", "", 403, ""},
			{asAnn, "GET /api/v1/status/config?namespace=a", "", 403, ""},
			{asBob, "GET /api/v1/rules", "", 200, `"groups"`},
			{asBob, "GET /api/v1/status/config", "", 200, "scrape_interval"},
			{asBob, "POST /-/quit", "", 403, ""},
			{"Authorization: Bearer root-token", "POST /-/reload", "", 200, ""},
		}},
		"tenant in a header": {`tenant: "{header.x-tenant}"`, []row{{asAnn, "POST /api/v1/query", query, 200, answer}}},
		"no tenants": {"", []row{
			{asBob, "POST /api/v1/query", query, 200, answer},
			{asAnn, "GET /api/v1/query?namespace=a&" + query, "", 403, ""},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			routes := testkit.File(t, "routes.yaml", "apiVersion: kube-extauthz.github.io/v1\nkind: RouteMap\nroutes: [{preset: prometheus, with: {"+variant.with+"}}]")
			g := nginxProxy().start(t, prometheus, "--strict", "--routes="+routes, "--policy="+policy, "--token-auth-file="+testkit.File(t, "tokens.csv", tokens))
			for _, row := range variant.rows {
				headers := []string{"X-Tenant: a"}
				if row.caller != "" {
					headers = append(headers, row.caller)
				}
				if row.form != "" {
					headers = append(headers, "Content-Type: application/x-www-form-urlencoded")
				}
				reply := g.send(row.request, row.form, headers...)
				refusedByUs := reply.decisionID() != ""
				if reply.status != row.status || !strings.Contains(reply.body, row.holds) || refusedByUs != (row.status != 200) {
					t.Errorf("%+v: got %d %s", row, reply.status, reply.body)
				}
			}
			const multipart = "--x\r\nContent-Disposition: form-data; name=\"match[]\"\r\n\r\nup\r\n--x--\r\n"
			reply := g.send("GET /api/v1/labels?namespace=a", multipart, asBob, "X-Tenant: a", "Content-Type: multipart/form-data; boundary=x")
			if reply.status != 400 || reply.decisionID() == "" {
				t.Errorf("a GET with a multipart body: got %d %s", reply.status, reply.body)
			}
		})
	}
}
