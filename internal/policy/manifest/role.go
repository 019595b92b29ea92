package manifest

import (
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

func (r *reader) role(o object) {
	meta := r.open(&o)
	at := o.Position()
	role := &rbac.Role{Cluster: !o.kind.namespaced, Namespace: meta.namespace, Name: meta.name, File: at.File, Line: at.Line}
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
		role.Rules[i] = rbac.Rule{PolicyRule: readGrantedRule(item, role.Cluster), Line: item.Position().Line}
	}
	r.RBAC.Roles = append(r.RBAC.Roles, role)
}

// readRule refuses what kube-apiserver's validation refuses.
func readRule(v document.Value, clusterWide bool) rbacv1.PolicyRule {
	fields := v.Tolerating(isEmptyRestriction, "verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs")
	rule := rbacv1.PolicyRule{
		Verbs:           fields.Get("verbs").Texts(),
		APIGroups:       fields.Get("apiGroups").Texts(),
		Resources:       fields.Get("resources").Texts(),
		ResourceNames:   fields.Get("resourceNames").Texts(),
		NonResourceURLs: fields.Get("nonResourceURLs").Texts(),
	}
	require := func(key, example string) {
		if field := fields.Get(key); field.Empty() {
			field.Errorf("the rule needs %s, such as %s", key, example)
		}
	}
	require("verbs", "[get, list]")
	switch urls := fields.Get("nonResourceURLs"); {
	case urls.Empty():
		require("apiGroups", `[""] for the core group`)
		require("resources", "[pods]")
	case !clusterWide:
		urls.Errorf("nonResourceURLs have no namespace: move this rule to a ClusterRole")
	case len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0:
		urls.Errorf("a rule is for resources or for nonResourceURLs, not both: split it in two")
	}

	names := fields.Get("resourceNames")
	if names.Written() && names.Empty() && len(rule.Resources) > 0 {
		names.Warnf("resourceNames is empty, so the rule covers every name")
	}
	return rule
}

// readGrantedRule is readRule for a role or a Grant, where a name that matches nothing only grants too little.
func readGrantedRule(v document.Value, clusterWide bool) rbacv1.PolicyRule {
	rule := readRule(v, clusterWide)
	for _, name := range rule.ResourceNames {
		if strings.Contains(name, "*") && !isForSigners(&rule) {
			v.Fields().Get("resourceNames").Warnf("resourceNames has no patterns: %q matches only an object of exactly that name", name)
		}
	}
	return rule
}

// isForSigners finds the one resource whose names Kubernetes itself asks about with "/*".
func isForSigners(rule *rbacv1.PolicyRule) bool {
	return len(rule.Resources) == 1 && rule.Resources[0] == "signers"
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
	if list.Empty() {
		list.Errorf("aggregationRule needs at least one entry in clusterRoleSelectors")
	}
	var selectors []metav1.LabelSelector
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
		if parsed, err := metav1.LabelSelectorAsSelector(&selector); err != nil {
			item.Errorf("invalid selector: %v", err)
		} else if parsed.Empty() {
			item.Warnf("an empty selector takes in every ClusterRole, cluster-admin included")
		}
		selectors = append(selectors, selector)
	}
	return selectors
}
