package trial_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
)

const podList = `- name: pods
  match: {methods: [GET], path: /pods}
  require: [{verb: list, resource: pods}]
  filter: {items: items, keep: [{verb: get, resource: pods, namespace: "{item.namespace}", name: "{item.name}"}]}`

// withProperties gives some Grants and deny rules a condition on properties. The second policy is how a list must read the first.
func withProperties(d world.Dice, p world.Policy) (conditional, plain world.Policy) {
	conditional, plain = p, p
	conditional.Manifests, plain.Manifests = slices.Clone(p.Manifests), slices.Clone(p.Manifests)
	for i, manifest := range p.Manifests {
		isDenial := strings.Contains(manifest, "kind: DenyRule")
		if !isDenial && !strings.Contains(manifest, "kind: Grant") || strings.Contains(manifest, "condition") || d.IntN(2) == 0 {
			continue
		}
		conditional.Manifests[i] = strings.TrimSuffix(manifest, "}") + `, condition: "` + d.One("properties.n>1 !has(properties.n)") + `"}`
		if isDenial {
			plain.Manifests[i] = ""
		}
	}
	return conditional, plain
}

func TestAnItemIsListedExactlyWhenKeepPasses(t *testing.T) {
	type item struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	}
	var all []item
	for _, namespace := range []string{"n1", "n2", "n3", "m", "z"} {
		all = append(all, item{namespace, "x"}, item{namespace, "xz"}, item{namespace, "z"})
	}
	document := fmt.Sprintf(`{"items": %s}`, testkit.Must(json.Marshal(all)))
	router, now, seen := routes.Parse("routes.yaml", []byte(world.RouteMap([]string{podList})), new(problem.List)), time.Now(), map[string]int{}

	for seed := range uint64(150) {
		d := world.NewDice(seed)
		policy, plain := withProperties(d, d.WithGrants(d.Policy(), true))
		served, reference := tables.OfWorld(t, policy), tables.OfWorld(t, plain)
		for _, user := range world.Users() {
			verdict := func(table *access.Table, verb string, on item) engines.Verdict {
				a := attributes.Attributes{User: user, Time: now, ResourceRequest: true, Verb: verb, Resource: "pods", Namespace: on.Namespace, Name: on.Name}
				return testkit.Must(table.Authorizer.Authorize(t.Context(), &a)).Verdict
			}
			decider := testkit.Must(decide.New(decide.Snapshot{Authorizer: served.Authorizer, Router: router, Authenticator: fixed(user)}))
			q := &decide.Question{Request: attributes.Request{Method: "GET", Host: "a", Target: "/pods"}, Time: now}
			text, answer := decider.Sift(t.Context(), q, document)

			want := all
			whole := verdict(served, "list", item{})
			filtered := whole == engines.NoOpinion && user.Name != attributes.Anonymous
			if whole != engines.Allow {
				want = slices.DeleteFunc(slices.Clone(all), func(i item) bool { return !filtered || verdict(reference, "get", i) != engines.Allow })
			}
			var got struct{ Items []item }
			_ = json.Unmarshal([]byte(text), &got) // A refusal has no text.
			if !slices.Equal(got.Items, want) || answer.Filtered != filtered || decider.Decide(t.Context(), q).Passes() != (whole == engines.Allow) {
				t.Fatalf("seed %d: %v sees %s, filtered: %t; want %v under\n%s", seed, user, text, answer.Filtered, want, policy)
			}
			seen[fmt.Sprint(whole, len(want) > 0)]++
			if filtered && slices.ContainsFunc(want, func(i item) bool { return verdict(served, "get", i) != engines.Allow }) {
				seen["only once its properties are known"]++
			}
		}
	}
	if len(seen) != 5 {
		t.Errorf("the policies lack a kind of case: %v", seen)
	}
}

func fixed(user attributes.User) decide.AuthenticatorFunc {
	return func(context.Context, *attributes.Request) (attributes.User, error) { return user, nil }
}
