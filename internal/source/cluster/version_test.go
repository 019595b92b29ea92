package cluster_test

import (
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube/fakeapi"
)

func TestTheServerWarnsOfAClusterOfAnotherRelease(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t)
	api.Behave(fakeapi.Behaviour{Version: `{"major":"1","minor":"36+"}`})
	server := testkit.Start(t, "--policy-kubeconfig", api.Kubeconfig, "--policy-max-staleness=4s")
	server.WaitForLog(`"cluster":"1.36","emulated":"1.34"`)
	api.Behave(fakeapi.Behaviour{Version: `{"major":"1","minor":"37","emulationMajor":"1","emulationMinor":"35"}`})
	server.WaitForLog(`"cluster":"1.35","emulated":"1.34"`)
}

func TestPodCertificateRequestsAreFollowedFrom137(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t, &certificatesv1.PodCertificateRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: "web"}, Spec: certificatesv1.PodCertificateRequestSpec{NodeName: "n1"},
	})
	const path = "/apis/certificates.k8s.io/v1/namespaces/dev/podcertificaterequests/web"
	for i, c := range []struct {
		version string
		status  int
		answer  string
	}{{"1.36", 403, "no"}, {"1.37", 200, "yes"}} {
		flags := []string{"--policy-kubeconfig", api.Kubeconfig, "--emulated-version", c.version}
		server := testkit.Start(t, testkit.TrustHeaders(flags...)...)
		if got := server.Status("GET", path, testkit.As("system:node:n1", "system:nodes")...); got != c.status {
			t.Errorf("%s: got %d", c.version, got)
		}
		if got := api.Requests("list podcertificaterequests"); got != i {
			t.Errorf("%s: listed them %d times", c.version, got)
		}
		question := strings.Fields("can-i get podcertificaterequests.certificates.k8s.io/web -n dev --as system:node:n1 --as-group system:nodes")
		if got, _, _ := testkit.Run(t, append(question, flags...)...); !strings.HasPrefix(got, c.answer) {
			t.Errorf("%s: can-i says %q", c.version, got)
		}
	}
}
