package manifest

import (
	"net/http"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

// DenyRule is a rule whose condition is not compiled yet.
type DenyRule struct {
	*deny.Rule
	Expression Expression
}

// denyRule refuses whatever could deny less than its author meant: unlike a
// grant that matches nothing, that fails open.
func (r *reader) denyRule(o object) {
	meta := r.open(&o)
	if namespace := meta.fields.Get("namespace"); namespace.Present() {
		namespace.Errorf("a DenyRule has no namespace: list the namespaces that it covers in spec.namespaces")
	}
	spec := o.Struct("apiVersion", "kind", "metadata", "spec").Get("spec").
		Own("subjects", "exceptSubjects", "namespaces", "rules", "notBefore", "expires", "sourceRanges", "condition", "message")
	for _, key := range []string{"subjects", "rules"} {
		if spec.Get(key).Empty() {
			spec.Get(key).Errorf("spec.%s is empty, so the rule would deny nothing", key)
		}
	}
	at := o.Position()
	rule := &deny.Rule{
		Name: meta.name, Message: spec.Get("message").FreeText(), File: at.File, Line: at.Line,
		Subjects: r.ownSubjects(spec.Get("subjects")), ExceptSubjects: r.ownSubjects(spec.Get("exceptSubjects")),
		Namespaces: readPatterns(spec.Get("namespaces")), Bounds: readBounds(spec),
	}
	for _, namespace := range rule.Namespaces {
		if strings.Contains(namespace, ",") {
			spec.Get("namespaces").Warnf("%q is one namespace, so the rule may deny nothing: make each an item of its own", namespace)
		}
	}
	if slices.Contains(rule.Namespaces, "*") {
		rule.Namespaces = nil // As in a Grant, that takes in paths and the cluster scope.
	}
	for _, item := range spec.Get("rules").Items() {
		denied := readRule(item, true)
		if len(denied.NonResourceURLs) > 0 && len(rule.Namespaces) > 0 {
			item.Errorf("nonResourceURLs are in no namespace: move them to a DenyRule without spec.namespaces")
		}
		checkDenied(item, &denied)
		rule.Rules = append(rule.Rules, denied)
	}
	condition := spec.Get("condition")
	r.DenyRules = append(r.DenyRules, DenyRule{rule, Expression{condition.Text(), condition.Position()}})
}

// checkDenied finds the spellings that no request has.
func checkDenied(at document.Value, rule *rbacv1.PolicyRule) {
	for _, path := range rule.NonResourceURLs {
		prefix := strings.TrimRight(path, "*")
		sample := prefix
		if prefix != path {
			sample += "x/x/x"
		}
		if a, _ := attributes.Parse(http.MethodGet, sample); path != "*" && !strings.HasPrefix(path, "/") || strings.Contains(prefix, "*") {
			at.Errorf(`path %q matches nothing: start it with "/", and use "*" only at the end`, path)
		} else if a.ResourceRequest {
			at.Warnf("the Kubernetes URL grammar reads paths like %q as resources, which nonResourceURLs do not match: deny those resources", path)
		}
	}
	for _, group := range rule.APIGroups {
		if strings.Contains(group, "/") || group == "core" || group == "v1" {
			at.Warnf(`%q is no API group: leave out the version, and write the core group as ""`, group)
		}
	}
	for _, resource := range rule.Resources {
		if base, _, _ := strings.Cut(resource, "/"); strings.Contains(base, ".") || base != strings.ToLower(base) {
			at.Warnf("%q may match nothing: a resource is in lower case and plural, with its group in apiGroups", resource)
		}
	}
}

func (r *reader) ownSubjects(list document.Value) []rbacv1.Subject {
	subjects := readSubjects(list, r.defaultNamespace, true)
	for _, subject := range subjects {
		if subject.Name == "*" {
			list.Errorf(`"*" is not a wildcard in a subject: use the groups system:authenticated and system:unauthenticated`)
		} else if strings.Contains(subject.Name, "*") {
			list.Warnf("subjects have no patterns: %q matches only exactly that name", subject.Name)
		}
		if subject.Namespace != "" && len(content.IsDNS1123Label(subject.Namespace)) > 0 {
			list.Errorf("invalid namespace %q: for all ServiceAccounts use the group system:serviceaccounts", subject.Namespace)
		}
	}
	return subjects
}

func (r *reader) routeMap(o object) { r.RouteMaps = append(r.RouteMaps, o.Position()) }
