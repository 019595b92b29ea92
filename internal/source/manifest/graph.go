package manifest

import (
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

// The node graph's kinds may have fields that we do not know: they come from
// clusters of any version, and an ignored field here can only grant less.

func (r *reader) pod(o object) {
	// A pod on no node grants nothing. Install bundles have such pods, often without a namespace.
	if !o.Quietly().Fields().Get("spec").Fields().Get("nodeName").Present() {
		return
	}
	relate(r, o, func(pod *corev1.Pod, namespace string) *node.Object {
		pod.Namespace = namespace
		return node.FromPod(pod)
	})
}

func (r *reader) persistentVolume(o object) {
	relate(r, o, func(v *corev1.PersistentVolume, _ string) *node.Object { return node.FromPersistentVolume(v) })
}

func (r *reader) volumeAttachment(o object) {
	relate(r, o, func(v *storagev1.VolumeAttachment, _ string) *node.Object { return node.FromVolumeAttachment(v) })
}

func (r *reader) resourceSlice(o object) {
	relate(r, o, func(s *resourcev1.ResourceSlice, _ string) *node.Object { return node.FromResourceSlice(s) })
}

func relate[T any](r *reader, o object, convert func(decoded *T, namespace string) *node.Object) {
	meta := r.open(&o)
	var decoded T
	if document.Decode(o.Value, &decoded) {
		related, at := convert(&decoded, meta.namespace), o.Position()
		related.File, related.Line = at.File, at.Line
		r.Graph = append(r.Graph, related)
	}
}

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
