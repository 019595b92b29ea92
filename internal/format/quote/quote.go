// Package quote quotes text as strconv and encoding/json do, with a short cut
// for the plain ASCII that nearly every name is.
package quote

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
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

// Visible passes on lines of JSON, each in one write. It escapes the characters that steer a
// terminal or the direction of text, and those that cannot be seen. It replaces invalid UTF-8.
type Visible struct{ To io.Writer }

func (v Visible) Write(line []byte) (int, error) {
	visible := line
	if slices.ContainsFunc(line, func(c byte) bool { return c > '~' }) {
		visible = make([]byte, 0, len(line))
		for _, r := range string(line) {
			if r == '\n' || !isHidden(r) {
				visible = utf8.AppendRune(visible, r)
				continue
			}
			for _, unit := range utf16.AppendRune(nil, r) {
				visible = fmt.Appendf(visible, `\u%04x`, unit)
			}
		}
	}
	_, err := v.To.Write(visible)
	return len(line), err
}

// MaxGrowth is how many bytes of JSON one byte of text can become.
const MaxGrowth = len(`\u0000`)

// VisibleSize is the most that text takes as a JSON string, without its quotes, after Visible.
func VisibleSize(text string) (size int) {
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			size += 2
		case isHidden(r) || r == utf8.RuneError:
			size += MaxGrowth * utf16.RuneLen(r)
		default:
			size += utf8.RuneLen(r)
		}
	}
	return size
}

func isHidden(r rune) bool {
	return r < ' ' || r > '~' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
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
