//go:build e2e

package e2e_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

func TestE2EManifests(t *testing.T) {
	cluster := kube.Start(t)
	for example, name := range map[string]string{"sidecar": "app", "chart": release, "every-value": release} {
		cluster.Apply(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}}", example))
		source := "--kustomize=../../examples/kubernetes/sidecar"
		if example != "sidecar" {
			values := map[string]string{"chart": chart + "/values.yaml", "every-value": everyValue}[example]
			source = "--filename=" + testkit.File(t, "chart.yaml", installChart(t, cluster, example, "--values", values))
		}
		// Helm does not fail on a warning.
		cluster.MustKubectl("apply", "--server-side", "--warnings-as-errors", "--validate=strict", "--namespace", example, source)
		deployment, err := kube.Get[appsv1.Deployment](cluster.Client, "/apis/apps/v1/namespaces/"+example+"/deployments/"+name)
		testkit.Check(t, err)

		// The level is enforced on pods, and no controller is here to make one.
		pods, spec := "/api/v1/namespaces/"+example+"/pods", deployment.Spec.Template.Spec
		lax := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "lax"}, Spec: spec}
		lax.Spec.SecurityContext = nil
		if _, err := kube.Create(cluster.Client, pods, lax); !strings.Contains(fmt.Sprint(err), "violates PodSecurity") {
			t.Errorf("%s: a pod without the security context: %v", example, err)
		}
		if _, err := kube.Create(cluster.Client, pods, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}); err != nil {
			t.Errorf("%s: %v", example, err)
		}
	}
}

// renderedExample is a kustomization of examples/kubernetes, with its pod's volumes on disk.
type renderedExample struct {
	pod     corev1.PodSpec
	service corev1.ServiceSpec
	volumes map[string]string
}

func renderExample(t *testing.T, name string) renderedExample {
	t.Helper()
	example, configMaps := renderedExample{}, map[string]map[string]string{}
	for document := range strings.SplitSeq(printedBy(t, exec.Command("kubectl", "kustomize", "../../examples/kubernetes/"+name)), "\n---\n") {
		switch parseManifest[metav1.TypeMeta](t, document).Kind {
		case "Deployment":
			example.pod = parseManifest[appsv1.Deployment](t, document).Spec.Template.Spec
		case "Service":
			example.service = parseManifest[corev1.Service](t, document).Spec
		case "ConfigMap":
			configMap := parseManifest[corev1.ConfigMap](t, document)
			configMaps[configMap.Name] = configMap.Data
		}
	}
	example.volumes = volumesOnDisk(t, example.pod.Volumes, configMaps)
	return example
}

func renderedPod(t *testing.T, manifests string) corev1.PodSpec {
	t.Helper()
	return objectsOf[appsv1.Deployment](t, manifests, "Deployment")[0].Spec.Template.Spec
}

// volumesOnDisk gives the directory of each volume. A Secret holds dana's token.
func volumesOnDisk(t *testing.T, volumes []corev1.Volume, configMaps map[string]map[string]string) map[string]string {
	dirs := map[string]string{}
	for _, volume := range volumes {
		dirs[volume.Name] = testkit.SocketDir(t)
		var files map[string]string
		if volume.Secret != nil {
			files = map[string]string{"tokens.csv": "dana-token,dana,1,developers"}
		} else if volume.ConfigMap != nil {
			files = configMaps[volume.ConfigMap.Name]
		}
		for name, content := range files {
			testkit.Write(t, filepath.Join(dirs[volume.Name], name), content)
		}
	}
	return dirs
}

func parseManifest[T any](t *testing.T, document string) (object T) {
	t.Helper()
	testkit.Check(t, yaml.Unmarshal([]byte(document), &object))
	return object
}

func (e renderedExample) container(t *testing.T, name string) (corev1.Container, plainProcess) {
	t.Helper()
	for _, container := range slices.Concat(e.pod.InitContainers, e.pod.Containers) {
		if container.Name == name {
			process := plainProcess{args: container.Args, mounts: map[string]string{}}
			for _, mount := range container.VolumeMounts {
				process.mounts[mount.MountPath] = e.volumes[mount.Name]
			}
			return container, process
		}
	}
	t.Fatalf("the pod has no container %s", name)
	return corev1.Container{}, plainProcess{}
}

// serve runs our container, and probes it as the kubelet would.
func (e renderedExample) serve(t *testing.T, moreArgs ...string) *testkit.Server {
	t.Helper()
	container, process := e.container(t, "kube-extauthz")
	server, ports := process.serve(t, moreArgs...)
	probe(t, container, ports)
	return server
}

func probe(t *testing.T, container corev1.Container, ports localPorts) {
	t.Helper()
	for _, probe := range []*corev1.Probe{container.ReadinessProbe, container.LivenessProbe} {
		address, open := ports[portNumber(container, probe.HTTPGet.Port)]
		if !open {
			t.Fatalf("the kubelet cannot reach %v with %v", probe.HTTPGet, container.Args)
		}
		response, err := http.Get("http://" + address + probe.HTTPGet.Path)
		testkit.Check(t, err)
		if testkit.Check(t, response.Body.Close()); response.StatusCode != http.StatusOK {
			t.Errorf("the probe of %s gets %s", probe.HTTPGet.Path, response.Status)
		}
	}
}

func portNumber(container corev1.Container, port intstr.IntOrString) string {
	for _, declared := range container.Ports {
		if declared.Name == port.String() {
			return fmt.Sprint(declared.ContainerPort)
		}
	}
	return port.String()
}
