package acceptance_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func denyRule(name, spec string) string {
	return "---\napiVersion: kube-extauthz.github.io/v1\nkind: DenyRule\nmetadata: {name: " + name + "}\nspec: {subjects: [{kind: Group, name: system:authenticated}], " + spec + "}\n"
}

func TestDenyRulesMatchWhatCouldReachThem(t *testing.T) {
	t.Parallel()
	policy := denyRule("freeze", `exceptSubjects: [{kind: Group, name: oncall}, {kind: ServiceAccount, namespace: ci, name: bot}], namespaces: [prod],
  rules: [{apiGroups: ["*"], resources: ["*"], verbs: [create, delete, deletecollection]}], condition: 'request.user != "release"', message: frozen`) +
		denyRule("secret", `rules: [{apiGroups: [""], resources: [secrets], resourceNames: [db], verbs: [get, list, watch]}]`) +
		denyRule("pod", `rules: [{apiGroups: [""], resources: [pods, services/*], verbs: [patch]}]`) +
		denyRule("path", `rules: [{nonResourceURLs: [/admin, /debug/*], verbs: [get]}]`) +
		denyRule("broken", `rules: [{nonResourceURLs: [/broken], verbs: [get]}], condition: 'request.extra["absent"][0] == "x"'`)
	server := testkit.Start(t, testkit.TrustHeaders("--policy", testkit.File(t, "deny.yaml", policy), "--authorization-mode=AlwaysAllow")...)
	const prod, dev = " /api/v1/namespaces/prod/", " /api/v1/namespaces/dev/"
	expect(t, server,
		"403 u POST"+prod+"pods", "200 u POST"+dev+"pods", "200 u GET"+prod+"pods", "403 u delete"+prod+"pods/p", "403 u GET"+prod+"pods/p/exec",
		"200 u,oncall POST"+prod+"pods", "200 system:serviceaccount:ci:bot POST"+prod+"pods", "200 release POST"+prod+"pods",
		"200 u,system:masters POST"+prod+"pods", "200 - POST"+prod+"pods",
		"403 u DELETE /api/v1/pods", "403 u DELETE /api/v1/namespaces/prod", "200 u DELETE /api/v1/nodes/n", "403 u DELETE /api/v1/proxy/namespaces/prod/pods/p",
		"403 u GET"+dev+"secrets/db", "200 u GET"+dev+"secrets/other", "403 u GET"+dev+"secrets", "403 u GET /api/v1/secrets?watch=1",
		"200 u GET"+dev+"secrets?fieldSelector=metadata.name=other",
		"403 u PATCH"+dev+"pods/p/status", "403 u PATCH"+dev+"services/s/status", "200 u PATCH"+dev+"services/s",
		"403 u GET /admin/", "403 u HEAD /admin", "403 u GET /debug", "200 u GET /administrator", "200 u POST /admin")

	answer := server.Send(testkit.Request("POST", prod[1:]+"pods", testkit.As("u")...))
	if line := server.Logged(answer); !strings.Contains(answer.Body, ": frozen") || line.Engine != "DenyRule" || line.Source.Object != "DenyRule freeze" || line.Source.Line != 2 {
		t.Errorf("got %s, and logged %+v", answer.Body, line)
	}
	answer = server.Send(testkit.Request("GET", "/broken", testkit.As("u")...))
	if server.Logged(answer); answer.Status != 403 || !strings.Contains(server.Stdout.String(), `"detail":"the condition failed: `) {
		t.Errorf("a condition that fails gave %d", answer.Status)
	}
}

func TestDenyRulesOnRoutes(t *testing.T) {
	t.Parallel()
	server := startRoutes(t, "- {name: open, match: {path: /open}, public: true}\n- {name: r, match: {path: /r}, require: [{verb: get, resource: pods, namespace: a}]}",
		tenantPolicy+denyRule("all", `rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}, {nonResourceURLs: ["*"], verbs: ["*"]}], message: closed`))
	expect(t, server, "200 a GET /open")
	if answer := server.Send(testkit.Request("GET", "/r", testkit.As("a")...)); answer.Status != 403 || !strings.Contains(answer.Body, ": closed") {
		t.Errorf("got %d %s", answer.Status, answer.Body)
	}
}

