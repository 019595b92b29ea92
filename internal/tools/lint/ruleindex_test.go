package lint

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

func parseRoute(t *testing.T, fields string) *routes.Route {
	t.Helper()
	var problems problem.List
	m := routes.Parse("r.yaml", []byte("{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [{name: r, "+fields+"}]}"), &problems)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return m.Routes[0]
}

func TestTheIndexFindsWhatTryingEveryRuleFinds(t *testing.T) {
	const seeds = 2000
	met := 0
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(choices string) string {
			words := strings.Fields(choices)
			return strings.Trim(words[random.IntN(len(words))], "-")
		}
		index, all := ruleIndex{}, []access.Written{}
		for range 12 {
			rule := &rbacv1.PolicyRule{Verbs: []string{pick("get list create *")}, NonResourceURLs: []string{pick("/a /a/* /a** /b/* /c *")}}
			if random.IntN(3) > 0 {
				rule.APIGroups, rule.Resources, rule.NonResourceURLs = []string{pick("- g *")}, []string{pick("a b a/s */s *")}, nil
				rule.ResourceNames = strings.Fields(pick("- - x y"))
			}
			all = append(all, access.Written{PolicyRule: rule})
			index.add(all[len(all)-1])
		}
		object := fmt.Sprintf("nonResourceURL: %q", pick("/a /a/b /b /d /{v}"))
		if random.IntN(3) > 0 {
			object = fmt.Sprintf("apiGroup: %q, resource: %q, subresource: %q, name: %q", pick("- g {v}"), pick("a b {v}"), pick("- s {v}"), pick("- x {v}"))
		}
		route := parseRoute(t, fmt.Sprintf(`match: {path: "/{v}", %s}, require: [{verb: %q, %s}]`,
			strings.Replace(pick("- methods:[GET] methods:[POST]"), ":", ": ", 1), pick("- get {v}"), object))
		q := &route.Requirements[0]
		test := func(g access.Written) bool { return couldMeet(g, route, q) }
		want := slices.ContainsFunc(all, test)
		if index.has(route, q, test) != want {
			t.Fatalf("seed %d: %s: want %t", seed, route.Action(), want)
		}
		if want {
			met++
		}
	}
	if met < seeds/5 || met > seeds*4/5 {
		t.Errorf("%d of %d were met: too one-sided to show much", met, seeds)
	}
}

func TestTheIndexTriesFewRules(t *testing.T) {
	index := ruleIndex{}
	for i := range 1000 {
		index.add(access.Written{PolicyRule: &rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{fmt.Sprint("things", i)}}})
	}
	route, tried := parseRoute(t, "match: {path: /}, require: [{verb: get, resource: things999}]"), 0
	if index.has(route, &route.Requirements[0], func(access.Written) bool { tried++; return false }); tried != 1 {
		t.Errorf("%d rules were tried", tried)
	}
}

func TestAGrantOfANameThatIsNotAdmittedMeetsNothing(t *testing.T) {
	route := parseRoute(t, `match: {path: "/{id}"}, require: [{resource: a, name: "{id}"}], admit: {id: '[0-9]+'}`)
	for name, want := range map[string]bool{"7": true, "seven": false} {
		rule := &rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"a"}, ResourceNames: []string{name}}
		if got := couldMeet(access.Written{PolicyRule: rule}, route, &route.Requirements[0]); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
