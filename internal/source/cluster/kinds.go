package cluster

import (
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kube-extauthz/kube-extauthz/engines"
)

// kind says how to ask for one kind of object.
type kind struct {
	resource     schema.GroupVersionResource
	object, list runtime.Object

	labelSelector, fieldSelector string
	// optional marks a kind that a cluster need not serve.
	optional bool
	// custom marks a kind that a cluster serves only once its CRD is installed.
	custom bool
}

// kinds are those that are read whether or not the node graph is.
func (o *Options) kinds() []kind {
	if o.CRDs {
		return append(rbacKinds(o.BindingSelector), ownKinds()...)
	}
	return rbacKinds(o.BindingSelector)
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
