package sar_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
)

// The expected values follow pkg/registry/authorization/util in Kubernetes.

func spec(t *testing.T, fields string) *authorizationv1.SubjectAccessReviewSpec {
	t.Helper()
	s := new(authorizationv1.SubjectAccessReviewSpec)
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), s); err != nil {
		t.Fatalf("%s: %v", fields, err)
	}
	return s
}

func TestAQuestionAndItsReviewConvertBothWays(t *testing.T) {
	for fields, a := range map[string]attributes.Attributes{
		`user: ann, uid: u1, groups: [dev], extra: {scopes: [a, b]}, nonResourceAttributes: {verb: get, path: /logs}`: {
			User: attributes.User{Name: "ann", UID: "u1", Groups: []string{"dev"}, Extra: map[string][]string{"scopes": {"a", "b"}}},
			Verb: "get", Path: "/logs",
		},
		`resourceAttributes: {verb: patch, namespace: dev, group: apps, version: v1, resource: deployments, subresource: scale, name: web}`: {
			ResourceRequest: true, Verb: "patch", Namespace: "dev", APIGroup: "apps", APIVersion: "v1", Resource: "deployments", Subresource: "scale", Name: "web",
		},
		`resourceAttributes: {version: v1,
			fieldSelector: {requirements: [{key: a, operator: NotIn, values: [b]}]}, labelSelector: {requirements: [{key: c, operator: Exists}]}}`: {
			ResourceRequest: true, APIVersion: "v1",
			FieldSelector: []metav1.FieldSelectorRequirement{{Key: "a", Operator: "NotIn", Values: []string{"b"}}},
			LabelSelector: []metav1.LabelSelectorRequirement{{Key: "c", Operator: "Exists"}},
		},
	} {
		got, notes := sar.Attributes(spec(t, fields))
		if diff := cmp.Diff(a, got, cmpopts.EquateComparable(netip.Addr{})) + cmp.Diff(*spec(t, fields), sar.Spec(&a)); diff != "" || len(notes) > 0 {
			t.Errorf("%s: %q\n%s", fields, notes, diff)
		}
	}
	if got, _ := sar.Attributes(spec(t, `resourceAttributes: {}`)); got.APIVersion != "*" {
		t.Errorf("a review without a version asks about %q", got.APIVersion)
	}
}

func TestAnUnusablePartOfASelectorIsDroppedAndNoted(t *testing.T) {
	const sound = `{key: a, operator: In, values: [b]}`
	for _, c := range []struct{ field, selector, kept, note string }{
		{"fieldSelector", `rawSelector: a=b`, "a", ""},
		{"fieldSelector", `rawSelector: "a=b,c"`, "", "ignored"},
		{"fieldSelector", `requirements: [{key: c, operator: In, values: [d, e]}]`, "", "ignored"},
		{"fieldSelector", `requirements: [{key: c, operator: Exists}, ` + sound + "]", "a", "partially ignored"},
		{"fieldSelector", `requirements: [{key: c, operator: Near, values: [d]}, ` + sound + "]", "a", "partially ignored"},
		{"labelSelector", `rawSelector: "a=b,c"`, "ac", ""},
		{"labelSelector", `rawSelector: "a=b,("`, "", "ignored"},
		{"labelSelector", `requirements: [{key: c, operator: In, values: [d, e]}]`, "c", ""},
		{"labelSelector", `requirements: [{key: c, operator: Near, values: [d]}, ` + sound + "]", "a", "partially ignored"},
	} {
		a, notes := sar.Attributes(spec(t, fmt.Sprintf("resourceAttributes: {%s: {%s}}", c.field, c.selector)))
		var kept, want string
		for _, r := range a.FieldSelector {
			kept += r.Key
		}
		for _, r := range a.LabelSelector {
			kept += r.Key
		}
		if c.note != "" {
			want = "spec.resourceAttributes." + c.field + " " + c.note + " due to parse error"
		}
		if kept != c.kept || strings.Join(notes, "; ") != want {
			t.Errorf("%+v: kept %q, noted %q", c, kept, notes)
		}
	}
}

func TestRulesStatusHasListsEvenIfEmpty(t *testing.T) {
	pods := []authorizationv1.ResourceRule{{Verbs: []string{"get"}, Resources: []string{"pods"}}}
	for want, status := range map[string]authorizationv1.SubjectRulesReviewStatus{
		`{"resourceRules":[],"nonResourceRules":[],"incomplete":false}`: sar.RulesStatus(engines.Rules{}, nil),
		`{"resourceRules":[{"verbs":["get"],"resources":["pods"]}],"nonResourceRules":[],"incomplete":true,"evaluationError":"down"}`: sar.RulesStatus(
			engines.Rules{Resource: pods, Incomplete: true}, errors.New("down")),
	} {
		if got, err := json.Marshal(status); string(got) != want || err != nil {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	}
}
