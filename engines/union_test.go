package engines_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
)

func ExampleUnion() {
	chain := engines.Union{engines.PrivilegedGroups{"system:masters"}, engines.AlwaysDeny{}}
	for _, group := range []string{"system:masters", "developers"} {
		decision, err := chain.Authorize(context.Background(), &attributes.Attributes{User: attributes.User{Groups: []string{group}}})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s %q\n", group, decision.Verdict, decision.Reason)
	}
	// Output:
	// system:masters: Allow ""
	// developers: NoOpinion "Everything is forbidden."
}

type canned struct {
	engines.Decision
	err error
}

func (c canned) Authorize(context.Context, *attributes.Attributes) (engines.Decision, error) {
	return c.Decision, c.err
}

func (c canned) RulesFor(context.Context, attributes.User, string) (engines.Rules, error) {
	return engines.Rules{Incomplete: true}, c.err
}

func TestUnion(t *testing.T) {
	down := errors.New("down")
	failing := canned{engines.Decision{Verdict: engines.NoOpinion, Reason: "unsure"}, down}
	for want, chain := range map[string]engines.Union{
		`NoOpinion "" <nil>`: {},
		`Allow "" <nil>`:     {engines.AlwaysDeny{}, failing, engines.AlwaysAllow{}},
		`Allow "" down`:      {canned{engines.Decision{Verdict: engines.Allow}, down}},
		`Deny "" <nil>`:      {canned{}, engines.AlwaysAllow{}},
		`NoOpinion "unsure\nEverything is forbidden." down`: {failing, engines.PrivilegedGroups{}, engines.AlwaysDeny{}},
	} {
		decision, err := chain.Authorize(t.Context(), &attributes.Attributes{})
		if got := fmt.Sprintf("%s %q %v", decision.Verdict, decision.Reason, err); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	decision, err := engines.Union{failing, engines.AlwaysAllow{}}.Authorize(t.Context(), &attributes.Attributes{})
	if err != nil {
		t.Fatal(err)
	}
	if decision.Detail != "an earlier engine failed: down" {
		t.Errorf("got the detail %q", decision.Detail)
	}

	rules, err := engines.Union{failing, engines.AlwaysAllow{}, engines.AlwaysDeny{}}.RulesFor(t.Context(), attributes.User{}, "")
	if !rules.Incomplete || len(rules.Resource) != 1 || len(rules.NonResource) != 1 || !errors.Is(err, down) {
		t.Errorf("got %+v, %v", rules, err)
	}
}

func TestAnEmptyNameIsNoPrivilegedGroup(t *testing.T) {
	none := strings.Split("", ",")
	decision, err := engines.PrivilegedGroups(none).Authorize(t.Context(), &attributes.Attributes{User: attributes.User{Name: "u", Groups: none}})
	if decision.Verdict != engines.NoOpinion || err != nil {
		t.Errorf("got %+v, %v", decision, err)
	}
}
