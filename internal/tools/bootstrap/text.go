package bootstrap

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// checkPrintable keeps a value on its line: a comment has no way to escape a line break.
func checkPrintable(value string) error {
	if !utf8.ValidString(value) || strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return fmt.Errorf("%q holds a line break, or another character that cannot be printed", value)
	}
	return nil
}

var (
	// plainScalar admits an IPv4 address, a name, a path and a flag.
	plainScalar = regexp.MustCompile(`^(\d+(\.\d+){3}|[a-z/][\w./-]*|--[a-z][\w./=:-]*\w)$`)
	// keyword is what YAML 1.1 reads as no string.
	keyword   = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
	plainWord = regexp.MustCompile(`^[\w./=:,-]+$`)
)

// scalar writes text as a YAML string.
func scalar(text string) string {
	if plainScalar.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	return quoted(text)
}

// quoted relies on YAML's having all of Go's escapes, but for that of a stray byte.
func quoted(text string) string { return strconv.Quote(strings.ToValidUTF8(text, "?")) }

// ShellWord writes text as one word of a command.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
