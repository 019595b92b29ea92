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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
)

// entry is all that is kept of an object. At most one of the first four fields is set, and none
// for an object that grants nothing.
type entry struct {
	role    *rbac.Role
	binding *rbac.Binding
	related *node.Object
	own     *Object
	// warnings is nil for a sound object.
	warnings *problem.List
}

func entryOf(object runtime.Object) entry {
	switch o := object.(type) {
	case *unstructured.Unstructured:
		return entry{own: objectOf(o)}
	case *rbacv1.ClusterRole:
		// The aggregationRule is left out: kube-apiserver reads only the rules
		// that its controller has filled in.
		return roleEntry(&rbac.Role{Cluster: true, Name: o.Name, Labels: o.Labels, Rules: rulesOf(o.Rules)})
	case *rbacv1.Role:
		return roleEntry(&rbac.Role{Namespace: o.Namespace, Name: o.Name, Rules: rulesOf(o.Rules)})
	case *rbacv1.ClusterRoleBinding:
		stock := o.Labels["kubernetes.io/bootstrapping"] == "rbac-defaults" || strings.HasPrefix(o.Name, "system:")
		return bindingEntry(&rbac.Binding{Cluster: true, Name: o.Name, RoleRef: o.RoleRef, Subjects: o.Subjects, Stock: stock})
	case *rbacv1.RoleBinding:
		return bindingEntry(&rbac.Binding{Namespace: o.Namespace, Name: o.Name, RoleRef: o.RoleRef, Subjects: o.Subjects})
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

// A fault leaves an object in force, as it would in kube-apiserver. Only what grants nothing
// there, and the engine would refuse, is left out: one object must not stop all updates.

func roleEntry(role *rbac.Role) entry {
	e := entry{warnings: warningsOf(role.Source(), func(at objects.At) {
		objects.CheckMetadata(role.Name, role.Namespace, !role.Cluster, at)
		objects.CheckRole(role, at)
	})}
	if role.Cluster || role.Namespace != "" {
		e.role = role
	}
	return e
}

func bindingEntry(binding *rbac.Binding) entry {
	e := entry{warnings: warningsOf(binding.Source(), func(at objects.At) {
		objects.CheckMetadata(binding.Name, binding.Namespace, !binding.Cluster, at)
		objects.CheckBinding(binding, at)
	})}
	switch kind := binding.RoleRef.Kind; {
	case binding.Cluster && kind == "ClusterRole", binding.Namespace != "" && (kind == "ClusterRole" || kind == "Role"):
		e.binding = binding
	}
	return e
}

// warningsOf runs the checks that a file's object gets. It returns nil if they find nothing.
func warningsOf(object engines.Source, check func(objects.At)) *problem.List {
	var found problem.List
	check(objects.Root(nowhere{}, "the cluster's "+object.Object, &found))
	if len(found) == 0 {
		return nil
	}
	for i := range found {
		found[i].Warning = true
	}
	return &found
}

// nowhere is the Locator of an object that is in no file.
type nowhere struct{}

func (nowhere) Locate([]objects.Step) (problem.Position, bool) { return problem.Position{}, false }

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
	case e.own != nil:
		return e.own.digest
	case e == entry{}:
		return [sha256.Size]byte{}
	}
	return sha256.Sum256(fmt.Appendf(nil, "%#v %#v %#v", e.role, e.binding, e.warnings))
}

func (e entry) equal(other entry) bool {
	if e.related != nil && other.related != nil {
		return e.related.Equal(other.related)
	}
	return e.digest() == other.digest()
}
