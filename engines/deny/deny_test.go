package deny_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
)

type condition struct {
	matches bool
	err     error
}

func (c condition) Matches(context.Context, *attributes.Attributes) (bool, error) {
	return c.matches, c.err
}

func when(c deny.Condition, r *deny.Rule) *deny.Rule {
	r.Condition = c
	return r
}

func TestTheFirstRuleForTheCallerDenies(t *testing.T) {
	forGroup, forUsers := rule(t, anyResource), rule(t, anyResource)
	forGroup.Name, forGroup.ExceptSubjects = "group", []rbacv1.Subject{{Kind: "Group", Name: "oncall"}, {Kind: "User", Name: "lead"}}
	forUsers.Name, forUsers.Subjects = "users", []rbacv1.Subject{{Kind: "User", Name: "ann"}, {Kind: "ServiceAccount", Namespace: "ci", Name: "bot"}}
	z := deny.New([]*deny.Rule{forGroup, forUsers})
	for caller, want := range map[string]string{
		"ann dev":                       "DenyRule group",
		"ann":                           "DenyRule users",
		"ann dev oncall":                "DenyRule users", // An exception holds for its own rule alone.
		"bob oncall dev dev":            "",
		"lead dev":                      "",
		"oncall dev lead":               "DenyRule group", // A user is not the group of that name.
		"dev ann":                       "",
		"system:serviceaccount:ci:bot":  "DenyRule users",
		"system:serviceaccount:dev:bot": "",
	} {
		a, words := question("get pods"), strings.Fields(caller)
		a.User = attributes.User{Name: words[0], Groups: words[1:]}
		got, err := z.Authorize(t.Context(), a)
		if got.Source.Object != want || (got.Verdict == engines.Deny) != (want != "") || got.Verdict == engines.Allow || err != nil {
			t.Errorf("%s: got %+v, %v, want %q", caller, got, err, want)
		}
	}
}

func TestAConditionNarrowsARuleUnlessItFails(t *testing.T) {
	fails := condition{err: errors.New("no such key")}
	denial := func(reason, detail string, line int) engines.Decision {
		return engines.Decision{Verdict: engines.Deny, Engine: "DenyRule", Reason: reason, Detail: detail, Source: engines.Source{Object: "DenyRule d", File: "deny.yaml", Line: line}}
	}
	for _, c := range []struct {
		condition condition
		question  string
		want      engines.Decision
	}{
		{condition{matches: true}, "get pods", denial("frozen", "", 1)},
		{condition{}, "get pods", denial("denied by a deny rule", "", 9)},
		{fails, "get pods", denial("frozen", "the condition failed: no such key", 1)},
		{fails, "get nodes", engines.Decision{Verdict: engines.NoOpinion}},
	} {
		first, second := when(c.condition, rule(t, `resources: [pods]`)), rule(t, `resources: [pods]`)
		first.Message, first.File, first.Line, second.File, second.Line = "frozen", "deny.yaml", 1, "deny.yaml", 9
		if got, err := deny.New([]*deny.Rule{first, second}).Authorize(t.Context(), question(c.question)); got != c.want || err != nil {
			t.Errorf("%+v, %s: got %+v, %v, want %+v", c.condition, c.question, got, err, c.want)
		}
	}
}

func TestAListOfRulesIsIncompleteWhereARuleApplies(t *testing.T) {
	z := deny.New([]*deny.Rule{when(condition{}, rule(t, anyResource, "prod"))})
	for _, c := range []struct {
		group, namespace string
		want             bool
	}{{"dev", "prod", true}, {"dev", "", true}, {"dev", "test", false}, {"ops", "prod", false}} {
		got, err := z.RulesFor(t.Context(), attributes.User{Groups: []string{c.group}}, c.namespace)
		if got.Incomplete != c.want || (err != nil) != c.want || c.want && !strings.HasSuffix(err.Error(), ": d (if its condition holds)") {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestAListOfRulesLosesWhatIsCertainlyDenied(t *testing.T) {
	type (
		resources = []authorizationv1.ResourceRule
		paths     = []authorizationv1.NonResourceRule
	)
	grant := func(verbs, kinds string, names ...string) authorizationv1.ResourceRule {
		return authorizationv1.ResourceRule{Verbs: strings.Fields(verbs), APIGroups: []string{""}, Resources: strings.Fields(kinds), ResourceNames: names}
	}
	pods, secrets := grant("get delete", "pods pods/log"), grant("get", "secrets", "db", "tls")
	logs := paths{{Verbs: []string{"get", "post"}, NonResourceURLs: []string{"/logs/*"}}}
	for name, c := range map[string]struct {
		rule      *deny.Rule
		resources resources
		paths     paths
	}{
		"all resources":     {rule(t, anyResource, "prod"), nil, logs},
		"another namespace": {rule(t, anyResource, "test"), resources{pods, secrets}, logs},
		"a condition":       {when(condition{matches: true}, rule(t, anyResource)), resources{pods, secrets}, logs},
		"a verb":            {rule(t, `resources: [pods], verbs: [delete]`), resources{grant("get", "pods"), grant("get", "pods/log"), secrets}, logs},
		"subresources":      {rule(t, `resources: [pods/*]`), resources{grant("get delete", "pods"), secrets}, logs},
		"a name":            {rule(t, `resources: [pods, secrets], resourceNames: [db]`), resources{pods, grant("get", "secrets", "tls")}, logs},
		"some paths":        {rule(t, `nonResourceURLs: [/logs/, /logs/audit/*]`), resources{pods, secrets}, logs},
		"a verb on paths": {
			rule(t, `nonResourceURLs: [/*], verbs: [post]`), resources{pods, secrets}, paths{{Verbs: []string{"get"}, NonResourceURLs: []string{"/logs/*"}}},
		},
	} {
		granted := engines.Rules{Resource: resources{*pods.DeepCopy(), *secrets.DeepCopy()}, NonResource: paths{*logs[0].DeepCopy()}, Incomplete: true}
		got := deny.New([]*deny.Rule{c.rule}).FilterRules(attributes.User{Groups: []string{"dev"}}, "prod", granted)
		if diff := cmp.Diff(engines.Rules{Resource: c.resources, NonResource: c.paths, Incomplete: true}, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
		if diff := cmp.Diff(engines.Rules{Resource: resources{pods, secrets}, NonResource: logs, Incomplete: true}, granted); diff != "" {
			t.Errorf("%s: changed the other engine's rules:\n%s", name, diff)
		}
	}
}
