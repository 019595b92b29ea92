package document

import (
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// Whenever each piece parses, together they are the items of the whole.
func FuzzCutItems(f *testing.F) {
	for _, text := range []string{"items:\n- a: PAD\n- b\nkind: List", "{items: [{a: PAD}, 'b,', c], kind: List}", `{"items": ["PAD", 1]}`, "a: '\nitems:\n- PAD\n- b\n'"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var problems problem.List
		chunk := Split("f", []byte(strings.Replace(text, "PAD", strings.Repeat("x", pieceSize), 3)))[0]
		_, pieces, ok := chunk.CutItems(&problems)
		if !ok {
			return
		}
		var got, want []byte
		for piece := range pieces {
			values := piece.Parse(&problems)
			if len(values) != 1 || len(problems) > 0 {
				return
			}
			for _, item := range values[0].Quietly().Items() {
				got = item.appendJSON(got)
			}
		}
		whole := chunk.Parse(&problems)
		if len(whole) != 1 {
			return
		}
		for _, item := range whole[0].Quietly().Fields().Get("items").Items() {
			want = item.appendJSON(want)
		}
		if string(got) != string(want) {
			t.Errorf("%q differs in pieces", text)
		}
	})
}
