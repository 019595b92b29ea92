package manifest_test

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func load(namespace string, paths ...string) *snapshot.Built {
	options := snapshot.Options{Policy: snapshot.PolicyOptions{Paths: paths, Namespace: namespace, Modes: []string{"Node", "RBAC"}}}
	return testkit.Must(snapshot.NewBuilder(options)).Build(files.NewReader())
}

// allows asks "USER[,GROUP] METHOD TARGET".
func allows(t *testing.T, s *snapshot.Built, question string) bool {
	t.Helper()
	testkit.Check(t, s.Err())
	words := strings.Fields(strings.Replace(question, "sa:", "system:serviceaccount:", 1))
	a, names := testkit.Must(attributes.Parse(words[1], words[2])), strings.Split(words[0], ",")
	a.User = attributes.User{Name: names[0], Groups: names[1:]}
	return testkit.Must(s.Authorizer.Authorize(t.Context(), &a)).Verdict == engines.Allow
}

const (
	v1      = "apiVersion: rbac.authorization.k8s.io/v1\n"
	role    = v1 + "kind: Role\nmetadata: {name: r, namespace: dev}\n"
	rules   = "rules:\n- apiGroups: ['']\n  resources: [pods]\n  verbs: [get]\n"
	binding = v1 + "kind: RoleBinding\nmetadata: {name: b, namespace: dev}\nroleRef: {kind: Role, name: r}\nsubjects: [{kind: User, name: u}]\n"
	clean   = role + rules + "  resourceNames: [one]\n---\n" + binding

	jsonRole    = `{"apiVersion": "rbac.authorization.k8s.io\/v1", "kind": "Role", "metadata": {"name": "r", "namespace": "dev", "annotations": {"a": "\ud83d\ude00"}},` + "\n\t" + `"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"], "resourceNames": ["one"]}]}`
	jsonBinding = `{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "b", "namespace": "dev"}, "roleRef": {"kind": "Role", "name": "r"}, "subjects": [{"kind": "User", "name": "u"}]}`
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, content := range map[string]string{
		"clean.yaml":          clean,
		"bom.yaml":            "\ufeff" + clean,
		"crlf.YML":            crlf,
		"powershell.yaml":     testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)),
		"empty-docs.yaml":     "# a\n---\n---\n\n" + strings.ReplaceAll(clean, "---", "...\n--- # b\nnull\n---  ") + "---",
		"blanks.yaml":         strings.ReplaceAll(clean, "\n", "  \n\n"),
		"directive.yaml":      "%YAML 1.1\n---\n" + clean,
		"null-core.yaml":      strings.Replace(clean, "['']", "\n  -", 1),
		"openshift.yaml":      strings.Replace(clean, "  verbs", "  attributeRestrictions: null\n  verbs", 1) + "userNames: null\ngroupNames: []\n",
		"foreign-tags.yaml":   clean + "---\napiVersion: v1\nkind: ConfigMap\ndata: {a: !vault b, c: ! d}\n",
		"merge.yaml":          strings.Replace(clean, "  verbs: [get]\n", "  <<: [&a {verbs: [get], resources: ['*']}, {verbs: ['*']}]\n", 1),
		"other-kinds.yaml":    clean + "---\napiVersion: iam.example.com/v1\nkind: Role\n---\napiVersion: v1\nkind: Pod\nmetadata: {name: test}\n",
		"list.json":           `{"apiVersion": "v1", "kind": "List", "items": [` + jsonRole + "," + jsonBinding + "]}",
		"stream.json":         "\ufeff" + jsonRole + "\r\n" + jsonBinding + "\r\n",
		"typed-list.json":     `{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleList", "items": [{` + jsonRole[strings.Index(jsonRole, `"metadata"`):] + "]}" + jsonBinding,
		"no-extension-at-all": clean,
	} {
		t.Run(name, func(t *testing.T) {
			s := load("", testkit.File(t, name, content))
			const pods = " /api/v1/namespaces/dev/pods/"
			if len(s.Problems) > 0 || !allows(t, s, "u GET"+pods+"one") || allows(t, s, "u GET"+pods+"two") || allows(t, s, "u PUT"+pods+"one") {
				t.Errorf("read differently from the clean file: %v", s.Problems)
			}
		})
	}
}

