package acceptance_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/corpus"
)

// Reviews reach the lines that no request produces, such as the verb "bind".
func TestConformanceThroughTheReviewAPI(t *testing.T) {
	t.Parallel()
	root := corpus.Unpack(t)
	for suite, size := range corpus.Suites() {
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(root, suite)
			server := testkit.Start(t, append(corpus.Flags(t, dir), reviewFlag, "--decision-log=off")...)
			base := "http://" + server.Address("--review-addr") + reviewsPath

			for _, line := range corpus.Read(t, filepath.Join(dir, "cases.jsonl"), size.Decisions) {
				review := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
					User: line.User, Groups: line.Groups, ResourceAttributes: line.ResourceAttributes, NonResourceAttributes: line.NonResourceAttributes,
				}}
				create(t, base+"subjectaccessreviews", &review, asMaster...)
				if got := review.Status; got.Allowed != line.Allowed || got.Denied || !corpus.SameReason(got.Reason, line.Reason) {
					t.Errorf("%s: %+v:\n got %+v\nwant %t %q", line.Topic, review.Spec, got, line.Allowed, line.Reason)
				}
			}
			if size.RuleLists == 0 {
				return
			}
			for _, line := range corpus.Read(t, filepath.Join(dir, "rules.jsonl"), size.RuleLists) {
				review := authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: line.Namespace}}
				create(t, base+"selfsubjectrulesreviews", &review, testkit.As(line.User, line.Groups...)...)
				var want authorizationv1.SubjectRulesReviewStatus
				testkit.Check(t, json.Unmarshal(line.Status, &want))
				ordered := suite == "abac"
				if diff := cmp.Diff(describeRules(want, ordered), describeRules(review.Status, ordered)); diff != "" {
					t.Errorf("rules of %s in %s (-want +got):\n%s", line.User, line.Namespace, diff)
				}
			}
		})
	}
}

func describeRules(status authorizationv1.SubjectRulesReviewStatus, ordered bool) []string {
	lines := []string{fmt.Sprintf("incomplete: %t, error: %s", status.Incomplete, status.EvaluationError)}
	for _, rule := range status.ResourceRules {
		lines = append(lines, fmt.Sprintf("%q", rule))
	}
	for _, rule := range status.NonResourceRules {
		lines = append(lines, fmt.Sprintf("%q", rule))
	}
	if ordered {
		return lines
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
