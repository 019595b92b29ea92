package manifest

import (
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/source/document"
)

func TestLargeDocuments(t *testing.T) {
	const (
		configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: big}\n"
		binding   = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata: {name: b}\nroleRef: {kind: ClusterRole, name: view}\n"
		tooMany   = "the limit at its size"
	)
	list, filler := "["+strings.Repeat("1,", 1<<20)+"1]", strings.Repeat("x", largeDocument)
	for _, c := range []struct {
		name, text      string
		loaded, skipped int
		problem         string
	}{
		// These would be past the limit, so they were not parsed.
		{"skipped.yaml", configMap + "data: " + list + "\n---\n" + binding, 1, 1, ""},
		{"crlf.yaml", strings.ReplaceAll("---\n# Data\ndata:\n  a: "+list+"\n"+configMap, "\n", "\r\n"), 0, 1, ""},
		{"skipped.json", `{"data": ` + list + `, "apiVersion": "v1", "kind": "ConfigMap"}`, 0, 1, ""},

		{"ours.yaml", binding + "subjects: " + strings.ReplaceAll(list, ",", ",\n"), 0, 0, tooMany},
		{"line.yaml", "kind: List\nitems:\n- " + strings.ReplaceAll(list, "1", "abcd"), 0, 0, "line.yaml:3:1: an item or a document in brackets"},
		{"json.yaml", `{"kind": "List", "items": [{"apiVersion": "v1", "kind": "ConfigMap", "data": [` + strings.Repeat(`"abc",`, 300_000) + "1]}]}", 0, 1, ""},
		{"list.json", `{"kind": "List", "items": [{"kind": "ConfigMap", "data": ` + list + "}]}", 0, 0, tooMany},
		{"subjects.yaml", binding + "subjects: [" + strings.Repeat("{kind: User, name: u1},\n", 100_000) + "]", 1, 0, ""},

		// An outline hides nothing that may be meant for us.
		{"joined.yaml", configMap + "data: " + filler + "\n" + binding, 0, 0, `key "kind" is repeated`},
		{"stream.json", `{"apiVersion": "v1", "kind": "ConfigMap", "data": "` + filler + `"} {"kind": "Role"}`, 0, 1, "Role has no apiVersion"},
		{"ended.yaml", configMap + "data:\n  a: " + filler + "\r---\rkind: Role\r", 0, 1, "Role has no apiVersion"},
		{"deny.yaml", "apiVersion: a.b/v1\nkind: DenyPolicy\nspec: {subjects: [], rules: [], message: " + filler + "}", 0, 1, "looks like a deny rule"},
	} {
		got := new(Loader).parse(new(document.Parser), document.Split(c.name, []byte(c.text)))
		if problems := got.Problems.Error(); got.Loaded != c.loaded || got.Skipped != c.skipped || !strings.Contains(problems, c.problem) || c.problem == "" && problems != "" {
			t.Errorf("%s: loaded %d and skipped %d: %.300s", c.name, got.Loaded, got.Skipped, problems)
		}
	}
}