func TestProblemsNamePlaceAndFix(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(clean, from, to, 1) }
	const clusterRole = v1 + "kind: ClusterRole\nmetadata: {name: c}\n"
	laughs := "a: &a [x, x, x, x, x, x, x, x, x]\n"
	for c := 'b'; c < 'z'; c++ {
		laughs += string(c) + ": &" + string(c) + " [" + strings.Repeat("*"+string(c-1)+", ", 9) + "]\n"
	}
	for _, c := range []struct{ content, want string }{
		{edit("resourceNames", "resourceName"), `8:3: Role dev/r: unknown field "resourceName" (did you mean "resourceNames"?)`},
		{edit("  verbs", "  kind: Deny\n  verbs"), `7:3: Role dev/r: unknown field "kind" (expected one of: verbs,`},
		{edit("[one]", "[app-*]"), `8:18: warning: Role dev/r: resourceNames has no patterns: "app-*"`},
		{edit("  verbs", "  attributeRestrictions: {kind: X}\n  verbs"), `7:3: Role dev/r: unknown field "attributeRestrictions"`},
		{edit("[one]", "! [one]"), `8:18: Role dev/r: resourceNames: YAML drops a "!"`},
		{edit("[one]", ""), `warning: Role dev/r: resourceNames is empty, so the rule covers every name`},
		{edit("kind: Role\n", "kind: Deny\n"), `2:7: unknown kind "Deny" in rbac.authorization.k8s.io`},
		{edit("kind: RoleBinding", "kind: Rolebinding"), `11:7: unknown kind "Rolebinding" (did you mean "RoleBinding"?)`},
		{edit("kind: Role\n", "Kind: Role\n"), `2:1: unknown field "Kind" (did you mean "kind"?)`},
		{edit("kind: Role\n", ""), `1:1: the object has no kind`},
		{edit(v1, ""), `1:1: Role has no apiVersion`},
		{edit("k8s.io/v1", "k8s/v1"), `1:13: Role: unknown apiVersion`},
		{edit("k8s.io/v1", "k8s.io"), `1:13: Role: unknown apiVersion`},
		{edit("---\n", ""), `9:1: key "apiVersion" is repeated (first on line 1); put a "---" line between documents`},
		{edit("verbs: [get]", "verbs: [get]\n  verbs: ['*']"), `8:3: Role dev/r: key "verbs" is repeated`},
		{edit("[get]", "get"), `7:10: Role dev/r: verbs: expected a list: write ["get"]`},
		{role + "rules:\n- verb: [get]\n", `the rule needs apiGroups`},
		{edit("[get]", "[]"), `7:10: Role dev/r: the rule needs verbs`},
		{edit("[get]", "[*]"), `7:11: invalid YAML: did not find expected alphabetic or numeric character; put the wildcard in quotes`},
		{edit("  verbs", "\tverbs"), `7:1: invalid YAML: found character that cannot start any token; indent with spaces`},
		{edit("name: u", "name: 007"), `14:31: RoleBinding dev/b: name: expected a string: write "007", in quotes`},
		{edit("name: u", "name: {{ .Values.user }}"), "unrendered template"},
		{edit("name: u", "name: \xe9"), `14:31: this is not UTF-8 text`},
		{edit("name: u", "name: u\u00a0"), `14:31: warning: RoleBinding dev/b: name: "u\u00a0" has an invisible character`},
		{edit("kind: Role\n", "kind:\u00a0Role\n"), "no-break space"},
		{"```yaml\n" + clean, "1:1: invalid YAML: found character that cannot start any token; remove the Markdown fence"},
		{edit("kind: User", "kind: user"), `unknown kind "user" (did you mean "User"?)`},
		{edit("name: b, namespace: dev", "name: b"), `12:11: RoleBinding b: no namespace`},
		{edit("name: b, namespace: dev", "name: b, namespace: '*'"), `invalid namespace "*"`},
		{edit("kind: RoleBinding", "kind: ClusterRoleBinding"), `a ClusterRoleBinding can refer only to a ClusterRole`},
		{edit("Role, name: r}", "ClusterRole, name: r}"), `10:1: warning: RoleBinding dev/b: ClusterRole "r" does not exist`},
		{role + "rules: [{nonResourceURLs: [/], verbs: [get]}]", `move this rule to a ClusterRole`},
		{role + "---\n" + role, `5:1: Role dev/r is already defined at `},
		{clusterRole + "aggregationRule: {clusterRoleSelectors: [{matchLabel: {a: b}}]}", `did you mean "matchLabels"`},
		{clusterRole + "aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}\n" + rules, `warning: ClusterRole c: aggregation replaces its own rules`},
		{"apiVersion: kube-extauthz.github.io/v1\nkind: Allow\n", `2:7: unknown kind "Allow" in kube-extauthz`},
		{"apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {nodeName: n1}\n", `Pod p: no namespace`},
		{"apiVersion: v1\nkind: Pod\nmetadata: {name: p, namespace: a}\nspec:\n  nodeName: n1\n  volumes: x\n", `6:12: Pod a/p: spec.volumes: expected slice`},
		{"apiVersion: v1\nkind: Service\n", "warning: no policy found: skipped 1"},
		{"- a\n", "1:1: the document must be a mapping"},
		{"kind: A\na: &x 1\n---\nkind: B\nb: *x\n", "5:4: invalid YAML: unknown anchor"},
		{"a: &a [*a]\n", "aliases expand"},
		{"a: &a " + strings.Repeat("x", 50_000) + "\nb: [" + strings.Repeat("*a, ", 500) + "]", "aliases expand"},
		{laughs, "aliases expand"},
		{"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "nested deeper than 200"},
	} {
		if got := load("", testkit.File(t, "p.yaml", c.content)).Problems.Error(); !strings.Contains(got, c.want) {
			t.Errorf("got  %s\nwant %s\nfor:\n%.400s", got, c.want, c.content)
		}
	}
	if got := load("", testkit.File(t, "p.json", "{\n  \"a\": 1,\n  }")).Problems.Error(); !strings.Contains(got, "p.json:3:3: invalid JSON") {
		t.Errorf("got %s", got)
	}
}

func TestABuiltinRoleCanBeRedefined(t *testing.T) {
	dir := filepath.Dir(testkit.File(t, "b.yaml", testkit.Bind("u", "admin", "")))
	if !allows(t, load("", dir), "u GET /api/v1/pods") {
		t.Error("admin does not include view")
	}
	testkit.Write(t, filepath.Join(dir, "r.yaml"), testkit.ClusterRole("view", ""))
	if s := load("", dir); allows(t, s, "u GET /api/v1/pods") || !allows(t, s, "u GET /api/v1/secrets") {
		t.Error("admin should have lost view, and kept edit")
	}
}
