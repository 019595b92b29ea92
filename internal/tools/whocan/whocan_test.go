package whocan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/whocan"
)

func TestWhoeverThePipelineAllowsIsListedAndNobodyElse(t *testing.T) {
	t.Parallel()
	users, partial := append(world.Users(), world.Nodes()...), 0
	pools := [][]attributes.Attributes{world.Questions(), world.Questions(), world.NodeQuestions()}
	for seed := range uint64(60) {
		d := world.NewDice(seed)
		policy := d.WithNodes(d.WithGrants(d.Policy(), seed%2 == 0))
		if seed%4 > 1 {
			policy = d.WithTeam(policy)
		}
		table := tables.OfWorld(t, policy)
		decider := trial.New(table)
		for range 60 {
			pool := pools[d.IntN(3)]
			a := pool[d.IntN(len(pool))]
			if a.FieldSelector = nil; d.IntN(2) == 0 {
				a.Name = ""
			}
			audience, names := whocan.List(table, a), []string{a.Name}
			if partial += len(audience.Partial); a.Name == "" && a.ResourceRequest {
				names = []string{"", "x", "xz", "z", "a"}
			}
			for _, user := range users {
				allows := func(name string) bool {
					one := a
					one.Name = name
					return decider.Checks(t.Context(), user, []attributes.Attributes{one}, 1).Allowed()
				}
				includes := func(h access.Holder) bool { return h.Includes(&user) }
				denied := slices.ContainsFunc(audience.Denied, func(d access.Denial) bool { return tables.Denies(d, &user) })
				plain := slices.ContainsFunc(audience.Allowed, func(h access.Holder) bool { return includes(h) && h.Condition == "" })
				whole, some := slices.ContainsFunc(audience.Allowed, includes), slices.ContainsFunc(audience.Partial, includes)
				if allows(a.Name) && !whole || slices.ContainsFunc(names, allows) && !whole && !some || plain && !denied && !allows(a.Name) {
					t.Fatalf("seed %d: %s as %v is allowed: %t, but who-can gives %+v\n%s", seed, access.Describe(&a), user, allows(a.Name), audience, policy)
				}
			}
			for _, h := range audience.Allowed {
				if h.Condition == "" && !decider.Checks(t.Context(), h.Member(), []attributes.Attributes{a}, 1).Allowed() {
					t.Fatalf("seed %d: %s is refused %s\n%s", seed, h.Name, access.Describe(&a), policy)
				}
			}
		}
	}
	if partial < 100 {
		t.Errorf("only %d were allowed in part", partial)
	}
}

func TestAHolderComesWithAllThatNarrowsIt(t *testing.T) {
	deny := func(more, names string) string {
		return "---\n{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: d}, spec: {subjects: [{kind: Group, name: 'system:authenticated'}], " + more +
			" rules: [{verbs: [get], apiGroups: [''], resources: [secrets], resourceNames: [" + names + "]}]}}\n"
	}
	grant := func(more string) string {
		return "---\n{apiVersion: kube-extauthz.github.io/v1, kind: Grant, metadata: {name: g}, spec: {subjects: [{kind: User, name: ann}], namespaces: [prod], " +
			"roleRef: {kind: ClusterRole, name: edit}, " + more + "}}\n"
	}
	inProd, everywhere := testkit.Bind("ann", "edit", "prod"), testkit.Bind("ann", "cluster-admin", "")
	for _, c := range []struct{ policy, question, want string }{
		{inProd + deny("", "db-root"), "get secrets prod", "partial: for names other than db-root"},
		{inProd + deny("", "db-root"), "get secrets/web prod", "allowed: "},
		{inProd + deny("", "db-root"), "get secrets/db-root prod", ""},
		{inProd + deny("", ""), "get secrets prod", ""},
		{inProd + deny("sourceRanges: [10.0.0.0/8],", ""), "get secrets prod", "allowed: unless DenyRule d denies it"},
		{inProd + deny("expires: '2020-01-01T00:00:00Z',", ""), "get secrets prod", "allowed: "},
		{everywhere + deny("namespaces: [payroll],", ""), "get secrets -", "partial: in namespaces other than payroll"},
		{everywhere + deny("namespaces: [payroll],", "db-root"), "get secrets -", "partial: for names other than db-root"},
		{everywhere + deny("", ""), "* * -", "partial: for what DenyRule d does not deny"},
		{grant("names: [db-*]") + deny("", "db-root"), "get secrets prod", "partial: for the names db-*, for names other than db-root"},
		{grant("names: [web, db-root]") + deny("", "db-root"), "get secrets prod", "partial: for the names web"},
		{grant("names: [web], expires: '2020-01-01T00:00:00Z'"), "get secrets prod", "inactive: for the names web, until 2020-01-01T00:00:00Z (not in force: it expired at 2020-01-01T00:00:00Z)"},
	} {
		words := strings.Fields(c.question)
		table := tables.Of(t, c.policy).On(access.Occasion{At: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)})
		audience, got := whocan.List(table, testkit.Must(access.ParseQuestion(words[0], words[1], "", strings.Trim(words[2], "-")))), ""
		for list, holders := range map[string][]access.Holder{"allowed": audience.Allowed, "partial": audience.Partial, "inactive": audience.Inactive} {
			for _, h := range holders {
				if h.User == "ann" {
					got += list + ": " + h.Condition
				}
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q, under\n%s", c.question, got, c.want, c.policy)
		}
	}
}

func BenchmarkAmong100000Bindings(b *testing.B) {
	var manifests strings.Builder
	for i := range 100_000 {
		manifests.WriteString(testkit.Bind(fmt.Sprintf("user-%06d", i), "edit", []string{"", "a", "b", "c", "d"}[i%5]))
	}
	loaded := tables.Of(b, manifests.String()).Built
	for b.Loop() {
		whocan.List(access.New(loaded), attributes.Attributes{ResourceRequest: true, Verb: "get", Resource: "secrets", Namespace: "a"})
	}
}
