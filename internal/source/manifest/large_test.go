package manifest

import (
	"fmt"
	"reflect"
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
		got := new(Loader).parse(new(document.Parser), document.Split(c.name, []byte(c.text)), nil)
		if problems := got.Problems.Error(); got.Loaded != c.loaded || got.Skipped != c.skipped || !strings.Contains(problems, c.problem) || c.problem == "" && problems != "" {
			t.Errorf("%s: loaded %d and skipped %d: %.300s", c.name, got.Loaded, got.Skipped, problems)
		}
	}
}

// listOf writes bindings in each style of List. One of them has an unknown field, whose place must be told.
func listOf(count int) map[string]string {
	var block, flow, asJSON strings.Builder
	for i := range count {
		key := "subjects"
		if i == count-2 {
			key = "subject"
		}
		fmt.Fprintf(&block, "- apiVersion: rbac.authorization.k8s.io/v1\n  kind: ClusterRoleBinding\n  metadata:\n    name: b%d\n"+
			"  roleRef:\n    kind: ClusterRole\n    name: view\n  %s:\n  - kind: User\n    name: u\n", i, key)
		fmt.Fprintf(&flow, "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: b%d}, # it's ]\n"+
			"roleRef: {kind: ClusterRole, name: view}, %s: [{kind: User, name: O'Neil}, {kind: User, name: 'a'']},'}]},\n", i, key)
		fmt.Fprintf(&asJSON, `,{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "b%d"}, `+
			`"roleRef": {"kind": "ClusterRole", "name": "view"}, %q: [{"kind": "User", "name": "\\\"]},"}]}`, i, key)
	}
	return map[string]string{
		"block.yaml":    "apiVersion: v1\nitems:\n" + block.String() + "kind: List\n",
		"crlf.yaml":     strings.ReplaceAll(strings.ReplaceAll("kind: List\nitems: # all\n"+block.String(), "\n", "\r\n  "), "  items", "items"),
		"flow.yaml":     "---\n{kind: List, items: [\n" + flow.String() + "]}\n",
		"brackets.yaml": "items: [" + flow.String() + "]\nkind: List\n",
		"line.json":     `{"metadata": {"items": []}, "items": [` + asJSON.String()[1:] + `], "kind": "List"}`,
	}
}

func TestALargeListIsReadInPiecesAsItWouldBeWhole(t *testing.T) {
	for name, text := range listOf(2000) {
		chunk := document.Split(name, []byte(text))[0]
		whole, inPieces := &reader{kinds: knownKinds()}, &reader{kinds: knownKinds()}
		whole.document(chunk.Parse(&whole.Problems)[0], "", "")
		if !inPieces.readInPieces(new(document.Parser), chunk) || len(whole.Problems) != 1 || !reflect.DeepEqual(whole.Objects, inPieces.Objects) {
			t.Errorf("%s: loaded %d with %.300v, and whole %d with %.300v", name, inPieces.Loaded, inPieces.Problems, whole.Loaded, whole.Problems)
		}
		_, pieces, _ := chunk.CutItems(&whole.Problems)
		for piece := range pieces {
			if len(piece.Text) > len(text)/8 {
				t.Fatalf("%s: a piece has %d of %d bytes", name, len(piece.Text), len(text))
			}
		}
	}
}

func TestWhatCannotBeReadInPiecesIsReadWholeUpToALimit(t *testing.T) {
	const item = "- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: b}, roleRef: *view}\n"
	const anchored = "kind: List\nmetadata: {a: &view {kind: ClusterRole, name: view}}\nitems:\n"
	const inQuotes = "kind: List\nmetadata: {a: '\nitems:\n"
	parse := func(text string) *Objects { return new(Loader).Parse("f.yaml", []byte(text)) }
	if got := parse(anchored + strings.Repeat(item, 3000)); got.Loaded != 3000 || len(got.Problems) > 0 {
		t.Errorf("with an anchor: loaded %d: %.300v", got.Loaded, got.Problems)
	}
	if got := parse(inQuotes + strings.Repeat(strings.Replace(item, "*view", "{}", 1), 3000) + "x'}\n"); got.Loaded != 0 || len(got.Problems) > 0 {
		t.Errorf("in a string: loaded %d: %.300v", got.Loaded, got.Problems)
	}
	for _, text := range []string{anchored + strings.Repeat(item, maxParsedBytes/len(item)+1), "{kind: Role, a: [" + strings.Repeat("1,", maxParsedBytes/2) + "]}"} {
		var got *Objects
		if allocations := testing.AllocsPerRun(1, func() { got = parse(text) }); allocations > 200_000 || !strings.Contains(got.Problems.Error(), "limit of 8 MiB") {
			t.Errorf("%.30q: %v allocations: %.300v", text, allocations, got.Problems)
		}
	}
}
