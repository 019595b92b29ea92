package abac_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/abac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
)

// The expected values follow pkg/auth/authorizer/abac in Kubernetes, and its conversion from v1beta1.

func user(name string, groups ...string) attributes.User {
	return attributes.User{Name: name, Groups: groups}
}

func allows(t *testing.T, policy abac.Policy, a attributes.Attributes) bool {
	t.Helper()
	got, err := abac.New([]abac.Policy{policy}).Authorize(t.Context(), &a)
	if refusal := (engines.Decision{Verdict: engines.NoOpinion, Reason: "No policy matched."}); err != nil || got.Verdict != engines.Allow && got != refusal {
		t.Errorf("%+v: got %+v, %v", a, got, err)
	}
	return got.Verdict == engines.Allow
}

func TestWhomAPolicyIsFor(t *testing.T) {
	for _, c := range []struct {
		user, group string
		caller      attributes.User
		want        bool
	}{
		{"ann", "", user("ann"), true},
		{"ann", "", user("Ann", "ann"), false},
		{"", "dev", user("ann", "ops", "dev"), true},
		{"", "dev", user("dev"), false},
		{"ann", "dev", user("ann", "dev"), true},
		{"ann", "dev", user("ann", "ops"), false},
		{"ann", "dev", user("bob", "dev"), false},
		{"", "", user("", "", "system:authenticated"), false},
		// "*" in either field replaces both.
		{"*", "dev", user("bob", "system:authenticated"), true},
		{"ann", "*", user("bob", "system:authenticated"), true},
		{"ann", "*", user("ann", "*"), false},
	} {
		policy := abac.Policy{User: c.user, Group: c.group, NonResourcePath: "*"}
		if got := allows(t, policy, attributes.Attributes{User: c.caller, Verb: "get", Path: "/"}); got != c.want {
			t.Errorf("user %q, group %q: allows %v = %t", c.user, c.group, c.caller, got)
		}
	}
}

func TestWhatAPolicyGrants(t *testing.T) {
	pods := abac.Policy{Namespace: "dev", Resource: "pods"}
	readPods := abac.Policy{Namespace: "*", Resource: "pods", Readonly: true}
	resources := abac.Policy{Namespace: "*", Resource: "*", APIGroup: "*"}
	for _, c := range []struct {
		policy         abac.Policy
		method, target string
		want           bool
	}{
		{pods, "DELETE", "/api/v1/namespaces/dev/pods/web", true},
		{pods, "POST", "/api/v1/namespaces/dev/pods/web/exec", true},
		{pods, "GET", "/api/v1/namespaces/prod/pods", false},
		{pods, "GET", "/api/v1/pods", false},
		{pods, "GET", "/api/v1/namespaces/dev/secrets", false},
		{pods, "GET", "/apis/metrics.k8s.io/v1/namespaces/dev/pods", false},
		{readPods, "GET", "/api/v1/namespaces/prod/pods/web", true},
		{readPods, "GET", "/api/v1/pods", true},
		{readPods, "GET", "/api/v1/pods?watch=1", true},
		{readPods, "PATCH", "/api/v1/namespaces/prod/pods/web", false},
		{readPods, "OPTIONS", "/api/v1/pods", false},
		{resources, "PUT", "/apis/apps/v1/namespaces/dev/deployments/web", true},
		{resources, "GET", "/healthz", false},
		// An empty field is no wildcard, and only a path takes a pattern.
		{abac.Policy{Resource: "*"}, "GET", "/api/v1/nodes", true},
		{abac.Policy{Resource: "*"}, "GET", "/api/v1/namespaces/dev/pods", false},
		{abac.Policy{Namespace: "d*", Resource: "*"}, "GET", "/api/v1/namespaces/dev/pods", false},
		{abac.Policy{NonResourcePath: "*"}, "GET", "/api/v1/nodes", false},
		{abac.Policy{NonResourcePath: "/logs", Namespace: "dev"}, "POST", "/logs", true},
		{abac.Policy{NonResourcePath: "/logs"}, "GET", "/logs/a", false},
		{abac.Policy{NonResourcePath: "/logs/*"}, "GET", "/logs", false},
		{abac.Policy{NonResourcePath: "*", Readonly: true}, "HEAD", "/logs", false},
	} {
		a, err := attributes.Parse(c.method, c.target)
		if err != nil {
			t.Fatal(err)
		}
		c.policy.User, a.User.Name = "ann", "ann"
		if got := allows(t, c.policy, a); got != c.want {
			t.Errorf("%+v: allows %s %s = %t", c.policy, c.method, c.target, got)
		}
	}
}

