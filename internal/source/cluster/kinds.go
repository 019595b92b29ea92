package cluster

import (
	"crypto/sha256"
	"fmt"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
)

// kind says how to ask for one kind of object.
type kind struct {
	resource     schema.GroupVersionResource
	object, list runtime.Object

	labelSelector, fieldSelector string
	// optional marks a kind that a cluster need not serve.
	optional bool
}

func rbacKinds(bindingSelector string) []kind {
	in := rbacv1.SchemeGroupVersion.WithResource
	return []kind{
		{resource: in("clusterroles"), object: &rbacv1.ClusterRole{}, list: &rbacv1.ClusterRoleList{}},
		{resource: in("roles"), object: &rbacv1.Role{}, list: &rbacv1.RoleList{}},
		{resource: in("clusterrolebindings"), object: &rbacv1.ClusterRoleBinding{}, list: &rbacv1.ClusterRoleBindingList{}, labelSelector: bindingSelector},
		{resource: in("rolebindings"), object: &rbacv1.RoleBinding{}, list: &rbacv1.RoleBindingList{}, labelSelector: bindingSelector},
	}
}

func graphKinds(version engines.KubernetesVersion) []kind {
	core, storage, resource := corev1.SchemeGroupVersion, storagev1.SchemeGroupVersion, resourcev1.SchemeGroupVersion
	kinds := []kind{
		{resource: core.WithResource("pods"), object: &corev1.Pod{}, list: &corev1.PodList{}, fieldSelector: "spec.nodeName!="},
		{resource: core.WithResource("persistentvolumes"), object: &corev1.PersistentVolume{}, list: &corev1.PersistentVolumeList{}},
		{resource: storage.WithResource("volumeattachments"), object: &storagev1.VolumeAttachment{}, list: &storagev1.VolumeAttachmentList{}},
		{resource: resource.WithResource("resourceslices"), object: &resourcev1.ResourceSlice{}, list: &resourcev1.ResourceSliceList{}, optional: true},
	}
	if version >= engines.Kubernetes137 {
		kinds = append(kinds, kind{
			resource: certificatesv1.SchemeGroupVersion.WithResource("podcertificaterequests"),
			object:   &certificatesv1.PodCertificateRequest{}, list: &certificatesv1.PodCertificateRequestList{}, optional: true,
		})
	}
	return kinds
}

// entry is all that is kept of an object. At most one field is set, and none
// for an object that grants nothing.
type entry struct {
	role    *rbac.Role
	binding *rbac.Binding
	related *node.Object
}

func entryOf(object runtime.Object) entry {
	switch o := object.(type) {
	case *rbacv1.ClusterRole:
		// The aggregationRule is left out: kube-apiserver reads only the rules
		// that its controller has filled in.
		return entry{role: &rbac.Role{Cluster: true, Name: o.Name, Labels: o.Labels, Rules: rulesOf(o.Rules)}}
	case *rbacv1.Role:
		if o.Namespace != "" {
			return entry{role: &rbac.Role{Namespace: o.Namespace, Name: o.Name, Rules: rulesOf(o.Rules)}}
		}
	// What the engine would refuse is dropped, or one object could stop all updates.
	case *rbacv1.ClusterRoleBinding:
		if o.RoleRef.Kind == "ClusterRole" {
			stock := o.Labels["kubernetes.io/bootstrapping"] == "rbac-defaults" || strings.HasPrefix(o.Name, "system:")
			return entry{binding: &rbac.Binding{Cluster: true, Name: o.Name, RoleRef: o.RoleRef, Subjects: o.Subjects, Stock: stock}}
		}
	case *rbacv1.RoleBinding:
		if o.Namespace != "" && (o.RoleRef.Kind == "ClusterRole" || o.RoleRef.Kind == "Role") {
			return entry{binding: &rbac.Binding{Namespace: o.Namespace, Name: o.Name, RoleRef: o.RoleRef, Subjects: o.Subjects}}
		}
	case *corev1.Pod:
		if o.Spec.NodeName != "" {
			return entry{related: node.FromPod(o)}
		}
	case *corev1.PersistentVolume:
		if o.Spec.ClaimRef != nil {
			return entry{related: node.FromPersistentVolume(o)}
		}
	case *storagev1.VolumeAttachment:
		return entry{related: node.FromVolumeAttachment(o)}
	case *certificatesv1.PodCertificateRequest:
		return entry{related: node.FromPodCertificateRequest(o)}
	case *resourcev1.ResourceSlice:
		if o.Spec.NodeName != nil {
			return entry{related: node.FromResourceSlice(o)}
		}
	}
	return entry{}
}

func rulesOf(written []rbacv1.PolicyRule) []rbac.Rule {
	rules := make([]rbac.Rule, len(written))
	for i := range written {
		rules[i].PolicyRule = written[i]
	}
	return rules
}

func (e entry) digest() [sha256.Size]byte {
	switch {
	case e.related != nil:
		return e.related.Digest()
	case e.role != nil:
		return sha256.Sum256(fmt.Appendf(nil, "%#v", *e.role))
	case e.binding != nil:
		return sha256.Sum256(fmt.Appendf(nil, "%#v", *e.binding))
	}
	return [sha256.Size]byte{}
}

func (e entry) equal(other entry) bool {
	if e.related != nil && other.related != nil {
		return e.related.Equal(other.related)
	}
	return e.digest() == other.digest()
}
