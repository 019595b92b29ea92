package grant_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func many(count int, g grant.Grant) *grant.Authorizer {
	return testkit.Must(grant.New(slices.Repeat(toAnn(g).Grants(), count), nil))
}

func TestAValueIsExaminedOnceHoweverManyGrantsItMeets(t *testing.T) {
	encoded := strings.Repeat("a", 1000) + "%2525252525252525252541"
	for _, a := range []attributes.Attributes{{Name: encoded}, {Namespace: encoded, Name: "a"}} {
		cost := func(grants int) float64 {
			z := many(grants, grant.Grant{Names: all})
			return testing.AllocsPerRun(3, func() { ask(t, z, a) })
		}
		if one, hundred := cost(1), cost(100); hundred > 2*one {
			t.Errorf("%v allocations with one Grant, and %v with 100", one, hundred)
		}
	}
}

func TestWorkStopsWhenTheCallerLeaves(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	evaluated := 0
	z := many(100, grant.Grant{Condition: condition(func(*attributes.Attributes) (bool, error) {
		evaluated++
		leave()
		return false, nil
	})})
	got, err := engines.Union{z, engines.AlwaysAllow{}}.Authorize(ctx, &attributes.Attributes{User: attributes.User{Name: "ann"}, Verb: "get", Path: "/"})
	if got.Verdict != engines.Deny || !errors.Is(err, context.Canceled) || evaluated != 1 {
		t.Errorf("got %v, %v, after %d conditions", got.Verdict, err, evaluated)
	}
}
