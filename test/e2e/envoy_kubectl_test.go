//go:build e2e

package e2e_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

func TestEnvoyBetweenKubectlAndACluster(t *testing.T) {
	t.Parallel()
	tokenFile := "--token-auth-file=" + testkit.File(t, "tokens.csv", tokens)
	cluster := kube.Start(t, tokenFile)
	cluster.Apply(testkit.ClusterRole("settings", `{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}`) + testkit.Bind("ann", "settings", "default"))
	cluster.MustKubectl("create", "configmap", "early")

	// A watch must outlive Envoy's default timeout of 15 s. With this one it would not, on the wrong route.
	bootstrap := edge().with("timeout: 60s", "timeout: 10s").below("dns_lookup_family: V4_PREFERRED", fmt.Sprintf(`transport_socket:
  name: tls
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
    common_tls_context: {validation_context: {trusted_ca: {inline_string: %q}}}`, cluster.CA.PEM))
	g := bootstrap.start(t, strings.TrimPrefix(cluster.URL, "https://"), tokenFile, readerFlag(t, cluster), "--remove-authorization-header=false")
	through := func(token string) *kube.Client { return kube.NewClient(t, "https://"+g.address, bootstrap.ca, token) }

	watch := testkit.StartDaemon(t, "kubectl", "--kubeconfig", through("ann-token").Kubeconfig, "get", "configmaps", "--watch")
	watch.WaitUntil("lists", func() bool { return strings.Contains(watch.Output.String(), "early") })
	outlived := time.After(16 * time.Second)

	if got := through("ann-token").MustKubectl("get", "configmap", "early", "--output=name"); got != "configmap/early\n" {
		t.Errorf("get printed %q", got)
	}
	for _, c := range []struct {
		token, command, says string
	}{
		{"ann-token", "get secrets", `User "ann" cannot list resource "secrets"`},
		{"ann-token", "delete configmap early", `configmaps "early" is forbidden`},
		{"bob-token", "get deployments.apps --all-namespaces", "at the cluster scope"},
		{"bob-token", "get --raw /metrics", `cannot get path "/metrics"`},
		{"unknown", "get --raw /version", "You must be logged in"},
	} {
		refusals := g.authz.Metric(`decisions_total result="denied"`)
		_, got, code := through(c.token).Kubectl(strings.Fields(c.command)...)
		_, want, _ := cluster.As(c.token).Kubectl(strings.Fields(c.command)...)
		if code != 1 || got != want || !strings.Contains(got, c.says) {
			t.Errorf("kubectl %s exited with %d:\n got %swant %s", c.command, code, got, want)
		}
		if g.authz.Metric(`decisions_total result="denied"`) == refusals {
			t.Errorf("kubectl %s: the refusal is not ours", c.command)
		}
	}

	<-outlived
	cluster.MustKubectl("create", "configmap", "late")
	watch.WaitUntil("sees a change", func() bool { return strings.Contains(watch.Output.String(), "late") })
	if watches := strings.Count(g.authz.Stdout.String(), `"verb":"watch"`); watches != 1 {
		t.Errorf("kubectl opened %d watches, want one that lasts", watches)
	}
}
