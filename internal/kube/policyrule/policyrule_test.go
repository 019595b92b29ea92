package policyrule_test

import (
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// The expected values follow pkg/apis/rbac/v1/evaluation_helpers.go in Kubernetes.

func TestARuleMustMatchInEveryPart(t *testing.T) {
	all, get, core := []string{"*"}, []string{"get"}, []string{""}
	web := attributes.Attributes{ResourceRequest: true, Verb: "get", Resource: "pods", Name: "web"}
	nameless, path := attributes.Attributes{ResourceRequest: true, Verb: "get", Resource: "pods"}, attributes.Attributes{Verb: "get", Path: "/pods"}
	for _, c := range []struct {
		rule    rbacv1.PolicyRule
		request attributes.Attributes
		want    bool
	}{
		{rbacv1.PolicyRule{Verbs: get, APIGroups: core, Resources: []string{"nodes", "pods"}}, web, true},
		{rbacv1.PolicyRule{Verbs: []string{"GET", "list"}, APIGroups: all, Resources: all}, web, false},
		{rbacv1.PolicyRule{Verbs: all, Resources: all}, web, false},
		{rbacv1.PolicyRule{Verbs: all, APIGroups: all, NonResourceURLs: all}, web, false},
		{rbacv1.PolicyRule{Verbs: all, APIGroups: all, Resources: all, ResourceNames: []string{"web"}}, web, true},
		{rbacv1.PolicyRule{Verbs: all, APIGroups: all, Resources: all, ResourceNames: []string{"web"}}, nameless, false},
		{rbacv1.PolicyRule{Verbs: all, APIGroups: all, Resources: all, ResourceNames: all}, web, false},
		{rbacv1.PolicyRule{Verbs: all, APIGroups: all, Resources: all}, path, false},
		{rbacv1.PolicyRule{Verbs: get, NonResourceURLs: []string{"/a", "/pods"}}, path, true},
		{rbacv1.PolicyRule{Verbs: []string{"post"}, NonResourceURLs: all}, path, false},
	} {
		if got := policyrule.Allows(&c.rule, &c.request); got != c.want {
			t.Errorf("%v allows %+v = %t", &c.rule, c.request, got)
		}
	}
}

func TestResourceWildcards(t *testing.T) {
	for named, want := range map[string]struct{ pods, log bool }{
		"*": {true, true}, "pods": {true, false}, "pods/log": {false, true}, "*/log": {false, true},
		"pods/*": {}, "*/*": {}, "po*": {}, "podslog": {}, "pods/catalog": {}, "nodes/log": {}, "log": {},
	} {
		list := []string{named}
		if pods, log := policyrule.ListsResource(list, "pods", ""), policyrule.ListsResource(list, "pods", "log"); pods != want.pods || log != want.log {
			t.Errorf("%q: pods = %t, pods/log = %t", named, pods, log)
		}
	}
}

func TestPathWildcards(t *testing.T) {
	for pattern, want := range map[string]bool{
		"/logs/a": true, "*": true, "/logs/*": true, "/lo*": true, "/logs/**": true, "/logs/a*": true,
		"": false, "/logs": false, "/logs/a/": false, "/logs/a/*": false, "/*/a": false, "/Logs/a": false,
	} {
		if got := policyrule.PathMatches(pattern, "/logs/a"); got != want {
			t.Errorf("%q matches /logs/a = %t", pattern, got)
		}
	}
}

func TestWhomASubjectNames(t *testing.T) {
	const bot = "system:serviceaccount:ci:bot"
	caller := slices.Collect(policyrule.SubjectsOf(&attributes.User{Name: bot, Groups: []string{"", "dev"}}))
	for _, c := range []struct {
		subject          rbacv1.Subject
		bindingNamespace string
		want             bool
	}{
		{rbacv1.Subject{Kind: "User", Name: bot}, "", true},
		{rbacv1.Subject{Kind: "User", Name: "dev"}, "", false},
		{rbacv1.Subject{Kind: "Group", Name: "dev"}, "", true},
		{rbacv1.Subject{Kind: "Group", Name: bot}, "", false},
		{rbacv1.Subject{Kind: "Group"}, "", false},
		{rbacv1.Subject{Kind: "group", Name: "dev"}, "", false},
		{rbacv1.Subject{Kind: "ServiceAccount", Name: "bot"}, "ci", true},
		{rbacv1.Subject{Kind: "ServiceAccount", Name: "bot", Namespace: "ci"}, "prod", true},
		{rbacv1.Subject{Kind: "ServiceAccount", Name: "bot", Namespace: "prod"}, "ci", false},
	} {
		if subject, ok := policyrule.SubjectOf(&c.subject, c.bindingNamespace); (ok && slices.Contains(caller, subject)) != c.want {
			t.Errorf("%+v: got %+v, %t", c, subject, ok)
		}
	}
	if subject, ok := policyrule.SubjectOf(&rbacv1.Subject{Kind: "ServiceAccount", Name: "bot"}, ""); ok {
		t.Errorf("a ServiceAccount in no namespace is %+v", subject)
	}
}
