package builtin_test

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

func TestServiceAccountNamesAgreeWithKubernetes(t *testing.T) {
	names := []string{"ci:bot", "system:serviceaccounts:ci:bot"}
	for _, rest := range []string{"ci:bot", "ci:bot.v2", "c.i:bot", "CI:bot", "ci:Bot", "ci", "ci:", ":bot", "ci:bot:x", strings.Repeat("n", 64) + ":bot"} {
		names = append(names, "system:serviceaccount:"+rest)
	}
	for _, user := range names {
		wantNamespace, wantName, err := serviceaccount.SplitUsername(user)
		namespace, name, ok := builtin.SplitServiceAccount(user)
		if ok != (err == nil) || ok && (namespace != wantNamespace || name != wantName) {
			t.Errorf("%s: got %q, %q, %t; Kubernetes says %v", user, namespace, name, ok, err)
		}
		if got := builtin.ServiceAccount(namespace, name); ok && (got.Name != user || !slices.Equal(got.Groups, serviceaccount.MakeGroupNames(namespace))) {
			t.Errorf("%s: got %+v", user, got)
		}
	}
}

// The expected values follow kube-apiserver's AuthenticatedGroupAdder and its impersonation filter.
func TestTheGroupsThatComeWithAUser(t *testing.T) {
	const in, out, bot = "system:authenticated", "system:unauthenticated", "system:serviceaccount:ci:bot"
	for _, c := range []struct{ name, groups, authenticated, impersonated string }{
		{"ann", "dev", "dev " + in, "dev " + in},
		{"ann", in + " dev", in + " dev", in + " dev"},
		{"ann", out, out, out},
		{"system:anonymous", "", "", out},
		{"system:anonymous", out, out, out},
		{bot, "", in, "system:serviceaccounts system:serviceaccounts:ci " + in},
		{bot, "dev", "dev " + in, "dev " + in},
	} {
		// A user's groups are shared between requests, and so is the room behind them.
		shared := append(strings.Fields(c.groups), "untouched")
		user := attributes.User{Name: c.name, Groups: shared[:len(shared)-1]}
		authenticated, impersonated := strings.Join(builtin.Authenticated(user).Groups, " "), strings.Join(builtin.Impersonated(user).Groups, " ")
		if authenticated != c.authenticated || impersonated != c.impersonated || shared[len(shared)-1] != "untouched" {
			t.Errorf("%v: authenticated %q, impersonated %q, shared %q", user, authenticated, impersonated, shared)
		}
	}
	if got := builtin.Anonymous(); got.Name != "system:anonymous" || !slices.Equal(got.Groups, []string{out}) {
		t.Errorf("the anonymous user is %v", got)
	}
}
