package manifest

import (
	"encoding/json"
	"os"
	"testing"
	"unicode/utf8"

	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// FuzzParse checks that whatever loads without an error also builds, and that every problem has a place.
func FuzzParse(f *testing.F) {
	for _, name := range []string{"rbac.yaml", "node.yaml"} {
		text, err := os.ReadFile("../../../examples/policy/" + name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text, false)
	}
	f.Add([]byte("kind: List\nitems:\n- &a {apiVersion: v1, kind: Node}\n- <<: *a\n"), false)
	f.Add([]byte(`{"apiVersion":"v1","kind":"PodList","items":[{"metadata":{"name":"p"},"spec":{"nodeName":"n","priority":1e1}}]}`), true)
	f.Fuzz(func(t *testing.T, text []byte, isJSON bool) {
		name := "p.yaml"
		if isJSON {
			name = "p.json"
			var problems problem.List
			if document.ParseFile(name, text, &problems); json.Valid(text) && utf8.Valid(text) && len(text) < 200 && len(problems) > 0 {
				t.Fatalf("valid JSON was refused: %v", problems)
			}
		}
		objects := (&Loader{DefaultNamespace: "default", Advise: true}).parse(new(document.Parser), document.Split(name, text))
		objects.checkDuplicates()
		for _, p := range objects.Problems {
			if p.File != name || p.Line < 1 {
				t.Fatalf("a problem without a place: %v", p)
			}
		}
		if len(objects.Problems.Errors()) == 0 {
			node.New(objects.Graph)
			if _, err := rbac.New(objects.RBAC); err != nil {
				t.Fatalf("loaded, but does not build: %v", err)
			}
		}
	})
}
