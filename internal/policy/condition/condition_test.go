package condition_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/condition"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestMatches(t *testing.T) {
	a := &attributes.Attributes{
		User: attributes.User{Name: "alice", UID: "7", Groups: []string{"dev"}, Extra: map[string][]string{"scopes": {"read"}}},
		Verb: "list", ResourceRequest: true, Namespace: "prod", Resource: "pods",
		FieldSelector: []metav1.FieldSelectorRequirement{{Key: "spec.nodeName", Operator: "In", Values: []string{"n1"}}},
		LabelSelector: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: "Exists"}},
	}
	const fails = "request.nonResourceAttributes.path == '/'"
	var compiler condition.Compiler
	for _, c := range []struct {
		expressions  []string
		want, failed bool
	}{
		{[]string{"request.user == 'alice'", "request.uid == '7'", "'dev' in request.groups", "'read' in request.extra['scopes']"}, true, false},
		{[]string{"request.resourceAttributes.namespace == 'prod'", "request.resourceAttributes.name == ''", "!has(request.nonResourceAttributes)"}, true, false},
		{[]string{
			"request.resourceAttributes.fieldSelector.requirements[0].values == ['n1']",
			"request.resourceAttributes.labelSelector.requirements[0].operator == 'Exists'",
		}, true, false},
		{[]string{"true", "request.user.startsWith('system:')"}, false, false},
		{[]string{"true", fails}, false, true},
		{[]string{fails, "false"}, false, false},
	} {
		var all []*condition.Condition
		for _, expression := range c.expressions {
			all = append(all, testkit.Must(compiler.Compile(expression)))
		}
		if got, err := condition.All(all...).Matches(t.Context(), a); got != c.want || c.failed != (err != nil) {
			t.Errorf("%q: got %t, %v", c.expressions, got, err)
		}
	}
}

func TestCostIsLimited(t *testing.T) {
	cubic := testkit.Must(new(condition.Compiler).Compile("request.groups.all(a, request.groups.all(b, request.groups.all(c, a == c)))"))
	got, err := cubic.Matches(t.Context(), &attributes.Attributes{User: attributes.User{Groups: make([]string, 100)}})
	if got || err == nil || !strings.Contains(err.Error(), "cost limit") {
		t.Errorf("got %t, %v", got, err)
	}
}

func TestCompileErrorsAreOneLine(t *testing.T) {
	var compiler condition.Compiler
	for expression, want := range map[string]string{
		"request.usr == 'a' || request.grps == []": "at 1:8: undefined field 'usr'; at 1:30: undefined field 'grps'",
		"request.user":    "must evaluate to bool",
		"request.user ==": "Syntax error",
	} {
		if _, err := compiler.Compile(expression); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want %s", expression, err, want)
		}
	}
}
