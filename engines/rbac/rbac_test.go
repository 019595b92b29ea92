package rbac_test

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
)

func ExampleNew() {
	authorizer, err := rbac.New(rbac.Policy{
		Roles: []*rbac.Role{{Namespace: "dev", Name: "reader", Rules: []rbac.Rule{
			{PolicyRule: rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}}},
		}}},
		Bindings: []*rbac.Binding{{
			Namespace: "dev", Name: "readers",
			RoleRef:  rbacv1.RoleRef{Kind: "Role", Name: "reader"},
			Subjects: []rbacv1.Subject{{Kind: "Group", Name: "developers"}},
		}},
	})
	if err != nil {
		log.Fatal(err)
	}
	a, err := attributes.Parse("GET", "/api/v1/namespaces/dev/pods")
	if err != nil {
		log.Fatal(err)
	}
	a.User = attributes.User{Name: "developer", Groups: []string{"developers"}}
	decision, err := authorizer.Authorize(context.Background(), &a)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(decision.Reason)
	// Output: RBAC: allowed by RoleBinding "readers/dev" of Role "reader" to Group "developers"
}

type dice struct{ *rand.Rand }

func (d dice) one(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) some(choices ...string) []string {
	return []string{d.one(choices...), d.one(choices...)}[:1+d.IntN(2)]
}

func (d dice) policy() rbac.Policy {
	var policy rbac.Policy
	for i := range 12 {
		role := &rbac.Role{Cluster: i < 8, Name: fmt.Sprint("r", i%8), Labels: map[string]string{"to": d.one("a", "b", "c")}}
		if !role.Cluster {
			role.Namespace = d.one("n1", "n2")
		} else if d.IntN(3) == 0 {
			role.Aggregates = []metav1.LabelSelector{{MatchLabels: map[string]string{"to": d.one("a", "b", "c")}}}
		}
		for range 2 {
			rule := rbacv1.PolicyRule{Verbs: d.some("get", "list", "*")}
			if d.IntN(4) == 0 {
				rule.NonResourceURLs = d.some("/a", "/a/*", "/a*", "/*/b", "*")
			} else {
				rule.APIGroups, rule.Resources = d.some("", "apps", "*"), d.some("pods", "pods/log", "pods/*", "*/log", "*", "jobs")
				rule.ResourceNames = d.some("x", "*")[:d.IntN(2)]
			}
			role.Rules = append(role.Rules, rbac.Rule{PolicyRule: rule})
		}
		policy.Roles = append(policy.Roles, role)
	}
	for i := range 20 {
		binding := &rbac.Binding{Cluster: i < 7, Name: fmt.Sprint("b", i), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: fmt.Sprint("r", d.IntN(9))}}
		if !binding.Cluster {
			binding.Namespace, binding.RoleRef.Kind = d.one("n1", "n2"), d.one("Role", "ClusterRole")
		}
		for range d.IntN(4) {
			binding.Subjects = append(binding.Subjects,
				rbacv1.Subject{Kind: d.one("User", "Group", "ServiceAccount"), Name: d.one("a", "b", "*"), Namespace: d.one("", "n1")})
		}
		policy.Bindings = append(policy.Bindings, binding)
	}
	return policy
}

func (d dice) question() *attributes.Attributes {
	a := &attributes.Attributes{Verb: d.one("get", "list", "")}
	a.User = attributes.User{Name: d.one("a", "b", "system:serviceaccount:n1:a", "system:serviceaccount:n2:b", "system:serviceaccount::a"), Groups: d.some("a", "b", "c")}
	if d.IntN(4) == 0 {
		a.Path = d.one("/a", "/a/b", "/ab", "/c/b")
		return a
	}
	a.ResourceRequest, a.Namespace, a.APIGroup = true, d.one("", "n1", "n2"), d.one("", "apps")
	a.Resource, a.Subresource, a.Name = d.one("pods", "jobs"), d.one("", "", "log", "*"), d.one("", "x", "y")
	return a
}

// naiveRules aggregates as the controller does: over and over, until nothing changes.
func naiveRules(policy rbac.Policy) map[*rbac.Role]map[*rbac.Rule]bool {
	rules := map[*rbac.Role]map[*rbac.Rule]bool{}
	for _, role := range policy.Roles {
		rules[role] = map[*rbac.Rule]bool{}
		for i := range role.Rules {
			if role.Aggregates == nil {
				rules[role][&role.Rules[i]] = true
			}
		}
	}
	for range policy.Roles {
		for _, role := range policy.Roles {
			for _, other := range policy.Roles {
				if role.Aggregates != nil && other.Cluster && other.Labels["to"] == role.Aggregates[0].MatchLabels["to"] {
					for rule := range rules[other] {
						rules[role][rule] = true
					}
				}
			}
		}
	}
	return rules
}

