//go:build e2e

package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const monitoringExamples = "../../examples/monitoring/"

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Stdin = strings.NewReader(stdin)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%s", cmd, err, output)
	}
}

func TestE2EAlertRules(t *testing.T) {
	promtool(t, "", "check", "rules", monitoringExamples+"alerts.yaml")
	promtool(t, "", "test", "rules", monitoringExamples+"alerts_test.yaml")
	rules, cases := testkit.Must(os.ReadFile(monitoringExamples+"alerts.yaml")), testkit.Must(os.ReadFile(monitoringExamples+"alerts_test.yaml"))
	for _, alert := range regexp.MustCompile(`KubeExtauthz\w+`).FindAllString(string(rules), -1) {
		if !strings.Contains(string(cases), `"`+alert+`"`) {
			t.Errorf("no case makes %s fire", alert)
		}
	}
}

func TestE2EDashboardQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	testkit.Check(t, json.Unmarshal(testkit.Must(os.ReadFile(monitoringExamples+"dashboard.json")), &dashboard))
	var rules strings.Builder
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			fmt.Fprintf(&rules, "  - {record: panel%d:query%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"))
		}
	}
	if rules.Len() == 0 {
		t.Fatal("the dashboard has no query")
	}
	promtool(t, "", "check", "rules", testkit.File(t, "rules.yaml", "groups:\n- name: dashboard\n  rules:\n"+rules.String()))
}

func TestE2EMetricsFollowPrometheusConventions(t *testing.T) {
	promtool(t, string(testkit.Start(t).Scrape()), "check", "metrics")
}
