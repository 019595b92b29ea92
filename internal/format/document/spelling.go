package document

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// Misspelling says what a word processor or a web page seems to have done to a
// name, so that it matches nothing that it was meant to. It is "" for a sound one.
func Misspelling(name string) string {
	first, _ := utf8.DecodeRuneInString(name)
	last, _ := utf8.DecodeLastRuneInString(name)
	switch {
	// A name may end in an apostrophe.
	case isTypographicQuote(first) || isTypographicQuote(last) && last != '’':
		return `has typographic quotes, which are part of the text: type " in their place`
	case first == ' ' || last == ' ':
		return "starts or ends with a space, which is part of the text"
	}
	for _, r := range name {
		switch {
		case r < utf8.RuneSelf:
		case unicode.In(r, unicode.Cf, unicode.Zs, unicode.Zl, unicode.Zp):
			return fmt.Sprintf("has the invisible character %U: type it again", r)
		case unicode.Is(unicode.Pd, r) || strings.ContainsRune("−…∗⁄ﬀﬁﬂﬃﬄ", r) || r >= '！' && r <= '～':
			return fmt.Sprintf("has %#U, which only looks like ASCII: type it again", r)
		}
	}
	return ""
}

// Retyped undoes a Misspelling, where that plainly gives the name that was meant.
// It leaves alone a name in another script, or with a dash between words, which may be meant as it is.
func Retyped(name string) string {
	if Misspelling(name) == "" {
		return name
	}
	plain := strings.TrimSpace(strings.Map(func(r rune) rune {
		switch {
		case isTypographicQuote(r) || unicode.Is(unicode.Cf, r):
			return -1
		case r == '∗':
			return '*'
		case r == '−' || unicode.Is(unicode.Pd, r) && !strings.Contains(name, " "+string(r)+" "):
			return '-'
		}
		return r
	}, norm.NFKC.String(name)))
	if strings.ContainsFunc(plain, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.TrimSpace(name)
	}
	return plain
}

func isTypographicQuote(r rune) bool {
	return r >= utf8.RuneSelf && unicode.Is(unicode.Quotation_Mark, r)
}

// CheckSpelling warns of each Misspelling in a value, other than in free text.
// It quotes no value, since that may be a credential.
func (v Value) CheckSpelling(into *problem.List) {
	switch v.node.Kind {
	case yaml.MappingNode:
		for _, field := range v.Quietly().Fields().All {
			switch field.Name {
			case "annotations", "managedFields", "message", "description":
			default:
				field.Key.CheckSpelling(into)
				field.Value.CheckSpelling(into)
			}
		}
	case yaml.SequenceNode:
		for _, item := range v.Items() {
			if item.CheckSpelling(into); !item.Present() {
				into.Warnf(item.Position(), `%s: this item has no value, and is read as ""`, v.key)
			}
		}
	default:
		fault := Misspelling(v.node.Value)
		if fault == "" && (v.key == "apiGroups" || v.key == "resources") && strings.ContainsAny(v.node.Value, ",; ") {
			fault = "is one item, and not several: write [a, b]"
		}
		if fault == "" {
			fault = foreignLetter(v.key, v.node.Value)
		}
		// Text warns of these as the file loads.
		if fault != "" && !strings.ContainsFunc(v.node.Value, isInvisible) {
			into.Warnf(v.Position(), "%s: this %s", v.key, fault)
		}
	}
}

// foreignLetter finds the likes of a Cyrillic "о" in the words of an API, which are ASCII. Names may be in any script.
func foreignLetter(key, word string) string {
	switch key {
	case "verbs", "verb", "apiGroups", "apiGroup", "resources", "resource", "subresource":
		for _, r := range word {
			if r >= utf8.RuneSelf {
				return fmt.Sprintf("has %#U, which is not ASCII: type it again", r)
			}
		}
	}
	return ""
}

// CheckFileSpelling is CheckSpelling for each document of a file that parses.
func CheckFileSpelling(file string, text []byte, into *problem.List) {
	for _, root := range ParseFile(file, text, new(problem.List)) {
		root.CheckSpelling(into)
	}
}
