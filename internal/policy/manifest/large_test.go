package manifest

import (
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

func TestLargeDocuments(t *testing.T) {
	const (
		configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: big}\n"
		binding   = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata: {name: b}\nroleRef: {kind: ClusterRole, name: view}\n"
	)
	list, filler := "["+strings.Repeat("1,", 400_000)+"1]", strings.Repeat("x", document.Large)
	deep := strings.Repeat("[", 300) + list + strings.Repeat("]", 300)
	const item = `{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "b"}, "roleRef": {"kind": "ClusterRole", "name": "view"}}`
	const items = 20_000
	asJSON := `{"kind": "List", "items": [` + strings.Repeat(item+",\n", items-1) + item + "]}\n"
	const inList = "kind: List\nitems:\n- " + item + "\n- apiVersion: v1\n  kind: ConfigMap\n  data:\n    a: "
	for _, c := range []struct {
		name, text      string
		loaded, skipped int
		problem         string
	}{
		// These would be errors, so they were not parsed.
		{"skipped.yaml", configMap + "data: [" + list + "\n---\n" + binding, 1, 1, ""},
		{"crlf.yaml", strings.ReplaceAll("--- # Big\n\n# Data\ndata:\n  a: ["+list+"\n"+configMap, "\n", "\r\n"), 0, 1, ""},
		{"quoted.yaml", "\"apiVersion\": v1\n'kind': ConfigMap\n\"data\": [" + list, 0, 1, ""},
		{"skipped.json", `{"data": ` + deep + `, "apiVersion": "v1", "kind": "ConfigMap"}`, 0, 1, ""},
		{"json.yaml", "---\n" + `{"data": ` + deep + `, "apiVersion": "v1", "kind": "ConfigMap"}`, 0, 1, ""},

		// No style and no number of values keeps a document from loading.
		{"plain.yaml", asJSON, items, 0, ""},
		{"dash.yaml", "---\n" + asJSON, items, 0, ""},
		{"comment.yaml", "# Bindings\n" + asJSON, items, 0, ""},
		{"flow.yaml", "---\n" + strings.ReplaceAll(asJSON, `"`, ""), items, 0, ""},
		{"literal.yaml", inList + "|\n      " + list, 1, 1, ""},
		{"string.yaml", inList + "'" + list + "'", 1, 1, ""},
		{"numbers.json", `{"kind": "List", "items": [{"apiVersion": "a.b/v1", "kind": "Table", "data": ` + list + "}]}", 0, 1, ""},
		{"subjects.yaml", binding + "subjects: [" + strings.Repeat("{kind: User, name: u1},\n", 100_000) + "]", 1, 0, ""},
		{"place.yaml", "---\n# A role\n" + `{"kind": "Role", "x": "` + filler + `"}`, 0, 0, "place.yaml:3:1: Role has no apiVersion"},

		// An outline hides nothing that may be meant for us.
		{"joined.yaml", configMap + "data: " + filler + "\n" + binding, 0, 0, `key "kind" is repeated`},
		{"stream.json", `{"apiVersion": "v1", "kind": "ConfigMap", "data": "` + filler + `"} {"kind": "Role"}`, 0, 1, "Role has no apiVersion"},
		{"ended.yaml", configMap + "data:\n  a: " + filler + "\r---\rkind: Role\r", 0, 1, "Role has no apiVersion"},
		{"margin.yaml", `{"kind": "List", "items": [` + item + `, {"data": "` + filler + "\",\n\"kind\": ConfigMap\n}]} # Not JSON", 1, 1, ""},
		{"break.yaml", "# A role\rkind: Role\r---\n" + `{"kind": "ConfigMap", "data": "` + filler + `"}`, 0, 1, "Role has no apiVersion"},
		{"deny.yaml", "apiVersion: a.b/v1\nkind: DenyPolicy\nspec: {subjects: [], rules: [], message: " + filler + "}", 0, 1, "looks like a deny rule"},
	} {
		got := new(Loader).parse(new(document.Parser), document.Split(c.name, []byte(c.text)))
		if problems := got.Problems.Error(); got.Loaded != c.loaded || got.Skipped != c.skipped || !strings.Contains(problems, c.problem) || c.problem == "" && problems != "" {
			t.Errorf("%s: loaded %d and skipped %d: %.300s", c.name, got.Loaded, got.Skipped, problems)
		}
	}
}
