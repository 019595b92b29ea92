// Package selectors turns field and label selectors into the requirements
// that a SubjectAccessReview carries.
package selectors

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// ParseFields parses a field selector. Each requirement has exactly one value.
func ParseFields(raw string) ([]metav1.FieldSelectorRequirement, error) {
	if raw == "" {
		return nil, nil
	}
	if err := CheckFields(raw); err != nil {
		return nil, err
	}
	selector, err := fields.ParseSelector(raw)
	if err != nil {
		return nil, err
	}
	var requirements []metav1.FieldSelectorRequirement
	for _, r := range selector.Requirements() {
		operator := metav1.FieldSelectorOpIn
		if r.Operator == selection.NotEquals {
			operator = metav1.FieldSelectorOpNotIn
		}
		requirements = append(requirements, metav1.FieldSelectorRequirement{Key: r.Field, Operator: operator, Values: []string{r.Value}})
	}
	return requirements, nil
}

// ParseLabels parses a label selector. It leaves out "<" and ">", which a
// review cannot express; that only makes the question broader.
func ParseLabels(raw string) ([]metav1.LabelSelectorRequirement, error) {
	if raw == "" {
		return nil, nil
	}
	if err := CheckLabels(raw); err != nil {
		return nil, err
	}
	parsed, err := labels.ParseToRequirements(raw)
	if err != nil {
		return nil, err
	}
	var requirements []metav1.LabelSelectorRequirement
	for _, r := range parsed {
		requirement := metav1.LabelSelectorRequirement{Key: r.Key()}
		switch r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			requirement.Operator, requirement.Values = metav1.LabelSelectorOpIn, r.ValuesUnsorted()
		case selection.NotEquals, selection.NotIn:
			requirement.Operator, requirement.Values = metav1.LabelSelectorOpNotIn, r.ValuesUnsorted()
		case selection.Exists:
			requirement.Operator = metav1.LabelSelectorOpExists
		case selection.DoesNotExist:
			requirement.Operator = metav1.LabelSelectorOpDoesNotExist
		default:
			continue
		}
		requirements = append(requirements, requirement)
	}
	return requirements, nil
}
