//go:build e2e

package e2e_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// everyValue departs from each default that needs no other project's CRD.
const everyValue = "testdata/chart/values.yaml"

func TestE2EChartLints(t *testing.T) {
	for _, values := range []string{chart + "/values.yaml", everyValue, "../../examples/proxies/istio/values.yaml"} {
		printedBy(t, helm(t, "lint", "--strict", chart, someImage, "--values", values))
	}
	for values, want := range map[string]string{
		"polcy: {configMaps: [a]}":                               "polcy",
		"policy: {configMap: a}":                                 "configMap",
		"policy: {path: a}":                                      "set volume",
		"{policy: {path: ../a}, volume: {emptyDir: {}}}":         "/policy/path",
		"volume: {emptyDir: {}}":                                 "nothing reads the volume",
		"teams: {configMaps: {../policy: a}}":                    "../policy",
		"{teams: {path: a, configMaps: {a: a}}, volume: {a: b}}": "not both",
		"cluster: {crds: true}":                                  "need cluster.enabled",
		"cluster: {enabled: true, rootNamespace: a}":             "needs cluster.crds",
		"networkPolicy: {proxies: [{}]}":                         "/networkPolicy/proxies/0",
		"networkPolicy: {proxies: [{podSelector: {app: a}}]}":    "/networkPolicy/proxies/0/podSelector",
		"identityToken: {secret: a}":                             "need each other",
		"replicas: 11":                                           "maxReplicas",
		"monitoring: {alerts: a/b.yml}":                          "--set-file",
	} {
		if printed, err := helmTemplate(t, values).CombinedOutput(); err == nil || !strings.Contains(string(printed), want) {
			t.Errorf("%s: want an error with %q, got %v: %.300s", values, want, err, printed)
		}
	}
}

func TestE2EChartGrantsOnlyWhatItsValuesNeed(t *testing.T) {
	const (
		roles = "clusterrolebindings clusterroles rolebindings roles"
		graph = " persistentvolumes pods volumeattachments resourceslices"
	)
	for values, want := range map[string]string{
		"{}":                                   "",
		"authorizationModes: [Node, RBAC]":     "",
		"cluster: {enabled: true}":             roles,
		"cluster: {enabled: true, crds: true}": roles + " denyrules grants routemaps teams",
		"{cluster: {enabled: true}, authorizationModes: [Node], emulatedVersion: '1.36'}": roles + graph,
		"{cluster: {enabled: true}, authorizationModes: [Node], emulatedVersion: '1.37'}": roles + graph + " podcertificaterequests",
	} {
		manifests := printedBy(t, helmTemplate(t, values))
		var resources []string
		for _, role := range slices.Concat(objectsOf[rbacv1.ClusterRole](t, manifests, "ClusterRole"), objectsOf[rbacv1.ClusterRole](t, manifests, "Role")) {
			for _, rule := range role.Rules {
				resources = append(resources, rule.Resources...)
				if !slices.Equal(rule.Verbs, []string{"list", "watch"}) {
					t.Errorf("%s: the chart grants %v", values, rule)
				}
			}
		}
		if got := strings.Join(resources, " "); got != want || strings.Contains(manifests, "aggregate-to") {
			t.Errorf("%s: the chart grants %q, or adds to a role; want %q", values, got, want)
		}
		if token := *renderedPod(t, manifests).AutomountServiceAccountToken; token != (want != "") {
			t.Errorf("%s: the pod has a token: %t", values, token)
		}
	}
	pod := renderedPod(t, printedBy(t, helmTemplate(t, "extraArgs: [--service-account-in-cluster, --authorization-config=/a]")))
	if args := pod.Containers[0].Args; !*pod.AutomountServiceAccountToken || slices.Contains(args, "--authorization-mode=RBAC") {
		t.Errorf("the pod lacks the token that fetches keys, or has both a mode and a configuration: %v", args)
	}
}

func TestE2EChartOpensAPortOnlyToItsPeers(t *testing.T) {
	for values, want := range map[string]string{
		"{}": "",
		"networkPolicy: {proxies: [{podSelector: {matchLabels: {app: envoy}}}]}":         "grpc app=envoy;",
		"networkPolicy: {monitoring: [{podSelector: {matchLabels: {app: prometheus}}}]}": "admin app=prometheus;",
		"networkPolicy: {backends: [{podSelector: {matchLabels: {app: shop}}}]}":         "admin app=shop;",
		"review: {tlsSecret: a}": "",
		"{review: {tlsSecret: a}, networkPolicy: {backends: [{podSelector: {matchLabels: {app: shop}}}]}}": "admin app=shop;review app=shop;",
	} {
		spec, got := objectsOf[networkingv1.NetworkPolicy](t, printedBy(t, helmTemplate(t, values)), "NetworkPolicy")[0].Spec, ""
		for _, rule := range spec.Ingress {
			got += fmt.Sprint(rule.Ports[0].Port, " ", metav1.FormatLabelSelector(rule.From[0].PodSelector), ";")
		}
		if got != want || !slices.Contains(spec.PolicyTypes, networkingv1.PolicyTypeIngress) {
			t.Errorf("%s: got %q for %v, want %q", values, got, spec.PolicyTypes, want)
		}
	}
}

