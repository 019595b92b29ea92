package node_test

import (
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
)

// The expected values follow the node authorizer and NodeRules in Kubernetes 1.35.12, 1.36.8 and 1.37.2.
func TestLaterReleasesAddTheseVerbs(t *testing.T) {
	const requests = "podcertificaterequests.certificates.k8s.io"
	var objects []*node.Object
	for name, host := range map[string]types.NodeName{"mine": "n1", "theirs": "n2"} {
		objects = append(objects, node.FromPodCertificateRequest(&certificatesv1.PodCertificateRequest{
			ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: name}, Spec: certificatesv1.PodCertificateRequestSpec{NodeName: host},
		}))
	}
	for _, c := range []struct {
		since                  engines.KubernetesVersion
		object, selects, verbs string
	}{
		{engines.Kubernetes135, "events.events.k8s.io dev/a", "", "create update patch"},
		{engines.Kubernetes137, "clustertrustbundles.certificates.k8s.io", "", "get list watch"},
		{engines.Kubernetes137, requests + " dev/mine", "", "get create"},
		{engines.Kubernetes137, requests + " prod/mine", "", "create"},
		{engines.Kubernetes137, requests + " dev/theirs", "", "create"},
		{engines.Kubernetes137, requests, "n1", "list watch create"},
		{engines.Kubernetes137, requests, "n2", "create"},
		{engines.Kubernetes137, requests + "/status dev/mine", "n1", ""},
		{engines.Kubernetes137, "csinodes.storage.k8s.io/status n1", "", ""},
	} {
		for _, version := range engines.KubernetesVersions() {
			z := node.New(nil).Emulating(version).With(nil, objects)
			selector := metav1.FieldSelectorRequirement{Key: "spec.nodeName", Operator: metav1.FieldSelectorOpIn, Values: []string{c.selects}}
			var allowed []string
			for _, verb := range strings.Fields("get list watch create update patch delete deletecollection") {
				if ask(t, z, verb, c.object, selector).Verdict == engines.Allow {
					allowed = append(allowed, verb)
				}
			}
			want := c.verbs
			if version < c.since {
				want = ""
			}
			if got := strings.Join(allowed, " "); got != want {
				t.Errorf("%s, %s: got %q, want %q", version, c.object, got, want)
			}
		}
	}
}
