package deny_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
)

func TestARuleWithAFaultFailsClosed(t *testing.T) {
	subject := func(kind, name string) func(*deny.Rule) {
		return func(r *deny.Rule) { r.Subjects = []rbacv1.Subject{{Kind: kind, Name: name}} }
	}
	secret := attributes.Attributes{Verb: "get", ResourceRequest: true, Resource: "secrets", Namespace: "team-a"}
	for _, c := range []struct {
		fault string
		slip  func(*deny.Rule)
	}{
		{"", func(*deny.Rule) {}},
		{`group "contractors" is nobody`, subject("group", "contractors")},
		{`ServiceAccount "bot" is nobody`, subject("ServiceAccount", "bot")},
		{`User "" is nobody`, subject("User", "")},
		{`User "*" is nobody`, subject("User", "*")},
		{`user "u" is nobody`, func(r *deny.Rule) {
			r.ExceptSubjects = append(r.ExceptSubjects, rbacv1.Subject{Kind: "user", Name: "u"})
		}},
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
		rule := &deny.Rule{
			Name: "d", Subjects: []rbacv1.Subject{{Kind: "Group", Name: "contractors"}}, ExceptSubjects: []rbacv1.Subject{{Kind: "User", Name: "oncall"}},
			Rules: []rbacv1.PolicyRule{
				{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"secrets"}},
				{Verbs: []string{"get"}, NonResourceURLs: []string{"/keys/*"}},
			},
		}
		c.slip(rule)
		z := deny.New([]*deny.Rule{rule})
		if err := z.Err(); (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%q: Err is %v", c.fault, err)
		}
		for _, a := range []attributes.Attributes{secret, {Verb: "get", Path: "/keys/a"}} {
			for name, want := range map[string]engines.Verdict{"u": engines.Deny, "oncall": engines.NoOpinion} {
				a.User = attributes.User{Name: name, Groups: []string{"contractors"}}
				got, err := z.Authorize(t.Context(), &a)
				if got.Verdict != want || err != nil || want == engines.Deny && !strings.Contains(got.Detail, c.fault) {
					t.Errorf("%q: %+v: got %+v, %v", c.fault, a, got, err)
				}
			}
		}
	}
}