func TestE2EChartCarriesTheAlertsAndTheDashboard(t *testing.T) {
	manifests := printedBy(t, helmTemplate(t, "monitoring: {podMonitor: true, labels: {release: prometheus}}",
		"--set-file=monitoring.alerts="+monitoringExamples+"alerts.yaml,monitoring.dashboard="+monitoringExamples+"dashboard.json"))
	read := func(name string) string { return string(testkit.Must(os.ReadFile(monitoringExamples + name))) }
	type spec struct {
		Groups              json.RawMessage
		PodMetricsEndpoints []struct{ Port string }
	}
	type object struct {
		Metadata metav1.ObjectMeta
		Spec     spec
	}
	rules, monitor := objectsOf[object](t, manifests, "PrometheusRule")[0], objectsOf[object](t, manifests, "PodMonitor")[0]
	if diff := cmp.Diff(parseManifest[spec](t, read("alerts.yaml")), rules.Spec); diff != "" {
		t.Errorf("the alerts differ:\n%s", diff)
	}
	if rules.Metadata.Labels["release"] != "prometheus" || monitor.Metadata.Labels["release"] != "prometheus" || monitor.Spec.PodMetricsEndpoints[0].Port != "admin" {
		t.Errorf("Prometheus would not find %v and %v", rules.Metadata, monitor)
	}
	if objectsOf[corev1.ConfigMap](t, manifests, "ConfigMap")[0].Data["kube-extauthz.json"] != read("dashboard.json") {
		t.Error("the dashboard differs")
	}
}

func TestE2EChartServesFromItsVolumes(t *testing.T) {
	roles, team := string(testkit.Must(os.ReadFile("../../examples/kubernetes/policy/rbac.yaml"))), own("Team", "name: shop", "spec: {namespaces: [shop]}")
	routes, folder := own("RouteMap", "", "routes: [{preset: kubernetes, prefix: /k8s}]"), testkit.Bind("dana", "view", "shop")
	files := map[string]map[string]string{
		"tokens": {"tokens.csv": "dana-token,dana,1,developers"},
		"roles":  {"rbac.yaml": roles}, "teams": {"teams.yaml": team}, "routes": {"routes.yaml": routes}, "shop": {"rbac.yaml": folder},
		"claim": {"v1/policy/rbac.yaml": roles, "v1/policy/teams.yaml": team, "v1/routes.yaml": routes, "v1/teams/shop/rbac.yaml": folder},
	}
	for _, values := range []string{
		"{policy: {configMaps: [roles, teams]}, routes: {configMaps: [routes]}, teams: {configMaps: {shop: shop}}}",
		"{policy: {path: v1/policy}, routes: {path: v1/routes.yaml}, teams: {path: v1/teams}, volume: {persistentVolumeClaim: {claimName: claim}}}",
	} {
		server := serveChart(t, printedBy(t, helmTemplate(t, values, "--set=tokens.secret=tokens")), files)
		for namespace, want := range map[string]int{"dev": 200, "shop": 200, "prod": 403} {
			printed, _, _ := testkit.Run(t, "check", "GET", "/k8s/api/v1/namespaces/"+namespace+"/pods",
				"--addr", server.Address("--grpc-addr"), "-H", testkit.Bearer("dana-token"), "-o", "json")
			var got struct{ Status int }
			if json.Unmarshal([]byte(printed), &got) != nil || got.Status != want {
				t.Errorf("%s: pods in %s: got %s, want %d", values, namespace, printed, want)
			}
		}
	}
}

func TestE2EChartServesBackendsItsKeysAndAuthZEN(t *testing.T) {
	ca, roots := testkit.NewCA(), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca.PEM))
	certificate := ca.Server()
	manifests := printedBy(t, helmTemplate(t, `{policy: {configMaps: [roles]}, tokens: {secret: tokens},
  identityToken: {secret: identity, issuer: "urn:gateway"}, review: {tlsSecret: tls}}`))
	server := serveChart(t, manifests, map[string]map[string]string{
		"roles": {"rbac.yaml": testkit.Bind("dana", "view", "shop")}, "tokens": {"tokens.csv": "dana-token,dana,1"},
		"identity": {"identity.key": testkit.NewSigningKey("", "ES256").PrivatePEM()}, "tls": {"tls.crt": certificate.PEM, "tls.key": certificate.KeyPEM},
	})
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	for url, want := range map[string]string{
		"http://" + server.Address("--admin-addr") + "/.well-known/jwks.json":               "ES256",
		"https://" + server.Address("--review-addr") + "/.well-known/authzen-configuration": "/access/v1/evaluation",
	} {
		response := testkit.Must(client.Get(url)) //nolint:bodyclose // It is closed below.
		body := testkit.Must(io.ReadAll(response.Body))
		if testkit.Check(t, response.Body.Close()); !strings.Contains(string(body), want) {
			t.Errorf("%s: got %s", url, body)
		}
	}
	ports := renderedPod(t, manifests).Containers[0].Ports
	for i, port := range objectsOf[corev1.Service](t, manifests, "Service")[0].Spec.Ports {
		if len(ports) != 3 || port.TargetPort.StrVal != ports[i].Name || port.Port != ports[i].ContainerPort {
			t.Errorf("the Service has %v, and the container %v", port, ports)
		}
	}
}