func TestReviewsTakeDenyRulesIntoAccount(t *testing.T) {
	t.Parallel()
	policy := testkit.Bind("u", "r", "") + testkit.ClusterRole("r", `{apiGroups: [""], resources: [pods, pods/log, secrets], verbs: [get, delete]}`) +
		denyRule("keep", `namespaces: [prod], rules: [{apiGroups: [""], resources: [pods], verbs: [delete]}, {apiGroups: [""], resources: [secrets], verbs: ["*"]}]`)
	base := "http://" + testkit.Start(t, testkit.TrustHeaders("--policy", testkit.File(t, "p.yaml", policy), reviewFlag)...).Address("--review-addr") + reviewsPath

	access := authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: "prod", Verb: "*", Resource: "*"},
	}}
	if create(t, base+"selfsubjectaccessreviews", &access, testkit.As("u")...); !access.Status.Denied {
		t.Errorf("got %+v", access.Status)
	}
	for namespace, want := range map[string][]string{
		"dev": {"incomplete: false, error: ", `{["get" "delete"] [""] ["pods" "pods/log" "secrets"] []}`},
		"prod": {"incomplete: true, error: deny rules may refuse some of what is listed: keep",
			`{["get"] [""] ["pods"] []}`, `{["get"] [""] ["pods/log"] []}`},
	} {
		rules := authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}
		create(t, base+"selfsubjectrulesreviews", &rules, testkit.As("u")...)
		if diff := cmp.Diff(want, describeRules(rules.Status, true)); diff != "" {
			t.Errorf("in %s (-want +got):\n%s", namespace, diff)
		}
	}
}

func TestADenyRuleThatWouldDenyTooLittleIsAnError(t *testing.T) {
	t.Parallel()
	const rules = `rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`
	good := denyRule("d", rules)
	for content, want := range map[string]string{
		strings.Replace(good, "kube-extauthz.github.io/v1", "authz.example.com/v1", 1):                                        "unknown apiVersion",
		strings.Replace(good, "DenyRule", "Denyrule", 1):                                                                      `did you mean "DenyRule"`,
		strings.Replace(good, "name: d", "name: d, namespace: prod", 1):                                                       "spec.namespaces",
		strings.Replace(good, "system:authenticated", `"*"`, 1):                                                               "not a wildcard",
		strings.Replace(good, "subjects", "subject", 1):                                                                       "would deny nothing",
		strings.Replace(good, "verbs", "resourceNames: [a-*], verbs", 1):                                                      "no patterns",
		strings.NewReplacer("kube-extauthz.github.io/v1", "v1", "DenyRule", "Deny").Replace(good):                             "looks like a deny rule",
		strings.Replace(good, "system:authenticated", "team-*", 1):                                                            "subjects have no patterns",
		strings.Replace(good, "kind: Group, name: system:authenticated", "kind: ServiceAccount, name: ci, namespace: '*'", 1): "invalid namespace",
		strings.Replace(good, "pods", "deployments.apps", 1):                                                                  `write "deployments"`,
		strings.Replace(good, `""`, "v1", 1):                                                                                  "the core group",
		denyRule("d", `rules: [{nonResourceURLs: [/api/v1/admin/*], verbs: [get]}]`):                                          "are resources",
		denyRule("d", `rules: [{nonResourceURLs: [/t/*/keys], verbs: [get]}]`):                                                "only at the end",
		denyRule("d", rules+", namespaces: "):                                                                                 "namespaces has no value",
		denyRule("d", rules+", condition: request.usr == 1"):                                                                  ":5:",
		denyRule("d", `namespaces: [a], rules: [{nonResourceURLs: [/], verbs: [get]}]`):                                       "in no namespace",
	} {
		if _, stderr, exit := testkit.Run(t, "serve", "--grpc-addr=", "--admin-addr=", "--policy", testkit.File(t, "p.yaml", content)); exit != 2 || !strings.Contains(stderr, want) {
			t.Errorf("exit %d with %s, want %s for:\n%s", exit, stderr, want, content)
		}
	}
}
