package deny_test

import (
	"context"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
)

type conditionFunc func(*attributes.Attributes) bool

func (f conditionFunc) Matches(_ context.Context, a *attributes.Attributes) (bool, error) {
	return f(a), nil
}

func TestARuleOnImpersonationHoldsInEveryForm(t *testing.T) {
	const auth = "authentication.k8s.io"
	// denying takes "VERB RESOURCE [NAME]".
	denying := func(group, text string) *deny.Rule {
		words := strings.Fields(text)
		return &deny.Rule{
			Subjects: []rbacv1.Subject{{Kind: "User", Name: "ann"}},
			Rules:    []rbacv1.PolicyRule{{Verbs: words[:1], APIGroups: []string{group}, Resources: words[1:2], ResourceNames: words[2:]}},
		}
	}
	inProd := denying("*", "* *")
	inProd.Namespaces = []string{"prod"}
	oldRoot := conditionFunc(func(a *attributes.Attributes) bool { return a.Verb == "impersonate" && a.Name == "root" })
	for _, c := range []struct {
		rule         *deny.Rule
		denied, left string
	}{
		{denying("", "impersonate users"), ":user-info users bob, :arbitrary-node nodes n1, :associated-node nodes *", ":user-info groups a, -on:user-info:get users bob"},
		{denying(auth, "impersonate users"), ":user-info users bob", ":serviceaccount serviceaccounts dev/web"},
		{denying("", "* serviceaccounts"), ":serviceaccount serviceaccounts dev/web", ":user-info users bob"},
		{denying("", "impersonate users root"), ":user-info users root", ":user-info users bob, :arbitrary-node nodes root, :associated-node nodes *"},
		{denying("", "impersonate users system:node:n1"), ":arbitrary-node nodes n1, :associated-node nodes *", ":arbitrary-node nodes n2"},
		{denying("", "impersonate groups system:nodes"), ":arbitrary-node nodes n1, :associated-node nodes *", ":user-info groups a"},
		{denying("", "impersonate groups admins"), ":user-info groups admins, :user-info groups *", ":user-info groups a, :associated-node nodes *"},
		{denying(auth, "impersonate:user-info groups admins"), ":user-info groups admins, :user-info groups *", ":user-info groups a"},
		{denying(auth, "impersonate userextras/scope all"), ":user-info userextras/scope all, :user-info userextras/* *", ":user-info userextras/team all"},
		{denying(auth, "impersonate uids"), ":user-info uids 7", ":user-info users 7"},
		{denying("", "get users"), "", ":user-info users bob"},
		{inProd, ":serviceaccount serviceaccounts prod/web", ":serviceaccount serviceaccounts dev/web, :user-info users bob, :user-info uids 7, :arbitrary-node nodes n1"},
		{when(oldRoot, denying("", "impersonate *")), ":user-info users root, :user-info groups *", ":user-info users bob"},
		{denying(auth, "impersonate-on:user-info:delete pods"), "-on:user-info:delete pods a, -on:user-info: pods a, -on:user-info:proxy pods a", "-on:user-info:get pods a, -on:serviceaccount: pods a"},
	} {
		z := deny.New([]*deny.Rule{c.rule})
		for want, questions := range map[engines.Verdict]string{engines.Deny: c.denied, engines.NoOpinion: c.left} {
			for _, text := range strings.FieldsFunc(questions, func(r rune) bool { return r == ',' }) {
				words := strings.Fields(text)
				a := attributes.Attributes{User: attributes.User{Name: "ann"}, Verb: "impersonate" + words[0], ResourceRequest: true, APIGroup: auth, Name: words[2]}
				a.Resource, a.Subresource, _ = strings.Cut(words[1], "/")
				if namespace, name, ok := strings.Cut(a.Name, "/"); ok {
					a.Namespace, a.Name = namespace, name
				}
				if got, err := z.Authorize(t.Context(), &a); got.Verdict != want || err != nil {
					t.Errorf("%v, asked impersonate%s: got %v, %v", c.rule.Rules, strings.TrimSpace(text), got.Verdict, err)
				}
			}
		}
	}
}
