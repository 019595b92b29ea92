package deny_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
)

var secretAndKey = []attributes.Attributes{
	{Verb: "get", ResourceRequest: true, Resource: "secrets", Namespace: "team-a"},
	{Verb: "get", Path: "/keys/a"},
}

func contractorsRule() *deny.Rule {
	return &deny.Rule{
		Name: "d", Subjects: []rbacv1.Subject{{Kind: "Group", Name: "contractors"}}, ExceptSubjects: []rbacv1.Subject{{Kind: "User", Name: "oncall"}},
		Rules: []rbacv1.PolicyRule{
			{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"secrets"}},
			{Verbs: []string{"get"}, NonResourceURLs: []string{"/keys/*"}},
		},
	}
}

func TestARuleWithAFaultDeniesEverything(t *testing.T) {
	subject := func(kind, name string) func(*deny.Rule) {
		return func(r *deny.Rule) { r.Subjects = []rbacv1.Subject{{Kind: kind, Name: name}} }
	}
	for _, c := range []struct {
		fault string
		slip  func(*deny.Rule)
	}{
		{`group "contractors" is nobody`, subject("group", "contractors")},
		{`ServiceAccount "bot" is nobody`, subject("ServiceAccount", "bot")},
		{`User "" is nobody`, subject("User", "")},
		{`User "*" is nobody`, subject("User", "*")},
		{"no Subjects", func(r *deny.Rule) { r.Subjects = nil }},
		{"no Rules", func(r *deny.Rule) { r.Rules = nil }},
		{"no Verbs", func(r *deny.Rule) { r.Rules[0].Verbs = nil }},
		{"no APIGroups", func(r *deny.Rule) { r.Rules[0].APIGroups = nil }},
		{"neither Resources", func(r *deny.Rule) { r.Rules[0].Resources = nil }},
		{"only at its end", func(r *deny.Rule) { r.Namespaces = []string{"*-a"} }},
		{"not after NotBefore", func(r *deny.Rule) { r.NotBefore, r.Expires = time.Unix(2, 0), time.Unix(1, 0) }},
		{"source range", func(r *deny.Rule) { r.SourceRanges = []netip.Prefix{{}} }},
		{"must start with", func(r *deny.Rule) { r.Rules[1].NonResourceURLs = []string{"keys/*"} }},
		{"only at its end", func(r *deny.Rule) { r.Rules[1].NonResourceURLs = []string{"/*/a"} }},
	} {
		rule := contractorsRule()
		c.slip(rule)
		z := deny.New([]*deny.Rule{contractorsRule(), rule})
		if err := z.Err(); err == nil || !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%q: Err is %v", c.fault, err)
		}
		for _, user := range []attributes.User{{Name: "u", Groups: []string{"contractors"}}, {Name: "oncall"}, {Name: "stranger"}} {
			for _, a := range append(secretAndKey, attributes.Attributes{Verb: "post", Path: "/unrelated"}) {
				a.User = user
				if got, err := z.Authorize(t.Context(), &a); got.Verdict != engines.Deny || err != nil || !strings.Contains(got.Detail, c.fault) {
					t.Errorf("%q: %+v: got %+v, %v", c.fault, a, got, err)
				}
			}
			granted := engines.Rules{NonResource: []authorizationv1.NonResourceRule{{Verbs: []string{"post"}, NonResourceURLs: []string{"/unrelated"}}}}
			if left := z.FilterRules(user, "", granted); len(left.NonResource) > 0 {
				t.Errorf("%q: %s still has %+v", c.fault, user.Name, left)
			}
			if listed, err := z.RulesFor(t.Context(), user, ""); !listed.Incomplete || err == nil {
				t.Errorf("%q: the rules of %s are %+v, %v", c.fault, user.Name, listed, err)
			}
		}
	}
}

func TestASlipThatLetsNothingThroughLeavesTheRuleAsItIs(t *testing.T) {
	for _, c := range []struct {
		fault string
		slip  func(*deny.Rule)
	}{
		{"", func(*deny.Rule) {}},
		{"", func(r *deny.Rule) { r.Rules[1].NonResourceURLs = []string{"keys", "*"} }},
		{`user "u" is nobody`, func(r *deny.Rule) {
			r.ExceptSubjects = append(r.ExceptSubjects, rbacv1.Subject{Kind: "user", Name: "u"})
		}},
	} {
		rule := contractorsRule()
		c.slip(rule)
		z := deny.New([]*deny.Rule{rule})
		if err := z.Err(); (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%q: Err is %v", c.fault, err)
		}
		for _, a := range secretAndKey {
			for name, want := range map[string]engines.Verdict{"u": engines.Deny, "oncall": engines.NoOpinion} {
				a.User = attributes.User{Name: name, Groups: []string{"contractors"}}
				if got, err := z.Authorize(t.Context(), &a); got.Verdict != want || err != nil {
					t.Errorf("%q: %+v: got %+v, %v", c.fault, a, got, err)
				}
			}
		}
	}
}
