package document

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

const plainSample = `---
# A comment
apiVersion: rbac.authorization.k8s.io/v1
metadata:   # another
  name: system:node
  "quoted key": 'a "b" # c'
  creationTimestamp: null

  generation: 12
rules:
- apiGroups: ["", apps, ]
  verbs:
    - get
    - "*"
-   resources: [ ]
    urls:
    - /a/* # trailing
    - [713c67a9-1305-47db-ae03-a5a6ed9dc407, true, no, 0]
`

func dump(n *yaml.Node) string {
	text := fmt.Sprintf("(%d %s %d %q %d:%d", n.Kind, n.ShortTag(), n.Style, n.Value, n.Line, n.Column)
	for _, child := range n.Content {
		text += " " + dump(child)
	}
	return text + ")"
}

// compareWithLibrary tells whether the plain parser took the text.
func compareWithLibrary(t *testing.T, p *plainParser, text string) bool {
	got := p.parse([]byte(text))
	if got == nil {
		return false
	}
	want, fault := parseYAML([]byte(text))
	if fault != nil || len(want) != 1 {
		t.Fatalf("took %q, of which the library says: %d documents, %v", text, len(want), fault)
	}
	if dump(got) != dump(want[0]) {
		t.Fatalf("%q:\n got %s\nwant %s", text, dump(got), dump(want[0]))
	}
	return true
}

func TestPlainParserAgreesWithTheLibrary(t *testing.T) {
	var p plainParser
	if !compareWithLibrary(t, &p, plainSample) || !compareWithLibrary(t, &p, strings.ReplaceAll(plainSample, "\n", "\r\n")) {
		t.Fatal("the sample is left to the library")
	}
	pieces := []string{"", "N", "T", ".", "e", "-", " ", "  ", "\n", "\n  ", "\n- ", "- ", ":", ": ", "#", " #", "'", "\"", "[", "]", ",", "a", "0", "---\n", "...\n", "\t", "\r", "&", "*", "|", "{"}
	random, taken := rand.New(rand.NewPCG(1, 1)), 0
	const tries = 30_000
	for range tries {
		text := plainSample
		for range 1 + random.IntN(3) {
			at := random.IntN(len(text) - 3)
			text = text[:at] + pieces[random.IntN(len(pieces))] + text[at+random.IntN(3):]
		}
		if compareWithLibrary(t, &p, text) {
			taken++
		}
	}
	if taken < tries/20 {
		t.Errorf("only %d of %d edited samples were taken", taken, tries)
	}
}

func FuzzPlainParser(f *testing.F) {
	f.Add(plainSample)
	f.Add("  - a: b\n  - c\n")
	f.Add("a:\n- b:\n  - c: d\n  e: f\ng: h")
	f.Fuzz(func(t *testing.T, text string) { compareWithLibrary(t, new(plainParser), text) })
}
