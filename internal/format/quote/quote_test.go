package quote_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
)

func TestWhatSteersATerminalIsEscaped(t *testing.T) {
	const text, want = "\x1b\x7f\u009b\u202e\u2028\U000e0041 é😀", `"\u001b\u007f\u009b\u202e\u2028\udb40\udc41 é😀"`
	var got strings.Builder
	if err := json.NewEncoder(quote.Visible{To: &got}).Encode(text); err != nil || got.String() != want+"\n" {
		t.Errorf("got %s and %v, want %s", &got, err, want)
	}
	if size := quote.VisibleSize(text); size != len(want)-len(`""`) {
		t.Errorf("the size is given as %d", size)
	}
}

func TestCut(t *testing.T) {
	for text, want := range map[string]string{"12345678": "12345678", "123456789": "12345...", "1234ééé": "1234...", "\x80\x80\x80\x80\x80\x80\x80\x80\x80": "\x80\x80..."} {
		if got := quote.Cut(text, 8); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAppendAgreesWithStrconvForEachByteInEachPlace(t *testing.T) {
	for _, around := range []string{"a", "!", "]", "~", `"`} {
		for place := range 20 {
			for c := range 256 {
				text := []byte(strings.Repeat(around, 20))
				text[place] = byte(c)
				if got, want := string(quote.Append([]byte("x"), string(text))), "x"+strconv.Quote(string(text)); got != want {
					t.Fatalf("got %s, want %s", got, want)
				}
			}
		}
	}
}
