package manifest

import (
	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
)

// kindsIn leaves out a kind that grants nothing in that release, so that it is skipped like any foreign one.
func kindsIn(version engines.KubernetesVersion) []kindInfo {
	if version < engines.Kubernetes137 {
		return knownKinds()
	}
	return append(knownKinds(), kindInfo{"PodCertificateRequest", certificatesv1.GroupName, true, (*reader).podCertificateRequest})
}

func (r *reader) podCertificateRequest(o object) {
	relate(r, o, func(request *certificatesv1.PodCertificateRequest, namespace string) *node.Object {
		request.Namespace = namespace
		return node.FromPodCertificateRequest(request)
	})
}