func policyFile() []abac.Policy {
	return []abac.Policy{
		{File: "abac.jsonl", Line: 1, Group: "dev", Namespace: "dev", Resource: "pods", Readonly: true},
		{File: "abac.jsonl", Line: 2, User: "ann", Namespace: "*", APIGroup: "*", Resource: "*", NonResourcePath: "/logs/*"},
		{File: "abac.jsonl", Line: 3, User: "*", NonResourcePath: "/version", Readonly: true},
	}
}

func line(n int) engines.Source {
	return engines.Source{Object: "ABAC policy", File: "abac.jsonl", Line: n}
}

func TestTheFirstLineThatMatchesIsTheSource(t *testing.T) {
	z := abac.New(policyFile())
	for verb, n := range map[string]int{"get": 1, "delete": 2} {
		got, err := z.Authorize(t.Context(), &attributes.Attributes{User: user("ann", "dev"), Verb: verb, ResourceRequest: true, Namespace: "dev", Resource: "pods"})
		if want := (engines.Decision{Verdict: engines.Allow, Engine: "ABAC", Source: line(n)}); got != want || err != nil {
			t.Errorf("%s: got %+v, %v, want %+v", verb, got, err, want)
		}
	}
}

func TestRulesAreListedOnceAndInOrder(t *testing.T) {
	all, read := []string{"*"}, []string{"get", "list", "watch"}
	pods := authorizationv1.ResourceRule{Verbs: read, APIGroups: []string{""}, Resources: []string{"pods"}}
	anything := authorizationv1.ResourceRule{Verbs: all, APIGroups: all, Resources: all}
	logs := authorizationv1.NonResourceRule{Verbs: all, NonResourceURLs: []string{"/logs/*"}}
	version := authorizationv1.NonResourceRule{Verbs: read, NonResourceURLs: []string{"/version"}}
	for namespace, want := range map[string]engines.Rules{
		"dev": {Resource: []authorizationv1.ResourceRule{pods, anything}, NonResource: []authorizationv1.NonResourceRule{logs}},
		// Kubernetes lists a path only in its policy's namespace, though it allows the path regardless.
		"": {Resource: []authorizationv1.ResourceRule{anything}, NonResource: []authorizationv1.NonResourceRule{logs, version}},
	} {
		got, err := abac.New(policyFile()).RulesFor(t.Context(), user("ann", "dev", "dev", "system:authenticated"), namespace)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("namespace %q: %v\n%s", namespace, err, diff)
		}
	}
}

func TestToolsSeeEveryGrant(t *testing.T) {
	all, read := []string{"*"}, []string{"get", "list", "watch"}
	want := []inspect.Grant{
		{Source: line(1), Group: "dev", Namespace: "dev", Rule: rbacv1.PolicyRule{Verbs: read, APIGroups: []string{""}, Resources: []string{"pods"}}},
		{Source: line(2), User: "ann", Namespace: "*", Rule: rbacv1.PolicyRule{Verbs: all, APIGroups: all, Resources: all}},
		{Source: line(2), User: "ann", Namespace: "*", Rule: rbacv1.PolicyRule{Verbs: all, NonResourceURLs: []string{"/logs/*"}}},
		{Source: line(3), Group: "system:authenticated", Namespace: "*", Rule: rbacv1.PolicyRule{Verbs: read, NonResourceURLs: []string{"/version"}}},
	}
	for i := range want {
		want[i].WithSubresources = true
	}
	if diff := cmp.Diff(want, slices.Collect(inspect.Of(abac.New(policyFile())).Grants)); diff != "" {
		t.Error(diff)
	}
}

func TestNewSpellsOutAStarInItsOwnCopy(t *testing.T) {
	given := []abac.Policy{{User: "*"}}
	if kept := abac.New(given).Policies(); !slices.Equal(kept, []abac.Policy{{Group: "system:authenticated"}}) || given[0] != (abac.Policy{User: "*"}) {
		t.Errorf("kept %+v, and left the caller %+v", kept, given)
	}
}
