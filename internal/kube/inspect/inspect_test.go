package inspect_test

import (
	"slices"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// foreign stands for an engine from another module, which cannot describe itself.
type foreign struct{ engines.Authorizer }

type described struct{ engines.Authorizer }

func (described) Inspect(f *inspect.Facts) { f.Grants = slices.Values([]inspect.Grant{}) }

func TestOnlyWhatIsKnownOfAnEngineIsClaimed(t *testing.T) {
	for _, c := range []struct {
		engine      engines.Authorizer
		name        string
		listsGrants bool
	}{
		{engines.AlwaysAllow{}, "AlwaysAllow", true},
		{engines.AlwaysDeny{}, "AlwaysDeny", true},
		{engines.PrivilegedGroups{"system:masters"}, "PrivilegedGroup", false},
		{described{}, "inspect_test.described", true},
		{foreign{engines.AlwaysAllow{}}, "inspect_test.foreign", false},
	} {
		name, facts := inspect.Name(c.engine), inspect.Of(c.engine)
		if name != c.name || (facts.Grants != nil) != c.listsGrants {
			t.Errorf("%s: got %q, %+v", c.name, name, facts)
		}
	}
}

func TestGrantsAgreeWithDecisions(t *testing.T) {
	for _, engine := range []engines.Authorizer{engines.AlwaysAllow{}, engines.AlwaysDeny{}} {
		for _, group := range []string{"system:authenticated", "system:unauthenticated"} {
			for _, a := range []attributes.Attributes{{Path: "/a"}, {ResourceRequest: true, APIGroup: "apps", Resource: "deployments", Subresource: "scale"}} {
				a.Verb, a.User.Groups = "patch", []string{group}
				granted := slices.ContainsFunc(slices.Collect(inspect.Of(engine).Grants), func(g inspect.Grant) bool {
					return g.User == "" && g.Group == group && g.Namespace == "*" && policyrule.Allows(&g.Rule, &a)
				})
				if got, err := engine.Authorize(t.Context(), &a); granted != (got.Verdict == engines.Allow) || err != nil {
					t.Errorf("%T, %+v: granted = %t, but decided %+v, %v", engine, a, granted, got, err)
				}
			}
		}
	}
}
