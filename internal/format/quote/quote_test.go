package quote_test

import (
	"encoding/json"
	"strconv"
	"testing"
	"unicode/utf8"

	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
)

func TestQuotingAgreesWithTheLibraries(t *testing.T) {
	for c := range 256 {
		for _, text := range []string{string([]byte{byte(c)}), `a"` + string(rune(c)) + `\b`, ""} {
			want, _ := json.Marshal(text)
			if got := quote.AppendJSON([]byte("x"), text); string(got) != "x"+string(want) {
				t.Errorf("got %s, want x%s", got, want)
			}
			var read string
			if got := quote.AppendReadableJSON(nil, text); json.Unmarshal(got, &read) != nil || read != string([]rune(text)) || !utf8.Valid(got) {
				t.Errorf("got %s for %q", got, text)
			}
			if got := quote.Append([]byte("x"), text); string(got) != "x"+strconv.Quote(text) {
				t.Errorf("got %s, want x%q", got, text)
			}
		}
	}
}

func TestWhatSteersATerminalIsEscaped(t *testing.T) {
	const text, want = "\x1b\x7f\u009b\u202e\u2028\U000e0041 é😀", `"\u001b\u007f\u009b\u202e\u2028\udb40\udc41 é😀"`
	if got := quote.AppendReadableJSON(nil, text); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCut(t *testing.T) {
	for text, want := range map[string]string{"12345678": "12345678", "123456789": "12345...", "1234ééé": "1234...", "\x80\x80\x80\x80\x80\x80\x80\x80\x80": "\x80\x80..."} {
		if got := quote.Cut(text, 8); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
