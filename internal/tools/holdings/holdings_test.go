package holdings_test

import (
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/holdings"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
)

func holds(all *holdings.Holdings, a *attributes.Attributes) bool {
	for _, scope := range all.Scopes {
		for _, held := range scope.Holdings {
			asked := *a
			if held.WithSubresources {
				asked.Subresource = ""
			}
			named := held.Names == nil || a.Name != "" && policyrule.PatternsMatch(held.Names, a.Name)
			if tables.InNamespace(scope.Namespace, a) && named && (slices.ContainsFunc(held.Resource, func(r authorizationv1.ResourceRule) bool {
				return policyrule.Allows(&rbacv1.PolicyRule{Verbs: r.Verbs, APIGroups: r.APIGroups, Resources: r.Resources, ResourceNames: r.ResourceNames}, &asked)
			}) || slices.ContainsFunc(held.NonResource, func(r authorizationv1.NonResourceRule) bool {
				return policyrule.Allows(&rbacv1.PolicyRule{Verbs: r.Verbs, NonResourceURLs: r.NonResourceURLs}, a)
			})) {
				return true
			}
		}
	}
	return false
}

func TestHoldingsAgreeWithThePipeline(t *testing.T) {
	t.Parallel()
	users, questions, allowedCount, asked := world.Users(), world.Questions(), 0, 0
	for seed := range uint64(40) {
		d := world.NewDice(seed)
		text := d.WithGrants(d.Policy(), false)
		if seed%4 > 1 {
			text = d.WithTeam(text)
		}
		policy := tables.OfWorld(t, text)
		decider := trial.New(policy)
		for _, user := range users {
			all := holdings.Of(policy, user)
			for range 40 {
				a := questions[d.IntN(len(questions))]
				a.User = user
				allowed := decider.Checks(t.Context(), user, []attributes.Attributes{a}, 1).Allowed()
				if asked++; allowed {
					allowedCount++
				}
				// With a deny rule the list may show more, and then names the rule.
				exact := len(all.Denied) == 0 && (a.Namespace != "" || !strings.Contains(text.String(), `"*", "`) && !strings.Contains(text.String(), `", "*"`))
				if listed := holds(&all, &a); allowed && !listed || listed && !allowed && exact {
					t.Fatalf("seed %d: %s as %v is allowed: %t, but the holdings are %+v\n%s", seed, access.Describe(&a), user, allowed, all, text)
				}
			}
		}
	}
	if allowedCount < asked/20 {
		t.Errorf("only %d of %d were allowed", allowedCount, asked)
	}
}
