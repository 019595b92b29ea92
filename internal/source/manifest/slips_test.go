package manifest_test

import (
	"cmp"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// denyRule replaces some of a sound rule's fields, and some of those of its spec.
func denyRule(rule, spec string) string {
	sound := `apiGroups: [""], resources: [secrets], verbs: [get]`
	if strings.Contains(rule, "nonResourceURLs") {
		sound = "verbs: [get]"
	}
	return "apiVersion: kube-extauthz.github.io/v1\nkind: DenyRule\nmetadata: {name: d}\n" +
		"spec: {<<: {subjects: [{kind: User, name: ann}], rules: [{<<: {" + sound + "}, " + rule + "}]}, " + spec + "}\n"
}

func TestADenyRuleThatCannotMatchDoesNotLoad(t *testing.T) {
	for _, c := range []struct{ rule, spec, fix string }{
		{"verbs: [GET]", "", `lower case: write "get"`},
		{"verbs: [get, Delete]", "", `write "delete"`},
		{"verbs: [post]", "", `write "create"`},
		{"verbs: [PUT]", "", `write "update"`},
		{"verbs: [lsit]", "", `write "list"`},
		{"verbs: [delte]", "", `write "delete"`},
		{"verbs: [all]", "", `write "*"`},
		{"verbs: [~]", "", `write "*"`},
		{"verbs: ['get, list']", "", "an item of its own"},
		{"verbs: [delete*]", "", "no patterns"},
		{"verbs: [g\u0435t]", "", "not ASCII"},
		{"verbs: [“get”]", "", "typographic quotes"},
		{"apiGroups: [v1]", "", `the core group as ""`},
		{"apiGroups: [core]", "", `the core group as ""`},
		{"apiGroups: [“”]", "", "typographic quotes"},
		{"apiGroups: [batch/v1], resources: [jobs]", "", `write "batch"`},
		{"apiGroups: ['*.k8s.io']", "", "no patterns"},
		{"resources: [Secret]", "", `did you mean "secrets"`},
		{"resources: [po/exec]", "", `did you mean "pods"`},
		{"resources: [secrests]", "", `did you mean "secrets"`},
		{"resources: [pods/logs]", "", `write "pods/log"`},
		{"apiGroups: [app], resources: [deployments]", "", `the API group "apps"`},
		{"apiGroups: [rbac], resources: [clusterroles]", "", `the API group "rbac.authorization.k8s.io"`},
		{"apiGroups: [apps]", "", `the API group ""`},
		{"verbs: [head]", "", `write "get"`},
		{"resourceNames: ['a, b']", "", "an item of its own"},
		{"", "subjects: [{kind: User, name: 'ann, bob'}]", "a subject of its own"},
		{"resources: [secret*]", "", "no patterns"},
		{"resources: [/secrets]", "", "nonResourceURLs"},
		{"resources: [deployments]", "", `the API group "apps"`},
		{"apiGroups: ['*'], resources: [deployments.apps]", "", `write "deployments"`},
		{"resources: [nodes]", "namespaces: [prod]", "in no namespace"},
		{"resourceNames: ['*']", "", "remove resourceNames"},
		{"resourceNames: [db-*]", "", "no patterns"},
		{"resourceNames: [db–root]", "", "U+2013"},
		{"nonResourceURLs: [admin]", "", `start it with "/"`},
		{"nonResourceURLs: ['/admin?x=1']", "", "no query"},
		{"nonResourceURLs: ['/users/{id}']", "", "no variables"},
		{"nonResourceURLs: [/a%20b]", "", "the character itself"},
		{"nonResourceURLs: [//admin]", "", "no request has such a path"},
		{"nonResourceURLs: [/api/v1/admin]", "", "are resources"},
		{"nonResourceURLs: [/api/*]", "", "are resources"},
		{"nonResourceURLs: [/admin], verbs: [create, delete]", "", `write "post"`},
		{"", "namespaces: ['prod,test']", "an item of its own"},
		{"", "namespaces: [prod test]", "an item of its own"},
		{"", "namespaces: ['team-.*']", "regular expression"},
		{"", "namespaces: ['${NAMESPACE}']", "no template"},
		{"", "namespaces: ['prod ']", "ends with a space"},
		{"", "subjects: [{kind: Group, name: team-*}]", "no patterns"},
		{"", "subjects: [{kind: Group, name: ‘ops’}]", "typographic quotes"},
		{"", "subjects: [{kind: User, name: \"ann\\u200b\"}]", "invisible"},
		{"", "subjects: [{kind: User, name: system:authenticated}]", "kind: Group"},
		{"", "subjects: [{kind: Group, name: system:anonymous}]", "kind: User"},
		{"", "subjects: [{kind: Group, name: system:serviceaccount:ci}]", "system:serviceaccounts:ci"},
		{"", "subjects: [{kind: Group, name: system:authenicated}]", "write system:authenticated"},
		{"", "exceptSubjects: [{kind: User, name: ann}]", "every subject"},
		{"", "exceptSubjects: [{kind: Group, name: system:authenticated}]", "every subject"},
	} {
		err := load("", testkit.File(t, "deny.yaml", denyRule(c.rule, c.spec))).Err()
		if err == nil || !strings.Contains(err.Error(), "deny.yaml:4:") || !strings.Contains(err.Error(), c.fix) {
			t.Errorf("%s%s: got %v, want %s", c.rule, c.spec, err, c.fix)
		}
	}
}

func TestADenyRuleThatCanMatchLoads(t *testing.T) {
	for _, c := range []struct{ rule, spec, require string }{
		{"verbs: [call, set, match, read, GetOrder, 'impersonate:user-info']", "", ""},
		{"verbs: [get, GET, post, create]", "", ""},
		{"apiGroups: ['', core, Shop, v1.example.com]", "", ""},
		{"resources: [jobs, 'jobs/runs/:cancel', Orders, index.html, '*/scale', pods/*, secret, secrets]", "", ""},
		{"apiGroups: [shop], resources: [deployments, node]", "", ""},
		{"resources: [users]", "namespaces: [Acme Corp, 'Acme, Inc.', acme.*, team-*]", ""},
		{"resourceNames: ['CN=a,O=b', отчёт, 'Sales – EMEA']", "", ""},
		{"nonResourceURLs: [/api/orders, /api, /a b, '/jobs/7:cancel', /*], verbs: [get, list]", "", ""},
		{"", "expires: 2001-01-01T00:00:00Z", ""},
		{"", "subjects: [{kind: Group, name: system:unauthenticated}, {kind: User, name: Zoë O’Neil}]", ""},
		{"verbs: [GET]", "", "verb: GET, resource: secrets"},
		{"verbs: [post]", "", "verb: post, resource: secrets"},
		{"apiGroups: [v1]", "", "apiGroup: v1, resource: secrets"},
		{"resources: [deployments]", "", "resource: deployments"},
		{"nonResourceURLs: [/api/v1/admin]", "", "nonResourceURL: '/{path}'"},
	} {
		if problems := loadBesideRoute(t, denyRule(c.rule, c.spec), c.require); len(problems) > 0 {
			t.Errorf("%s: %v", cmp.Or(c.rule, c.spec), problems)
		}
	}
}

// The engine would deny every request for such a path.
func TestNoRouteExcusesAStarWithinAPath(t *testing.T) {
	if got := loadBesideRoute(t, denyRule("nonResourceURLs: ['/a*b']", ""), "nonResourceURL: '/a*b'").Error(); !strings.Contains(got, "only at the end") {
		t.Errorf("got %q", got)
	}
}

func loadBesideRoute(t *testing.T, policy, require string) problem.List {
	options := snapshot.Options{Policy: snapshot.PolicyOptions{Paths: []string{testkit.File(t, "d.yaml", policy)}, Modes: []string{"RBAC"}}}
	if require != "" {
		options.Routes = []string{testkit.File(t, "r.yaml", "apiVersion: kube-extauthz.github.io/v1\nkind: RouteMap\nroutes: [{name: a, match: {path: '/{path...}'}, require: [{"+require+"}]}]")}
	}
	return testkit.Must(snapshot.NewBuilder(options)).Build(files.NewReader()).Problems
}

func TestADenyRuleThatJustMissesARoutesResourceDoesNotLoad(t *testing.T) {
	for rule, fix := range map[string]string{
		"apiGroups: [shop], resources: [order]": "write orders", "resources: [orders/refund]": "add shop to apiGroups",
		"apiGroups: [shop], resources: [Orders, order, carts]": "", "apiGroups: [other], resources: [orders]": "",
	} {
		if got := loadBesideRoute(t, denyRule(rule, ""), "apiGroup: shop, resource: orders").Error(); !strings.HasSuffix(got, fix) || fix == "" && got != "" {
			t.Errorf("%s: got %q, want %q", rule, got, fix)
		}
	}
}

func TestADenyRuleInAFileThatIsNotReadIsAnError(t *testing.T) {
	for refused, names := range map[bool]string{
		true:  "deny.yaml.txt p.yaml.txt deny deny.ymal sub/freeze.txt deny.yaml.disabled",
		false: "deny.yaml~ #deny.yaml# deny.yaml.bak deny.yaml.orig deny.yaml.save.1 deny.yaml.~2~ .deny.yaml .deny.yaml.swp p.yaml.tpl README.md",
	} {
		for name := range strings.FieldsSeq(names) {
			dir := filepath.Dir(testkit.File(t, "p.yaml", clean))
			testkit.Write(t, filepath.Join(dir, name), denyRule("", ""))
			testkit.Write(t, filepath.Join(dir, "decisions.log"), `{"engine": "DenyRule"}`)
			if err := load("", dir).Err(); (err != nil) != refused || refused && !strings.Contains(err.Error(), name+": this file has a DenyRule, but is not loaded") {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}
