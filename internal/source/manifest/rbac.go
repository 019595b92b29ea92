package manifest

import (
	"cmp"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
)

func (r *reader) role(o object) {
	meta := r.open(&o)
	at := o.Position()
	role := &rbac.Role{Cluster: !o.kind.namespaced, Namespace: meta.namespace, Name: meta.name, File: at.File, Line: at.Line, Team: r.origin.team()}
	var fields document.Fields
	if role.Cluster {
		fields = o.Struct("apiVersion", "kind", "metadata", "rules", "aggregationRule")
		role.Labels = meta.fields.Get("labels").TextMap()
		role.Aggregates = readAggregation(fields.Get("aggregationRule"))
	} else {
		fields = o.Struct("apiVersion", "kind", "metadata", "rules")
	}
	items := fields.Get("rules").Items()
	role.Rules = make([]rbac.Rule, len(items))
	for i, item := range items {
		role.Rules[i] = rbac.Rule{PolicyRule: readRule(item), Line: item.Position().Line}
	}
	objects.CheckRole(role, r.at(&o))
	r.RBAC.Roles = append(r.RBAC.Roles, role)
}

func readRule(v document.Value) rbacv1.PolicyRule {
	fields := v.Tolerating(isEmptyRestriction, "verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs")
	rule := rbacv1.PolicyRule{
		Verbs:           fields.Get("verbs").Texts(),
		APIGroups:       fields.Get("apiGroups").Texts(),
		Resources:       fields.Get("resources").Texts(),
		ResourceNames:   fields.Get("resourceNames").Texts(),
		NonResourceURLs: fields.Get("nonResourceURLs").Texts(),
	}
	if names := fields.Get("resourceNames"); names.Written() && names.Empty() {
		rule.ResourceNames = []string{}
	}
	return rule
}

// isEmptyRestriction finds a field that OpenShift's roles carry with no value. With one, to ignore it would widen the rule.
func isEmptyRestriction(field document.Field) bool {
	return field.Name == "attributeRestrictions" && !field.Value.Present()
}

func readAggregation(v document.Value) []metav1.LabelSelector {
	if !v.Present() {
		return nil
	}
	list := v.Struct("clusterRoleSelectors").Get("clusterRoleSelectors")
	selectors := []metav1.LabelSelector{}
	for _, item := range list.Items() {
		fields := item.Struct("matchLabels", "matchExpressions")
		selector := metav1.LabelSelector{MatchLabels: fields.Get("matchLabels").TextMap()}
		for _, expression := range fields.Get("matchExpressions").Items() {
			parts := expression.Struct("key", "operator", "values")
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
				Key:      parts.Get("key").Text(),
				Operator: metav1.LabelSelectorOperator(parts.Get("operator").Text()),
				Values:   parts.Get("values").Texts(),
			})
		}
		selectors = append(selectors, selector)
	}
	return selectors
}

func (r *reader) binding(o object) {
	meta := r.open(&o)
	at := o.Position()
	binding := &rbac.Binding{Cluster: !o.kind.namespaced, Namespace: meta.namespace, Name: meta.name, File: at.File, Line: at.Line, Team: r.origin.team()}
	fields := o.Tolerating(isEmptyNameList, "apiVersion", "kind", "metadata", "roleRef", "subjects")
	binding.RoleRef = readRoleRef(fields.Get("roleRef"))

	// As in Kubernetes, a RoleBinding's ServiceAccounts default to its own namespace.
	binding.Subjects = readSubjects(fields.Get("subjects"), cmp.Or(meta.namespace, r.defaultNamespace))
	if namespace := meta.fields.Get("namespace"); binding.Cluster && namespace.Text() != "" {
		namespace.Warnf("its namespace is ignored: it grants in every namespace, where a RoleBinding would grant in one")
	}
	objects.CheckBinding(binding, r.at(&o))
	r.RBAC.Bindings = append(r.RBAC.Bindings, binding)
}

// isEmptyNameList finds the fields that OpenShift's bindings carry with no value.
func isEmptyNameList(field document.Field) bool {
	return (field.Name == "userNames" || field.Name == "groupNames") && field.Value.Empty()
}

func readRoleRef(v document.Value) rbacv1.RoleRef {
	fields := v.Struct("apiGroup", "kind", "name")
	return rbacv1.RoleRef{APIGroup: fields.Get("apiGroup").Text(), Kind: fields.Get("kind").Text(), Name: fields.Get("name").Text()}
}

func readSubjects(list document.Value, accountNamespace string) []rbacv1.Subject {
	return readList(list, func(item document.Value) rbacv1.Subject {
		fields := item.Struct("kind", "apiGroup", "name", "namespace")
		subject := rbacv1.Subject{Kind: fields.Get("kind").Text(), APIGroup: fields.Get("apiGroup").Text(), Name: fields.Get("name").Text()}
		if subject.Kind == rbacv1.ServiceAccountKind {
			subject.Namespace = cmp.Or(fields.Get("namespace").Text(), accountNamespace)
		}
		return subject
	})
}

// readList returns nil only for a list that is left out or null.
func readList[T any](list document.Value, read func(document.Value) T) []T {
	if !list.Present() {
		return nil
	}
	items := list.Items()
	all := make([]T, len(items))
	for i, item := range items {
		all[i] = read(item)
	}
	return all
}
