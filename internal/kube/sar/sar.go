// Package sar converts between attributes and the spec of a SubjectAccessReview.
package sar

import (
	"cmp"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/selectors"
)

// Spec is the review that asks a's question. It shares a's slices.
func Spec(a *attributes.Attributes) authorizationv1.SubjectAccessReviewSpec {
	spec := authorizationv1.SubjectAccessReviewSpec{User: a.User.Name, UID: a.User.UID, Groups: a.User.Groups}
	if len(a.User.Extra) > 0 {
		spec.Extra = make(map[string]authorizationv1.ExtraValue, len(a.User.Extra))
		for key, values := range a.User.Extra {
			spec.Extra[key] = values
		}
	}
	if !a.ResourceRequest {
		spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: a.Verb, Path: a.Path}
		return spec
	}
	spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Namespace: a.Namespace, Verb: a.Verb, Group: a.APIGroup, Version: a.APIVersion,
		Resource: a.Resource, Subresource: a.Subresource, Name: a.Name,
	}
	if len(a.FieldSelector) > 0 {
		spec.ResourceAttributes.FieldSelector = &authorizationv1.FieldSelectorAttributes{Requirements: a.FieldSelector}
	}
	if len(a.LabelSelector) > 0 {
		spec.ResourceAttributes.LabelSelector = &authorizationv1.LabelSelectorAttributes{Requirements: a.LabelSelector}
	}
	return spec
}

// Attributes is the question that a review asks. Like kube-apiserver it drops
// the parts of a selector that it cannot use, which only makes the question
// broader; the notes say so, in kube-apiserver's words.
func Attributes(spec *authorizationv1.SubjectAccessReviewSpec) (a attributes.Attributes, notes []string) {
	a.User = attributes.User{Name: spec.User, UID: spec.UID, Groups: spec.Groups}
	if len(spec.Extra) > 0 {
		a.User.Extra = make(map[string][]string, len(spec.Extra))
		for key, values := range spec.Extra {
			a.User.Extra[key] = values
		}
	}
	r := spec.ResourceAttributes
	if r == nil {
		if n := spec.NonResourceAttributes; n != nil {
			a.Verb, a.Path = n.Verb, n.Path
		}
		return a, nil
	}
	a.ResourceRequest, a.Verb, a.APIVersion = true, r.Verb, cmp.Or(r.Version, "*")
	a.Namespace, a.APIGroup, a.Resource, a.Subresource, a.Name = r.Namespace, r.Group, r.Resource, r.Subresource, r.Name

	note := func(field string, kept int, whole bool) {
		if !whole && kept > 0 {
			notes = append(notes, "spec.resourceAttributes."+field+" partially ignored due to parse error")
		} else if !whole {
			notes = append(notes, "spec.resourceAttributes."+field+" ignored due to parse error")
		}
	}
	var whole bool
	if r.FieldSelector != nil {
		a.FieldSelector, whole = fieldRequirements(r.FieldSelector)
		note("fieldSelector", len(a.FieldSelector), whole)
	}
	if r.LabelSelector != nil {
		a.LabelSelector, whole = labelRequirements(r.LabelSelector)
		note("labelSelector", len(a.LabelSelector), whole)
	}
	return a, notes
}

// RulesStatus is the answer of a SelfSubjectRulesReview.
func RulesStatus(rules engines.Rules, err error) authorizationv1.SubjectRulesReviewStatus {
	status := authorizationv1.SubjectRulesReviewStatus{
		ResourceRules:    append([]authorizationv1.ResourceRule{}, rules.Resource...),
		NonResourceRules: append([]authorizationv1.NonResourceRule{}, rules.NonResource...),
		Incomplete:       rules.Incomplete,
	}
	if err != nil {
		status.EvaluationError = err.Error()
	}
	return status
}

func fieldRequirements(selector *authorizationv1.FieldSelectorAttributes) (kept []metav1.FieldSelectorRequirement, whole bool) {
	if len(selector.Requirements) == 0 {
		kept, err := selectors.ParseFields(selector.RawSelector)
		return kept, err == nil
	}
	for _, r := range selector.Requirements {
		if len(r.Values) == 1 && (r.Operator == metav1.FieldSelectorOpIn || r.Operator == metav1.FieldSelectorOpNotIn) {
			kept = append(kept, r)
		}
	}
	return kept, len(kept) == len(selector.Requirements)
}

func labelRequirements(selector *authorizationv1.LabelSelectorAttributes) (kept []metav1.LabelSelectorRequirement, whole bool) {
	if len(selector.Requirements) == 0 {
		kept, err := selectors.ParseLabels(selector.RawSelector)
		return kept, err == nil
	}
	for _, r := range selector.Requirements {
		if _, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{r}}); err == nil {
			kept = append(kept, r)
		}
	}
	return kept, len(kept) == len(selector.Requirements)
}

// CommonRules returns the rules that both lists have. Others may overlap.
func CommonRules[Rule authorizationv1.ResourceRule | authorizationv1.NonResourceRule](some, others []Rule) []Rule {
	present := make(map[string]bool, len(others))
	for _, rule := range others {
		present[fmt.Sprintf("%q", rule)] = true
	}
	return slices.DeleteFunc(some, func(rule Rule) bool { return !present[fmt.Sprintf("%q", rule)] })
}
