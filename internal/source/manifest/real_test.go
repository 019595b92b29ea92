package manifest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// realPolicies holds files from public projects. They are other people's, so they are not in this repository.
const realPolicies = "../../../../shared/real-policies"

func realFile(t *testing.T, name string) string {
	if _, err := os.Stat(realPolicies); err != nil {
		testkit.Missing(t, realPolicies)
	}
	return filepath.Join(realPolicies, name)
}

func checkAnswers(t *testing.T, s *snapshot.Built, answers []string) {
	t.Helper()
	for _, answer := range answers {
		want, question, _ := strings.Cut(answer, " ")
		if allows(t, s, question) != (want == "yes") {
			t.Errorf("want %s", answer)
		}
	}
}

func TestPoliciesOfPublicProjects(t *testing.T) {
	const leases = "/apis/coordination.k8s.io/v1/namespaces/ingress-nginx/leases/"
	for _, c := range []struct {
		files, namespace          string
		loaded, skipped, warnings int
		answers                   []string
	}{
		{"ingress-nginx-install", "", 8, 11, 0, []string{
			"yes sa:ingress-nginx:ingress-nginx GET /api/v1/secrets", "no sa:ingress-nginx:ingress-nginx GET /api/v1/namespaces/a/secrets/s",
			"yes sa:ingress-nginx:ingress-nginx GET /api/v1/namespaces/ingress-nginx/secrets/s",
			"yes sa:ingress-nginx:ingress-nginx PUT " + leases + "ingress-nginx-leader", "no sa:ingress-nginx:ingress-nginx PUT " + leases + "other",
		}},
		{"flannel-v1beta1-install", "", 2, 8, 2, []string{"yes sa:kube-system:flannel PATCH /api/v1/nodes/n/status", "no sa:kube-system:flannel PATCH /api/v1/nodes/n"}},
		{"kube-prometheus-rolelist kube-prometheus-rolebindinglist", "", 6, 0, 0, []string{
			"yes sa:monitoring:prometheus-k8s GET /api/v1/namespaces/kube-system/pods", "no sa:monitoring:prometheus-k8s GET /api/v1/pods",
		}},
		{"kubernetes-default-clusterroles kubernetes-default-clusterrolebindings", "", 43, 0, 0, []string{
			"yes x,system:unauthenticated GET /healthz", "no x,system:unauthenticated GET /api", "yes x,system:authenticated GET /api/orders",
		}},
		{"metrics-server-rbac", "", 5, 1, 2, []string{"yes sa:kube-system:metrics-server GET /api/v1/nodes/n/metrics"}},
		{"examples-group-bindings", "", 3, 0, 2, []string{"yes x,restricted-psp-users POST /api/v1/namespaces/a/secrets"}},
		{"metallb-no-namespace", "metallb", 8, 0, 0, []string{"yes sa:metallb:controller GET /api/v1/services", "no sa:other:controller GET /api/v1/services"}},
		{"kubeflow-knative-anchors", "", 30, 0, 0, nil},
		{"kube-rbac-proxy-rewrites-install", "", 2, 4, 0, nil},
	} {
		t.Run(c.files, func(t *testing.T) {
			var paths []string
			for name := range strings.FieldsSeq(c.files) {
				paths = append(paths, realFile(t, name+".yaml"))
			}
			s := load(c.namespace, paths...)
			if s.Err() != nil || s.Loaded != c.loaded || s.Skipped != c.skipped || len(s.Problems) != c.warnings {
				t.Fatalf("%d loaded and %d skipped, want %d, %d and %d warnings:\n%v", s.Loaded, s.Skipped, c.loaded, c.skipped, c.warnings, s.Problems)
			}
			checkAnswers(t, s, c.answers)
		})
	}
}

func TestPublicRolesAggregate(t *testing.T) {
	bindings := testkit.File(t, "b.yaml", testkit.Bind("viewer", "view", "")+testkit.Bind("resolver", "addressable-resolver", ""))
	checkAnswers(t, load("", bindings, realFile(t, "metrics-server-rbac.yaml"), realFile(t, "kubeflow-knative-anchors.yaml")), []string{
		"yes viewer GET /apis/metrics.k8s.io/v1/nodes", "no viewer GET /api/v1/secrets",
		"yes resolver GET /apis/serving.knative.dev/v1/routes", "no resolver POST /apis/serving.knative.dev/v1/routes",
	})
}

func TestPublicFilesThatMustBeRefused(t *testing.T) {
	for name, want := range map[string]string{
		"metallb-no-namespace.yaml":            `ServiceAccount "controller" has no namespace`,
		"negative-helm-template.yaml":          "render it first",
		"negative-kustomize-delete-patch.yaml": `unknown field "$patch"`,
	} {
		if err := load("", realFile(t, name)).Err(); err == nil || !strings.Contains(err.Error(), name+":") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func TestKubernetesABACExample(t *testing.T) {
	options := snapshot.Options{Policy: snapshot.PolicyOptions{Modes: []string{"ABAC"}, ABACFile: realFile(t, "kubernetes-abac-example.jsonl")}}
	checkAnswers(t, testkit.Must(snapshot.NewBuilder(options)).Build(files.NewReader()), []string{
		"yes bob GET /api/v1/namespaces/projectCaribou/pods", "no bob POST /api/v1/namespaces/projectCaribou/pods",
		"yes scheduler GET /api/v1/pods", "no scheduler GET /apis/metrics.k8s.io/v1/pods", "yes x,system:unauthenticated GET /anything",
	})
}
