package fakeapi

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// Own is an object of one of our CRDs. Its fields beside the metadata are given as YAML.
func Own(kind, namespace, name, fields string) *unstructured.Unstructured {
	o := new(unstructured.Unstructured)
	testkit.Must(o, yaml.Unmarshal([]byte(fields), &o.Object))
	o.SetGroupVersionKind(ownVersion().WithKind(kind))
	o.SetNamespace(namespace)
	o.SetName(name)
	o.SetUID(types.UID(kind + " " + namespace + "/" + name))
	return o
}

// Reader is a ClusterRole that may get some core resources.
func Reader(name string, resources ...string) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Rules:      []rbacv1.PolicyRule{{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: resources}},
	}
}

// Bind gives a user a ClusterRole everywhere, under the name that testkit.Bind uses.
func Bind(user, role string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user + "-" + role},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
	}
}

// Pod is a pod in the namespace "dev" that uses one secret.
func Pod(name, node, secret string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: name},
		Spec:       corev1.PodSpec{NodeName: node, ImagePullSecrets: []corev1.LocalObjectReference{{Name: secret}}},
	}
}
