package document_test

import (
	"reflect"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	kubectlyaml "sigs.k8s.io/yaml"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

func FuzzFormattedTextStaysText(f *testing.F) {
	for _, text := range []string{
		"", "no", "Y", "Off", "~", "null", "1e3", "0o7", "0x1f", "1_000", "1:30", ".inf", "2027-06-30", "2027-06-30T00:00:00Z", "<<", "=",
		"*", "!a", "&a", "a: b\n- c", "\n a\n", "a\nb\n\n", " a", "a #b", "a,b", "a:b", "a?b", "{a}", "---", "\x1b[2J", "a\tb", "\u202e", "\u2028", "\ufeff", "é",
		strings.Repeat("long text ", 40),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			t.Skip("YAML has no such text")
		}
		written := document.Format(struct {
			One  string
			List []string
		}{text, []string{text}})
		if strings.ContainsFunc(written, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("not printable: %q", written)
		}

		var problems problem.List
		root, _ := document.ParseOne("f.yaml", []byte(written), "object", &problems)
		if len(problems) > 0 {
			t.Fatalf("%v in:\n%s", problems, written)
		}
		fields := root.Fields()
		if one, item := fields.Get("one").Text(), fields.Get("list").Items()[0].Text(); one != text || item != text || len(problems.Errors()) > 0 {
			t.Errorf("we read %q and %q, with %v, from:\n%s", one, item, problems, written)
		}
		var theirs map[string]any
		err := kubectlyaml.Unmarshal([]byte(written), &theirs)
		if err != nil || !reflect.DeepEqual(theirs, map[string]any{"one": text, "list": []any{text}}) {
			t.Errorf("kubectl reads %#v, %v, from:\n%s", theirs, err, written)
		}
	})
}
