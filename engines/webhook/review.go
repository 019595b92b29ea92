package webhook

import (
	"errors"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
)

const (
	v1         = "v1"
	v1beta1    = "v1beta1"
	reviewKind = "SubjectAccessReview"
)

// answer is the status of a review, which is the same in both versions.
type answer struct {
	Allowed bool   `json:"allowed"`
	Denied  bool   `json:"denied,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// review has an empty metadata and status, as kube-apiserver's has: some
// services fill in the status and send the rest back.
type review struct {
	metav1.TypeMeta
	Metadata struct{} `json:"metadata"`
	Spec     spec     `json:"spec"`
	Status   answer   `json:"status"`
}

// spec serves both versions, which differ only in the key for groups.
type spec struct {
	authorizationv1.SubjectAccessReviewSpec
	BetaGroups []string `json:"group,omitempty"`
}

func apiVersion(version string) string { return authorizationv1.GroupName + "/" + version }

func encodeReview(version string, a *attributes.Attributes) []byte {
	r := review{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion(version), Kind: reviewKind}}
	r.Spec.SubjectAccessReviewSpec = sar.Spec(a)
	if version == v1beta1 {
		r.Spec.BetaGroups, r.Spec.Groups = r.Spec.Groups, nil
	}
	body, _ := json.Marshal(r) //nolint:errcheck // Strings, and lists and maps of them, always marshal.
	return body
}

// decodeAnswer reads keys with their case, and takes a missing apiVersion or
// kind to be the one that was sent, as kube-apiserver does.
func decodeAnswer(version string, body []byte) (answer, error) {
	var r struct {
		metav1.TypeMeta
		Status answer `json:"status"`
	}
	if json.Unmarshal(body, &r) != nil {
		return answer{}, errors.New("the answer is not a SubjectAccessReview in JSON")
	}
	if r.Kind != "" && r.Kind != reviewKind || r.APIVersion != "" && r.APIVersion != apiVersion(version) {
		return answer{}, fmt.Errorf("the answer is a %.64q of %.64q: expected a %s of %s", r.Kind, r.APIVersion, reviewKind, apiVersion(version))
	}
	return r.Status, nil
}
