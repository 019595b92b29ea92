package objects

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// CheckMetadata takes a namespace that has been defaulted.
func CheckMetadata(name, namespace string, namespaced bool, at At) {
	at = at.Key("metadata")
	checkName(name, at)
	switch {
	case !namespaced:
	case namespace == "":
		at.Key("namespace").errorf("no namespace: add metadata.namespace, or give one with --policy-namespace")
	case len(content.IsDNS1123Label(namespace)) > 0:
		at.Key("namespace").errorf("invalid namespace %q: use at most 63 lower-case letters, digits and hyphens", namespace)
	}
}

func checkName(name string, at At) {
	if faults := content.IsPathSegmentName(name); at.required("name", name) && len(faults) > 0 {
		at.Key("name").errorf("invalid name %q: it %s", name, faults[0])
	}
}

// CheckRole refuses what kube-apiserver's validation refuses.
func CheckRole(role *rbac.Role, at At) {
	for i := range role.Rules {
		checkGrantedRule(&role.Rules[i].PolicyRule, role.Cluster, at.Key("rules").Item(i))
	}
	list := at.Key("aggregationRule").Key("clusterRoleSelectors")
	if isEmptyList(role.Aggregates) {
		list.errorf("aggregationRule needs at least one entry in clusterRoleSelectors")
	}
	for i := range role.Aggregates {
		if parsed, err := metav1.LabelSelectorAsSelector(&role.Aggregates[i]); err != nil {
			list.Item(i).errorf("invalid selector: %v", err)
		} else if parsed.Empty() {
			list.Item(i).warnf("an empty selector takes in every ClusterRole, cluster-admin included")
		}
	}
}

// checkRule makes an empty ResourceNames nil, which means the same.
func checkRule(rule *rbacv1.PolicyRule, clusterWide bool, at At) {
	require := func(key string, list []string, example string) {
		if len(list) == 0 {
			at.Key(key).errorf("the rule needs %s, such as %s", key, example)
		}
	}
	require("verbs", rule.Verbs, "[get, list]")
	switch {
	case len(rule.NonResourceURLs) == 0:
		require("apiGroups", rule.APIGroups, `[""] for the core group`)
		require("resources", rule.Resources, "[pods]")
	case !clusterWide:
		at.Key("nonResourceURLs").errorf("nonResourceURLs have no namespace: move this rule to a ClusterRole")
	case len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0:
		at.Key("nonResourceURLs").errorf("a rule is for resources or for nonResourceURLs, not both: split it in two")
	}
	if isEmptyList(rule.ResourceNames) {
		if rule.ResourceNames = nil; len(rule.Resources) > 0 {
			at.Key("resourceNames").warnf("resourceNames is empty, so the rule covers every name")
		}
	}
}

// checkGrantedRule is checkRule for a role or a Grant, where a name that matches nothing only grants too little.
func checkGrantedRule(rule *rbacv1.PolicyRule, clusterWide bool, at At) {
	checkRule(rule, clusterWide, at)
	for _, name := range rule.ResourceNames {
		if strings.Contains(name, "*") && !isForSigners(rule) {
			at.Key("resourceNames").warnf("resourceNames has no patterns: %q matches only an object of exactly that name", name)
		}
	}
}

// isForSigners finds the one resource whose names Kubernetes itself asks about with "/*".
func isForSigners(rule *rbacv1.PolicyRule) bool {
	return len(rule.Resources) == 1 && rule.Resources[0] == "signers"
}

// CheckBinding refuses what kube-apiserver's validation refuses, and fills in the API groups.
func CheckBinding(binding *rbac.Binding, at At) {
	checkRoleRef(&binding.RoleRef, at.Key("roleRef"))
	if binding.Cluster && binding.RoleRef.Kind == "Role" {
		at.Key("roleRef").Key("kind").errorf("a ClusterRoleBinding can refer only to a ClusterRole")
	}
	checkSubjects(binding.Subjects, binding.Cluster, at.Key("subjects"))
}

func checkRoleRef(ref *rbacv1.RoleRef, at At) {
	if *ref == (rbacv1.RoleRef{}) {
		at.errorf("roleRef is required")
		return
	}
	checkAPIGroup(&ref.APIGroup, rbacv1.GroupName, at)
	checkKind(&ref.Kind, at, "Role", "ClusterRole")
	checkName(ref.Name, at)
}

func checkSubjects(subjects []rbacv1.Subject, needNamespace bool, list At) {
	for i := range subjects {
		subject, at := &subjects[i], list.Item(i)
		checkKind(&subject.Kind, at, rbacv1.UserKind, rbacv1.GroupKind, rbacv1.ServiceAccountKind)
		named := at.required("name", subject.Name)
		if subject.Kind != rbacv1.ServiceAccountKind {
			checkAPIGroup(&subject.APIGroup, rbacv1.GroupName, at)
			continue
		}
		checkAPIGroup(&subject.APIGroup, "", at)
		if named && len(content.IsDNS1123Subdomain(subject.Name)) > 0 {
			at.Key("name").errorf("invalid ServiceAccount name %q: use lower-case letters, digits, hyphens and dots", subject.Name)
		}
		if subject.Namespace == "" && needNamespace {
			at.errorf("ServiceAccount %q has no namespace: add one, or give one with --policy-namespace", subject.Name)
		}
	}
}

func checkAPIGroup(group *string, want string, at At) {
	if *group != "" && *group != want {
		at.Key("apiGroup").errorf("apiGroup must be %q here, or left out", want)
	}
	*group = want
}

// checkKind puts the choice itself in its place, so that 100,000 bindings share one string.
func checkKind(kind *string, at At, choices ...string) {
	if i := slices.Index(choices, *kind); i >= 0 {
		*kind = choices[i]
	} else if at.required("kind", *kind) {
		at.Key("kind").errorf("unknown kind %q%s", *kind, problem.Suggest(*kind, choices))
	}
}
