package review

import (
	"cmp"
	"errors"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/selectors"
)

// validate refuses a review that asks no one clear question. namespace is from the URL.
func validate(object runtime.Object, namespace string) error {
	switch o := object.(type) {
	case *authorizationv1.SubjectAccessReview:
		return validateSubject(&o.Spec)
	case *authorizationv1.LocalSubjectAccessReview:
		// The caller was authorized for this namespace only.
		asked := o.Spec.ResourceAttributes
		if o.Namespace = cmp.Or(o.Namespace, namespace); o.Namespace != namespace || asked == nil || asked.Namespace != namespace {
			return errors.New("a local review needs spec.resourceAttributes, and its namespace and metadata.namespace must be the one in the URL")
		}
		return validateSubject(&o.Spec)
	case *authorizationv1.SelfSubjectAccessReview:
		return validateQuestion(o.Spec.ResourceAttributes, o.Spec.NonResourceAttributes)
	case *authorizationv1.SelfSubjectRulesReview:
		if o.Spec.Namespace == "" {
			return errors.New("spec.namespace is required")
		}
	}
	return nil
}

func validateSubject(spec *authorizationv1.SubjectAccessReviewSpec) error {
	if spec.User == "" && len(spec.Groups) == 0 {
		return errors.New("spec needs a user or a group")
	}
	return validateQuestion(spec.ResourceAttributes, spec.NonResourceAttributes)
}

func validateQuestion(resource *authorizationv1.ResourceAttributes, nonResource *authorizationv1.NonResourceAttributes) error {
	const oneOf = "spec%s needs exactly one of %s"
	switch {
	case (resource == nil) == (nonResource == nil):
		return fmt.Errorf(oneOf, "", "resourceAttributes and nonResourceAttributes")
	case resource == nil:
		return nil
	}
	if s := resource.FieldSelector; s != nil && (s.RawSelector == "") == (len(s.Requirements) == 0) {
		return fmt.Errorf(oneOf, ".resourceAttributes.fieldSelector", "rawSelector and requirements")
	}
	if s := resource.LabelSelector; s != nil && (s.RawSelector == "") == (len(s.Requirements) == 0) {
		return fmt.Errorf(oneOf, ".resourceAttributes.labelSelector", "rawSelector and requirements")
	}
	return checkSelectorSizes(resource)
}

func checkSelectorSizes(resource *authorizationv1.ResourceAttributes) error {
	fields := cmp.Or(resource.FieldSelector, new(authorizationv1.FieldSelectorAttributes))
	labels := cmp.Or(resource.LabelSelector, new(authorizationv1.LabelSelectorAttributes))
	var fieldItems, labelItems int
	for _, r := range fields.Requirements {
		fieldItems += max(len(r.Values), 1)
	}
	for _, r := range labels.Requirements {
		labelItems += max(len(r.Values), 1)
	}
	return cmp.Or(selectors.CheckFields(fields.RawSelector), selectors.CheckLabels(labels.RawSelector),
		selectors.CheckCount(fieldItems), selectors.CheckCount(labelItems))
}
