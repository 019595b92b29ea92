// Package quote quotes text as strconv and encoding/json do, with a short cut
// for the plain ASCII that nearly every name is.
package quote

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// special marks the bytes that any of the functions here may escape.
var special = func() (marks [256]bool) {
	for c := range marks {
		marks[c] = c < ' ' || c > '~' || strings.ContainsRune(`"\<>&`, rune(c))
	}
	return marks
}()

// plainPrefix counts the bytes before the first special one.
func plainPrefix(text string) (length int) {
	for length < len(text) && !special[text[length]] {
		length++
	}
	return length
}

// Append is strconv.AppendQuote.
func Append(out []byte, text string) []byte {
	if plainPrefix(text) < len(text) {
		return strconv.AppendQuote(out, text)
	}
	return append(append(append(out, '"'), text...), '"')
}

// AppendJSON appends what json.Marshal gives for the text.
func AppendJSON(out []byte, text string) []byte {
	quoted, plainFrom := append(out, '"'), 0
	for i := plainPrefix(text); i < len(text); i += 1 + plainPrefix(text[i+1:]) {
		if c := text[i]; c != '"' && c != '\\' {
			encoded, _ := json.Marshal(string([]byte(text))) //nolint:errcheck // A string always marshals. The copy keeps callers' text off the heap.
			return append(out, encoded...)
		}
		quoted, plainFrom = append(append(quoted, text[plainFrom:i]...), '\\'), i
	}
	return append(append(quoted, text[plainFrom:]...), '"')
}

// AppendReadableJSON appends a JSON string that escapes only what JSON or a
// terminal would act on, so that a search for the text finds it. It replaces invalid UTF-8.
func AppendReadableJSON(out []byte, text string) []byte {
	out = append(out, '"')
	for {
		plain := plainPrefix(text)
		if out, text = append(out, text[:plain]...), text[plain:]; text == "" {
			return append(out, '"')
		}
		r, size := utf8.DecodeRuneInString(text)
		switch text = text[size:]; r {
		case '"', '\\':
			out = append(out, '\\', byte(r))
		case '\n':
			out = append(out, `\n`...)
		default:
			out = AppendVisible(out, r)
		}
	}
}

// AppendVisible appends a character of a JSON string. It escapes those that steer
// a terminal or the direction of text, and those that cannot be seen.
func AppendVisible(out []byte, r rune) []byte {
	if !unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
		return utf8.AppendRune(out, r)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		out = fmt.Appendf(out, `\u%04x`, unit)
	}
	return out
}

// Cut shortens text to at most that many bytes, between characters, and then ends it in "...".
func Cut(text string, bytes int) string {
	const mark = "..."
	if len(text) <= bytes {
		return text
	}
	end := bytes - len(mark)
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(text[end]); back++ {
		end--
	}
	return text[:end] + mark
}
