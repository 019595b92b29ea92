//go:build e2e

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

// TestSchemaOfIstioAcceptsTheExamples runs no Istio. It holds the manifests to Istio's schema, and to each other.
func TestSchemaOfIstioAcceptsTheExamples(t *testing.T) {
	const examples = "../../examples/proxies/istio/"
	cluster := kube.Start(t)
	for _, namespace := range []string{"shop", "kube-extauthz"} {
		cluster.MustKubectl("create", "namespace", namespace)
	}
	api := downloadModule(t, "istio.io/api@v1.32.2", "h1:Yg9XOMGcyB8RlpmLsWxqq02+B9wJi5S0+TMr261iBbc=")
	cluster.MustKubectl("apply", "--server-side", "--filename", filepath.Join(api, "kubernetes", "customresourcedefinitions.gen.yaml"))
	cluster.MustKubectl("wait", `--for=jsonpath={.status.conditions[?(@.type=="Established")].status}=True`, "crd/authorizationpolicies.security.istio.io")
	installChart(t, cluster, "kube-extauthz", "--values", examples+"values.yaml")

	type provider struct {
		Name              string
		EnvoyExtAuthzGrpc struct {
			Service string
			Port    int32
		}
	}
	mesh := parseManifest[struct {
		MeshConfig struct{ ExtensionProviders []provider }
	}](t, string(testkit.Must(os.ReadFile(examples+"mesh.yaml")))).MeshConfig.ExtensionProviders[0]
	host := strings.Split(mesh.EnvoyExtAuthzGrpc.Service, ".")
	service, err := kube.Get[corev1.Service](cluster.Client, fmt.Sprintf("/api/v1/namespaces/%s/services/%s", host[1], host[0]))
	testkit.Check(t, err)
	if service.Spec.ClusterIP == corev1.ClusterIPNone || !slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		return port.Port == mesh.EnvoyExtAuthzGrpc.Port && port.Name == "grpc"
	}) {
		t.Errorf("Istio cannot send checks to %+v", service.Spec)
	}

	for file, want := range map[string]string{"policy.yaml": "shop/", "ambient.yaml": "/waypoint"} {
		got := cluster.MustKubectl("create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename", examples+file,
			"--output=jsonpath={.spec.action} {.spec.provider.name} {.spec.rules} {.spec.selector.matchLabels.app}/{.spec.targetRefs[*].name};")
		if !strings.HasPrefix(got, "CUSTOM "+mesh.Name+" [{}] "+want+";") {
			t.Errorf("%s does not send every request to the provider: %s", file, got)
		}
	}
}
