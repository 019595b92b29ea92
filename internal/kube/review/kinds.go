// Package review reads, checks and writes the objects of Kubernetes' review
// API, and describes that API to kubectl. It decides nothing.
package review

import (
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

const localKind = "LocalSubjectAccessReview"

// kinds are all that are served, in v1.
func kinds() []schema.GroupKind {
	return []schema.GroupKind{
		{Group: authorizationv1.GroupName, Kind: "SubjectAccessReview"},
		{Group: authorizationv1.GroupName, Kind: localKind},
		{Group: authorizationv1.GroupName, Kind: "SelfSubjectAccessReview"},
		{Group: authorizationv1.GroupName, Kind: "SelfSubjectRulesReview"},
		{Group: authenticationv1.GroupName, Kind: "SelfSubjectReview"},
	}
}

func resourceOf(kind string) string { return strings.ToLower(kind) + "s" }

// KindAt returns the kind of review that is served where a call points.
func KindAt(call *attributes.Attributes) (schema.GroupVersionKind, bool) {
	for _, kind := range kinds() {
		if call.APIGroup == kind.Group && call.Resource == resourceOf(kind.Kind) {
			// v1beta1 is still what a kube-apiserver sends its webhook by default.
			served := call.APIVersion == "v1" || call.APIVersion == "v1beta1" && kind.Kind == "SubjectAccessReview"
			return kind.WithVersion(call.APIVersion), served && call.Name == "" && (call.Namespace != "") == (kind.Kind == localKind)
		}
	}
	return schema.GroupVersionKind{}, false
}
