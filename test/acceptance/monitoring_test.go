package acceptance_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube/fakeapi"
)

func TestAlertsDashboardAndManualAgreeWithTheMetrics(t *testing.T) {
	t.Parallel()
	issuer, hook := testkit.StartIssuer(t), startWebhook(t, "")
	server := testkit.Start(t, "--policy-kubeconfig", fakeapi.Start(t, fakeapi.Reader("reader", "secrets")).Kubeconfig,
		"--policy", testkit.File(t, "teams.yaml", testkit.Team("pay", "namespaces: [pay]")), "--teams", t.TempDir(),
		"--authorization-mode=RBAC,Webhook", "--authorization-webhook-config-file", hook.kubeconfig,
		"--authentication-token-webhook-config-file", hook.kubeconfig,
		"--authentication-config", testkit.File(t, "authn.yaml", testkit.AuthenticationConfig(issuer.Entry(testkit.PlainMapping))))
	server.WaitForMetric("issuer_keys", 1)
	metrics := server.Scrape()
	read := func(file string) string { return string(testkit.Must(os.ReadFile("../../" + file))) }

	selectors := regexp.MustCompile(`(?:kube_extauthz_(\w+)|(process_\w+))(?:\{(.*?)\})?`)
	labels := regexp.MustCompile(`(\w+)=~?"(.*?)"`)
	for _, file := range []string{"examples/monitoring/alerts.yaml", "examples/monitoring/dashboard.json"} {
		named := selectors.FindAllStringSubmatch(strings.ReplaceAll(read(file), `\"`, `"`), -1)
		if len(named) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, match := range named {
			name := match[1] + match[2]
			wanted := []string{name}
			for _, label := range labels.FindAllStringSubmatch(match[3], -1) {
				for value := range strings.SplitSeq(label[2], "|") {
					if label[1] != "job" {
						wanted = append(wanted, name+" "+label[1]+`="`+value+`"`)
					}
				}
			}
			for _, selector := range wanted {
				if _, series := metrics.Sum(selector); series == 0 {
					t.Errorf("%s: nothing matches %s", file, selector)
				}
			}
		}
	}

	manual := read("docs/operations.md")
	for _, match := range regexp.MustCompile(`# TYPE kube_extauthz_(\w+)`).FindAllStringSubmatch(string(metrics), -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") {
			t.Errorf("docs/operations.md leaves out %s", match[1])
		}
	}
}
