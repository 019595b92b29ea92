package document_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// read takes each document of a file through a small format, and checks its spelling.
func read(file, text string) (values []string, problems problem.List) {
	for _, v := range document.ParseFile(file, []byte(text), &problems) {
		f := v.Struct("name", "verbs", "public", "labels", "message")
		values = append(values, fmt.Sprint(f.Get("name").RequiredText(), f.Get("verbs").Texts(), f.Get("public").Bool(false), f.Get("labels").TextMap()))
		f.Get("message").FreeText()
		v.CheckSpelling(&problems)
	}
	return values, problems.Sorted()
}

func TestEverySpellingOfADocumentReadsAlike(t *testing.T) {
	const block = "name: a\nverbs:\n- get\n- '*'\npublic: true\nlabels: {k: 2026-01-01}\nmessage: 404\n"
	const asJSON = `{"name": "\u0061", "verbs": ["get", "*"], "public": true, "labels": {"k": "2026-01-01"}, "message": "\ud83d\ude00"}`
	for name, text := range map[string]string{
		"block.yaml":     block,
		"crlf.yaml":      strings.ReplaceAll(block, "\n", "\r\n"),
		"empty.yaml":     "# above\n---\n---\n\n--- # here\n" + block + "---\nnull\n",
		"directive.yaml": "%YAML 1.1\n---\n" + block,
		"merge.yaml":     "name: a\n<<: [{name: b, public: true, message: &v get}, {public: false, verbs: [*v, '*']}]\nlabels: {k: '2026-01-01'}",
		"a.JSON":         asJSON,
		"large.yaml":     "---\n" + asJSON + strings.Repeat(" ", document.Large),
	} {
		if got, problems := read(name, text); !slices.Equal(got, []string{"a[get *] true map[k:2026-01-01]"}) || len(problems) > 0 {
			t.Errorf("%s: got %q\n%v", name, got, problems)
		}
	}
}

func TestAMistakeIsReportedWithItsPlaceAndFix(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ text, place, says string }{
		{"name: a\nverb: [get]", "f.yaml:2:1:", `unknown field "verb" (did you mean "verbs"?)`},
		{"name: a\n---\n\nverbs: []", "f.yaml:4:1:", "name is required"},
		{"name: a\nname: b", "f.yaml:2:1:", `key "name" is repeated (first on line 1)`},
		{"name: 007", "f.yaml:1:7:", `write "007", in quotes`},
		{"name: !vault a", "f.yaml:1:7:", "remove the tag !vault"},
		{"name: a\nverbs: get", "f.yaml:2:8:", `expected a list: write ["get"]`},
		{"name: a\npublic: 'true'", "f.yaml:2:9:", "expected true or false"},
		{"- name: a", "f.yaml:1:1:", "the document must be a mapping"},
		{"name: {{ .Values.name }}", "f.yaml:1:7:", "unrendered template"},
		{"name: a\nverbs: [*]", "f.yaml:2:", `put the wildcard in quotes`},
		{"labels:\n\tk: v", "f.yaml:2:", "spaces, not tabs"},
		{"```yaml\nname: a", "f.yaml:1:", "Markdown fence"},
		{"name: 'a\nverbs: []\n", "f.yaml:1:7:", "invalid YAML"},
		{"name: &n a\n---\nname: *n", "f.yaml:3:", "invalid YAML"},
		{"name: a\n---\nname: caf\xe9", "f.yaml:3:10:", "save the file as UTF-8"},
		{"name: \x1b", "f.yaml:1:7:", "control character U+001B"},
		{bomb, "f.yaml:1:1:", "over 100 times its size"},
		{"&a [*a]", "f.yaml:1:1:", "refer to themselves"},
		{strings.Repeat("[", 202) + strings.Repeat("]", 202), "f.yaml:1:1:", "deeper than 200"},
		{strings.Repeat("[", 202) + strings.Repeat("]", 202), "f.json:1:", "deeper than 200"},
		{"{\"name\": \"a\"}\n{\n  \"name\": 1.5}", "f.json:3:11:", `write "1.5", in quotes`},
		{"{\n\"name\": “a”}", "f.json:2:", "typographic quotes"},
		{`{"name": "a"`, "f.json:1:", "invalid JSON"},

		// These load, and then match nothing.
		{"name: “a”", "f.yaml:1:7: warning:", "typographic quotes"},
		{"name: 'a '", "f.yaml:1:7: warning:", "ends with a space"},
		{"name: a–b", "f.yaml:1:7: warning:", "U+2013"},
		{"name: a\u200b", "f.yaml:1:7: warning:", "invisible character"},
		{"name: a\u00ad", "f.yaml:1:7: warning:", "invisible character U+00AD"},
		{"name: Анна’\nverbs: [g\u0435t]\nmessage: “free”", "f.yaml:2:9: warning:", "U+0435"},
		{"name: a\nverbs: [get, ~]", "f.yaml:2:14: warning:", "this item has no value"},
		{"name: a\nlabels: {resources: 'pods, nodes'}", "f.yaml:2:21: warning:", "one item, and not several"},
	} {
		file, _, _ := strings.Cut(c.place, ":")
		_, problems := read(file, c.text)
		if len(problems) != 1 || !strings.HasPrefix(problems.Error(), c.place) || !strings.Contains(problems.Error(), c.says) ||
			problems[0].Warning != strings.HasSuffix(c.place, "warning:") {
			t.Errorf("%.60q: want just %q with %q, got:\n%v", c.text, c.place, c.says, problems)
		}
	}
}

