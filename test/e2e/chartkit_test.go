//go:build e2e

package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

const (
	chart = "../../charts/kube-extauthz"
	// release names both the release and its objects.
	release   = "kube-extauthz"
	someImage = "--set=image.repository=registry.example.com/kube-extauthz"
)

// helm has none of the developer's settings.
func helm(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.Command(testkit.Program(t, "helm"), args...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	return cmd
}

func helmTemplate(t *testing.T, values string, flags ...string) *exec.Cmd {
	return helm(t, append([]string{"template", release, chart, "--namespace=authz", someImage, "--values", testkit.File(t, "values.yaml", values)}, flags...)...)
}

// installChart returns the manifests of the release.
func installChart(t *testing.T, cluster *kube.Cluster, namespace string, flags ...string) string {
	t.Helper()
	where := []string{"--kubeconfig", cluster.Kubeconfig, "--namespace", namespace}
	printedBy(t, helm(t, append(append([]string{"upgrade", "--install", "--create-namespace", release, chart, someImage}, where...), flags...)...))
	return printedBy(t, helm(t, append([]string{"get", "manifest", release}, where...)...))
}

// objectsOf returns the manifests of one kind.
func objectsOf[T any](t *testing.T, manifests, kind string) (objects []T) {
	t.Helper()
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		if parseManifest[metav1.TypeMeta](t, document).Kind == kind {
			objects = append(objects, parseManifest[T](t, document))
		}
	}
	return objects
}

// serveChart runs the chart's container, and probes it. files gives the files of each ConfigMap, Secret or claim, by its name.
func serveChart(t *testing.T, manifests string, files map[string]map[string]string, moreArgs ...string) *testkit.Server {
	t.Helper()
	const mounted = "/etc/kube-extauthz"
	pod, root := renderedPod(t, manifests), t.TempDir()
	container, sources := pod.Containers[0], map[string]string{}
	for _, volume := range pod.Volumes {
		switch {
		case volume.ConfigMap != nil:
			sources[volume.Name] = volume.ConfigMap.Name
		case volume.Secret != nil:
			sources[volume.Name] = volume.Secret.SecretName
		case volume.PersistentVolumeClaim != nil:
			sources[volume.Name] = volume.PersistentVolumeClaim.ClaimName
		}
	}
	for _, mount := range container.VolumeMounts {
		project(t, filepath.Join(root, strings.TrimPrefix(mount.MountPath, mounted)), files[sources[mount.Name]])
	}
	process := plainProcess{args: container.Args, mounts: map[string]string{mounted: root}}
	server, ports := process.serve(t, append(moreArgs, "--shutdown-delay-duration=0")...)
	probe(t, container, ports)
	return server
}

// project lays files out as the kubelet does, behind links into a hidden directory.
func project(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	tops := map[string]bool{}
	for name, content := range files {
		testkit.Write(t, filepath.Join(dir, "..1", name), content)
		tops[strings.Split(name, "/")[0]] = true
	}
	testkit.Check(t, os.Symlink("..1", filepath.Join(dir, "..data")))
	for top := range tops {
		testkit.Check(t, os.Symlink(filepath.Join("..data", top), filepath.Join(dir, top)))
	}
}

// own is a manifest of one of our kinds.
func own(kind, metadata, fields string) string {
	return "---\napiVersion: kube-extauthz.github.io/v1\nkind: " + kind + "\nmetadata: {" + metadata + "}\n" + fields + "\n"
}