func naiveMatch(rule *rbac.Rule, a *attributes.Attributes) bool {
	has := func(list []string, options ...string) bool {
		return slices.ContainsFunc(list, func(item string) bool { return slices.Contains(options, item) })
	}
	if !a.ResourceRequest {
		options := []string{a.Path}
		for i := range len(a.Path) + 1 {
			options = append(options, a.Path[:i]+"*")
		}
		return has(rule.Verbs, a.Verb, "*") && has(rule.NonResourceURLs, options...)
	}
	resources := []string{"*", a.Resource}
	if a.Subresource != "" {
		resources = []string{"*", a.Resource + "/" + a.Subresource, "*/" + a.Subresource}
	}
	return has(rule.Verbs, a.Verb, "*") && has(rule.APIGroups, a.APIGroup, "*") && has(rule.Resources, resources...) &&
		(len(rule.ResourceNames) == 0 || has(rule.ResourceNames, a.Name))
}

// naiveGrants reads every binding, and returns for each that allows how a reason would name its subject.
func naiveGrants(policy rbac.Policy, rules map[*rbac.Role]map[*rbac.Rule]bool, a *attributes.Attributes) map[string]string {
	grants := map[string]string{}
	for _, binding := range policy.Bindings {
		subject := ""
		for _, s := range slices.Backward(binding.Subjects) {
			namespace := s.Namespace
			if namespace == "" {
				namespace = binding.Namespace
			}
			if s.Kind == "User" && s.Name == a.User.Name || s.Kind == "Group" && slices.Contains(a.User.Groups, s.Name) {
				subject = fmt.Sprintf(" to %s %q", s.Kind, s.Name)
			} else if s.Kind == "ServiceAccount" && namespace != "" && a.User.Name == "system:serviceaccount:"+namespace+":"+s.Name {
				subject = fmt.Sprintf(" to %s %q", s.Kind, s.Name+"/"+namespace)
			}
		}
		for _, role := range policy.Roles {
			referred := role.Name == binding.RoleRef.Name && role.Cluster == (binding.RoleRef.Kind == "ClusterRole") && (role.Cluster || role.Namespace == binding.Namespace)
			for rule := range rules[role] {
				if subject != "" && referred && (binding.Cluster || binding.Namespace == a.Namespace) && naiveMatch(rule, a) {
					grants[binding.Source().Object] = subject
				}
			}
		}
	}
	return grants
}

func TestIndexAgreesWithANaiveEvaluator(t *testing.T) {
	const policies, questions = 200, 150
	allowed := 0
	for seed := range uint64(policies) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		policy := d.policy()
		authorizer, err := rbac.New(policy)
		if err != nil {
			t.Fatal(err)
		}
		rules := naiveRules(policy)
		for range questions {
			a := d.question()
			grants := naiveGrants(policy, rules, a)
			decision, err := authorizer.Authorize(t.Context(), a)
			if err != nil {
				t.Fatal(err)
			}
			subject, named := grants[decision.Source.Object]
			if len(grants) == 0 && decision.Verdict != engines.NoOpinion ||
				len(grants) > 0 && (decision.Verdict != engines.Allow || !named || !strings.HasSuffix(decision.Reason, subject)) {
				t.Fatalf("seed %d: %+v: got %+v, want one of %v", seed, a, decision, grants)
			}
			allowed += min(len(grants), 1)
		}
	}
	if share := 100 * allowed / (policies * questions); share < 20 || share > 80 {
		t.Errorf("%d%% of the questions were allowed: too one-sided to show much", share)
	}
}

func TestAMissingNamespaceNeverMeansAll(t *testing.T) {
	for _, policy := range []rbac.Policy{
		{Roles: []*rbac.Role{{Name: "r"}}},
		{Bindings: []*rbac.Binding{{Name: "b", RoleRef: rbacv1.RoleRef{Kind: "ClusterRole"}}}},
		{Bindings: []*rbac.Binding{{Cluster: true, Name: "b", RoleRef: rbacv1.RoleRef{Kind: "Role"}}}},
	} {
		if _, err := rbac.New(policy); err == nil {
			t.Errorf("%+v was accepted", policy)
		}
	}
}

func BenchmarkAuthorize(b *testing.B) {
	for _, bindings := range []int{100, 100_000} {
		b.Run(fmt.Sprint(bindings, " bindings"), func(b *testing.B) {
			all := []string{"*"}
			policy := rbac.Policy{Roles: []*rbac.Role{{Cluster: true, Name: "r", Rules: []rbac.Rule{{PolicyRule: rbacv1.PolicyRule{Verbs: all, NonResourceURLs: all}}}}}}
			for i := range bindings {
				name := fmt.Sprint("u", i)
				policy.Bindings = append(policy.Bindings, &rbac.Binding{
					Cluster: true, Name: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "r"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: name}},
				})
			}
			authorizer := mustNew(b, policy)
			a := &attributes.Attributes{User: attributes.User{Name: fmt.Sprint("u", bindings-1)}, Verb: "get", Path: "/"}
			for b.Loop() {
				if decision, err := authorizer.Authorize(b.Context(), a); err != nil || decision.Verdict != engines.Allow {
					b.Fatal(decision)
				}
			}
		})
	}
}