func TestAFileOfOurOwnHoldsOneDocumentWithNoBlanks(t *testing.T) {
	const head = "apiVersion: kube-extauthz.github.io/v1\nkind: RouteMap\n"
	for text, want := range map[string]string{
		head + "routes: []":                "",
		head + "routes:":                   "f:3:1: map: routes has no value: give it one, or remove the key",
		"# nothing\n":                      "f:1:1: the file is empty: expected one RouteMap",
		head + "---\n" + head:              "f:4:1: a second document: the file must hold one RouteMap",
		head + "kind: RouteMap":            `f:3:1: map: key "kind" is repeated (first on line 2); put a "---" line between documents`,
		"apiVersion: v1\nkind: RouteMap\n": `f:1:1: expected "apiVersion: kube-extauthz.github.io/v1" and "kind: RouteMap"`,
	} {
		var problems problem.List
		if v, ok := document.ParseOwn("f", []byte(text), "RouteMap", &problems); ok {
			v.About("map").Own("apiVersion", "kind", "routes")
		}
		if got := problems.Error(); got != want {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

// kubectl reads a manifest with sigs.k8s.io/yaml.
func TestDecodeAgreesWithKubectl(t *testing.T) {
	for _, text := range []string{
		"hostNetwork: yes\nhostPID: Off\nnodeName: 'yes'\nhostname: null",
		"volumes: [{secret: {defaultMode: 0644}}, {secret: {defaultMode: 0x1F}}]\npriority: -1_000",
		"containers: [&c {name: a, args: [\"\\\"\\n\"]}, {<<: *c, name: b}]",
	} {
		var problems problem.List
		var got, want corev1.PodSpec
		document.Decode(document.ParseFile("f", []byte(text), &problems)[0], &got)
		err := yaml.Unmarshal([]byte(text), &want)
		if diff := cmp.Diff(want, got); diff != "" || err != nil || len(problems) > 0 {
			t.Errorf("%q: %v, %v\n%s", text, err, problems, diff)
		}
	}
}

func TestDecodeReportsAWrongTypeAndCheckKeysAWrongCase(t *testing.T) {
	for text, want := range map[string]string{
		"spec:\n  nodeName: 1":  "f:2:13: spec.nodeName: expected string, found number",
		"{a: 1, b: 2}":          `f:1:1: warning: unknown field "a" is ignored` + "\n" + `f:1:1: warning: unknown field "b" is ignored`,
		"spec:\n  NodeName: n1": `f:1:1: warning: unknown field "spec.NodeName" is ignored`,
	} {
		var problems problem.List
		var pod corev1.Pod
		v := document.ParseFile("f", []byte(text), &problems)[0]
		ok := document.Decode(v, &pod)
		document.CheckKeys[corev1.Pod](v, &problems)
		if problems.Error() != want || ok != strings.Contains(want, "warning") || pod.Spec.NodeName != "" {
			t.Errorf("%q: got %t, %q, %v", text, ok, pod.Spec.NodeName, problems)
		}
	}
}

// A large document is skipped by its outline, so the outline gives the true kind or none.
func TestAnOutlineNeverGivesAnInnerKind(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"f.yaml", "---\n# a\nspec:\n  kind: Inner\nitems:\n- kind: Inner\n\"kind\": List\r\n", "List"},
		{"f.json", `{"spec": {"kind": "Inner"}, "kind": "List"}`, "List"},
		{"f.yaml", "{spec: {\nkind: Inner\n}, kind: List}", ""},
		{"f.yaml", "spec: a\rkind: List\n", ""},
		{"f.yaml", "spec: &a {kind: List}\n<<: *a\n", ""},
		{"f.json", `{"kind": "Inner"} {"kind": "List"}`, ""},
		{"f.json", `["kind", "Inner"]`, ""},
	} {
		var problems problem.List
		var got string
		outline := document.Split(c.file, []byte(c.text))[0].Outline()
		for _, v := range outline.Parse(&problems) {
			got += v.Fields().Get("kind").Text()
		}
		if got != c.want || (len(outline.Text) == 0) != (c.want == "") || len(problems) > 0 {
			t.Errorf("%q: the outline is %q, %v", c.text, outline.Text, problems)
		}
	}
}
