package manifest

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// DenyRule is a rule whose condition is not compiled yet.
type DenyRule struct {
	*deny.Rule
	Expression Expression
	Slips      []Slip
}

// denyRule refuses whatever could deny less than its author meant: unlike a
// grant that matches nothing, that fails open.
func (r *reader) denyRule(o object) {
	before := len(r.Problems)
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
		Subjects: r.ownSubjects(spec.Get("subjects")), ExceptSubjects: r.favouredSubjects(spec.Get("exceptSubjects")),
		Namespaces: readPatterns(spec.Get("namespaces")), Bounds: readBounds(spec),
	}
	if slices.Contains(rule.Namespaces, "*") {
		rule.Namespaces = nil // As in a Grant, that takes in paths and the cluster scope.
	}
	for _, item := range spec.Get("rules").Items() {
		denied := readRule(item, true)
		if len(denied.NonResourceURLs) > 0 && len(rule.Namespaces) > 0 {
			item.Errorf("nonResourceURLs are in no namespace: move them to a DenyRule without spec.namespaces")
		}
		for i, path := range item.Quietly().Fields().Get("nonResourceURLs").Items() {
			if text := denied.NonResourceURLs[i]; policyrule.MatchesNoPath(text) && !slices.Contains(denied.NonResourceURLs, "*") {
				path.ReportingTo(&r.Problems).Errorf(`nonResourceURLs: %q would deny nothing: start it with "/", and use "*" only at the end`, text)
			}
		}
		rule.Rules = append(rule.Rules, denied)
	}
	condition := spec.Get("condition")
	written := DenyRule{Rule: rule, Expression: Expression{condition.Text(), condition.Position()}}
	if len(r.Problems[before:].Errors()) == 0 {
		written.checkSubjects(spec.Get("subjects"))
		written.findSlips(spec)
	}
	r.DenyRules = append(r.DenyRules, written)
}

func (r *reader) ownSubjects(list document.Value) []rbacv1.Subject {
	subjects := readSubjects(list, r.defaultNamespace, true)
	for _, subject := range subjects {
		if subject.Name == "*" {
			list.Errorf(`"*" is not a wildcard in a subject: use the groups system:authenticated and system:unauthenticated`)
		}
		if subject.Namespace != "" && len(content.IsDNS1123Label(subject.Namespace)) > 0 {
			list.Errorf("invalid namespace %q: for all ServiceAccounts use the group system:serviceaccounts", subject.Namespace)
		}
	}
	return subjects
}

// favouredSubjects are those of a Grant or of an exception, where one who is nobody only refuses too much.
func (r *reader) favouredSubjects(list document.Value) []rbacv1.Subject {
	subjects := r.ownSubjects(list)
	for _, subject := range subjects {
		if subject.Name != "*" && strings.Contains(subject.Name, "*") {
			list.Warnf("subjects have no patterns: %q matches only exactly that name", subject.Name)
		}
	}
	return subjects
}

func (r *reader) routeMap(o object) { r.RouteMaps = append(r.RouteMaps, o.Position()) }
