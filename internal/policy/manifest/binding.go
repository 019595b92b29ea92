package manifest

import (
	"cmp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

func (r *reader) binding(o object) {
	meta := r.open(&o)
	at := o.Position()
	binding := &rbac.Binding{Cluster: !o.kind.namespaced, Namespace: meta.namespace, Name: meta.name, File: at.File, Line: at.Line}
	fields := o.Tolerating(isEmptyNameList, "apiVersion", "kind", "metadata", "roleRef", "subjects")
	binding.RoleRef = readRoleRef(fields.Get("roleRef"), binding.Cluster)

	// As in Kubernetes, a RoleBinding's ServiceAccounts default to its own namespace.
	accountNamespace := cmp.Or(meta.namespace, r.defaultNamespace)
	binding.Subjects = readSubjects(fields.Get("subjects"), accountNamespace, binding.Cluster)
	if namespace := meta.fields.Get("namespace"); binding.Cluster && namespace.Text() != "" {
		namespace.Warnf("its namespace is ignored: it grants in every namespace, where a RoleBinding would grant in one")
	}
	r.RBAC.Bindings = append(r.RBAC.Bindings, binding)
}

// isEmptyNameList finds the fields that OpenShift's bindings carry with no value.
func isEmptyNameList(field document.Field) bool {
	return (field.Name == "userNames" || field.Name == "groupNames") && field.Value.Empty()
}

func readRoleRef(v document.Value, clusterWide bool) rbacv1.RoleRef {
	if !v.Present() {
		v.Errorf("roleRef is required")
		return rbacv1.RoleRef{}
	}
	fields := v.Struct("apiGroup", "kind", "name")
	ref := rbacv1.RoleRef{
		APIGroup: readAPIGroup(fields.Get("apiGroup"), rbacv1.GroupName),
		Kind:     oneOf(fields.Get("kind"), "Role", "ClusterRole"),
		Name:     objectName(fields.Get("name")),
	}
	if clusterWide && ref.Kind == "Role" {
		fields.Get("kind").Errorf("a ClusterRoleBinding can refer only to a ClusterRole")
	}
	return ref
}

func readSubjects(list document.Value, accountNamespace string, needNamespace bool) []rbacv1.Subject {
	items := list.Items()
	subjects := make([]rbacv1.Subject, len(items))
	for i, item := range items {
		fields := item.Struct("kind", "apiGroup", "name", "namespace")
		subject := &subjects[i]
		subject.Kind = oneOf(fields.Get("kind"), rbacv1.UserKind, rbacv1.GroupKind, rbacv1.ServiceAccountKind)
		subject.Name = fields.Get("name").RequiredText()
		if subject.Kind != rbacv1.ServiceAccountKind {
			subject.APIGroup = readAPIGroup(fields.Get("apiGroup"), rbacv1.GroupName)
			continue
		}
		readAPIGroup(fields.Get("apiGroup"), "")
		if subject.Name != "" && len(content.IsDNS1123Subdomain(subject.Name)) > 0 {
			fields.Get("name").Errorf("invalid ServiceAccount name %q: use lower-case letters, digits, hyphens and dots", subject.Name)
		}
		subject.Namespace = cmp.Or(fields.Get("namespace").Text(), accountNamespace)
		if subject.Namespace == "" && needNamespace {
			item.Errorf("ServiceAccount %q has no namespace: add one, or give one with --policy-namespace", subject.Name)
		}
	}
	return subjects
}

func readAPIGroup(v document.Value, want string) string {
	if group := v.Text(); group != "" && group != want {
		v.Errorf("apiGroup must be %q here, or left out", want)
	}
	return want
}

// oneOf returns the choice itself, so that 100,000 bindings share one string.
func oneOf(v document.Value, choices ...string) string {
	text := v.RequiredText()
	if i := slices.Index(choices, text); i >= 0 {
		return choices[i]
	}
	if text != "" {
		v.Errorf("unknown kind %q%s", text, problem.Suggest(text, choices))
	}
	return ""
}
