package policyrule

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Includes tells whether a request with one verb, in lower case, can read or do all that one with the other can.
func Includes(verb, other string) bool {
	switch verb {
	case "get":
		return other == "head"
	case "head", "list":
		return other == "get" // HEAD runs a GET.
	case "watch":
		return other == "get" || other == "list"
	case "update", "put":
		return other == "patch"
	case "patch":
		return other == "update" || other == "put"
	case "deletecollection":
		return other == "delete"
	}
	return false
}

// PatternsDeny is PatternsMatch for a deny rule, which ignores case.
func PatternsDeny(patterns []string, value string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		rest, ok := CutPrefixFold(value, strings.TrimRight(pattern, "*"))
		return ok && (rest == "" || IsPattern(pattern))
	})
}

// CutPrefixFold is strings.CutPrefix in any case. Unlike strings.EqualFold it also
// joins Turkish's four forms of "i", as a backend does that compares in upper or lower case.
func CutPrefixFold(text, prefix string) (rest string, ok bool) {
	for _, want := range prefix {
		got, size := utf8.DecodeRuneInString(text)
		if size == 0 || got != want && fold(got) != fold(want) {
			return "", false
		}
		text = text[size:]
	}
	return text, true
}

func fold(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }
