package hint_test

import (
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/hint"
)

func TestASpellingThatThePolicyCannotMeanDrawsAHint(t *testing.T) {
	role := testkit.ClusterRole("r", `{apiGroups: [shop.io], resources: [orders, orders/refund, Big_Things], verbs: [ship]}, {nonResourceURLs: [/a], verbs: [purge]}`)
	policy := tables.Of(t, role)
	for want, questions := range map[string][]string{
		"": {
			"get pods", "get pods/web log dev", "create pods exec", "ship orders.shop.io/7 refund", "get Big_Things.shop.io", "get secrets/exec",
			"* *", "get *.apps", "get pods.*", "impersonate users/a", "purge /a", "get /healthz", "get /a/*", "get /100%",
		},
		"use --subresource=exec":           {"create pods/exec", "create pods/web/exec"},
		"use --subresource=refund":         {"ship orders.shop.io/refund"},
		"use --subresource=scale":          {"update deployments.apps/scale"},
		`(did you mean "log"?)`:            {"get pods logs"},
		`(did you mean "get"?)`:            {"GET pods", "GET /healthz"},
		`names the verb`:                   {"read pods", "post pods", "create /a", "get,list pods"},
		`(did you mean "pods"?)`:           {"get pod", "get po", "get Pod", "get Pods", "get pods.v1", "get v1/pods", "get podz"},
		`did you mean "deployments.apps"`:  {"get deploy", "get deployments.v1.apps", "get apps/deployments", "get apps/v1/deployments", "get deployments.app"},
		`did you mean "orders.shop.io"`:    {"get orders", "get ordres.shop.io", "get shop.io/orders"},
		"only a wildcard can match it":     {"get widgets.example.com", "get pods,services", "get healthz"},
		"a name has no patterns":           {"get pods/*", "get pods/web-*"},
		"no RoleBinding can be in":         {"get pods - Dev", "get pods - *", "get pods - a,b"},
		"a path holds no query":            {"get /a?b=c"},
		"no request has this path":         {"get /a/../b"},
		`this path as the resource "pods"`: {"get /api/v1/pods"},
	} {
		for _, question := range questions {
			words := append(strings.Fields(question), "", "")
			a := testkit.Must(access.ParseQuestion(words[0], words[1], strings.Trim(words[2], "-"), words[3]))
			if got := hint.Learn(policy).Hint(&a); !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%s: got %q, want %q", question, got, want)
			}
		}
	}
}
