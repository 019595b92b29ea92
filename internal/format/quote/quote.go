// Package quote makes text safe to show: visible, and of bounded size.
package quote

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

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

// Append is strconv.AppendQuote, at a fraction of its cost for the usual name.
func Append(out []byte, text string) []byte {
	if quoted, ok := AppendASCII(out, text); ok {
		return quoted
	}
	return strconv.AppendQuote(out, text)
}

// AppendASCII quotes printable ASCII, which Go and JSON write alike. For other text it appends nothing, and returns false.
func AppendASCII(out []byte, text string) ([]byte, bool) {
	quoted, from := append(out, '"'), 0
	for i := plainUpTo(text); i < len(text); i += 1 + plainUpTo(text[i+1:]) {
		if c := text[i]; c != '"' && c != '\\' {
			return out, false
		}
		quoted, from = append(append(quoted, text[from:i]...), '\\'), i
	}
	return append(append(quoted, text[from:]...), '"'), true
}

// plainUpTo returns the position of the first byte that needs more than copying, or else the length.
func plainUpTo(text string) int {
	if len(text) < 8 {
		for i := range len(text) {
			if c := text[i]; c-' ' > '~'-' ' || c == '"' || c == '\\' {
				return i
			}
		}
		return len(text)
	}
	for i := 0; i < len(text); i += 8 {
		i = min(i, len(text)-8) // The last word overlaps the one before.
		if marks := marksOf(text[i : i+8]); marks != 0 {
			return i + bits.TrailingZeros64(marks)/8
		}
	}
	return len(text)
}

// marksOf tests eight bytes at once. The first that needs more than copying has its top bit set, and none before it does.
func marksOf(eight string) uint64 {
	const each = 0x0101010101010101
	word := binary.LittleEndian.Uint64([]byte(eight))
	return (word | (word + each) | (word - each*' ') | ((word ^ each*'"') - each) | ((word ^ each*'\\') - each)) & (each * 0x80)
}

// Printable keeps text from a policy or a request from steering the terminal.
func Printable(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// Lines is Printable for each line of a message.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}
