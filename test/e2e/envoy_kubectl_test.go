//go:build e2e

package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

// before has Envoy speak TLS to a cluster.
func (s shipped) before(cluster *kube.Cluster) shipped {
	return s.below("connect_timeout: 1s", fmt.Sprintf(`transport_socket:
  name: tls
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
    common_tls_context: {validation_context: {trusted_ca: {inline_string: %q}}}`, cluster.CA.PEM))
}

func TestEnvoyBetweenKubectlAndACluster(t *testing.T) {
	t.Parallel()
	tokenFile := "--token-auth-file=" + testkit.File(t, "tokens.csv", tokens)
	cluster := kube.Start(t, tokenFile)
	cluster.Apply(testkit.ClusterRole("settings", `{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}`) + testkit.Bind("ann", "settings", "default"))
	cluster.MustKubectl("create", "configmap", "early")

	// A watch must outlive Envoy's default timeout of 15 s. With this one it would not, on the wrong route.
	bootstrap := edge().with("timeout: 60s", "timeout: 10s").before(cluster)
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

func TestEnvoyModuleEndsKubectlsWatch(t *testing.T) {
	t.Parallel()
	envoy.NeedModule(t)
	tokenFile := "--token-auth-file=" + testkit.File(t, "tokens.csv", tokens)
	cluster := kube.Start(t, tokenFile)
	cluster.Apply(testkit.ClusterRole("settings", `{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}`) +
		testkit.Bind("ann", "settings", "default") + testkit.Bind("bob", "settings", "default"))
	cluster.MustKubectl("create", "configmap", "early")
	bootstrap := moduleWithTLS().before(cluster)
	g := bootstrap.start(t, strings.TrimPrefix(cluster.URL, "https://"), tokenFile, readerFlag(t, cluster), "--remove-authorization-header=false", "--max-stream-duration=1s")
	watchAs := func(token string) *testkit.Daemon {
		client := kube.NewClient(t, "https://"+g.address, bootstrap.ca, token)
		watch := testkit.StartDaemon(t, "kubectl", "--kubeconfig", client.Kubeconfig, "get", "configmaps", "--watch")
		watch.WaitUntil("lists", func() bool { return strings.Contains(watch.Output.String(), "early") })
		return watch
	}
	anns, bobs := watchAs("ann-token"), watchAs("bob-token")
	g.authz.WaitForMetric("open_streams", 2)

	// The API server itself lets a watch go on.
	status, _, err := cluster.As("root-token").Send(http.MethodDelete, rbacAPI+"/namespaces/default/rolebindings/ann-settings", nil)
	if status != http.StatusOK {
		t.Fatalf("deleting the binding: %d, %v", status, err)
	}
	soon(t, "ann's kubectl exits", anns.Exited)
	cluster.MustKubectl("create", "configmap", "late")
	bobs.WaitUntil("sees a change", func() bool { return strings.Contains(bobs.Output.String(), "late") })
	g.expectEndsLogged(map[string]int{"ann": http.StatusForbidden}, func(line testkit.LogLine) bool {
		return line.ResourceAttributes != nil && line.ResourceAttributes.Verb == "watch"
	})
}
