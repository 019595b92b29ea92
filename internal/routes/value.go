package routes

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Pattern is a regular expression that a whole value must match.
type Pattern struct {
	text  string
	whole *regexp.Regexp
}

func compilePattern(text string) (*Pattern, error) {
	// On its own first, or "a)|(b" would undo the anchors.
	if _, err := regexp.Compile(text); err != nil {
		return nil, err
	}
	whole, err := regexp.Compile(`\A(?:` + text + `)\z`)
	return &Pattern{text, whole}, err
}

// stepsOf estimates the size of a pattern once it is compiled. It is 0 for one that does not parse.
func stepsOf(text string) int64 {
	var steps func(*syntax.Regexp) int64
	steps = func(re *syntax.Regexp) int64 {
		sum := int64(1 + len(re.Rune)/2)
		for _, sub := range re.Sub {
			sum += steps(sub)
		}
		return sum * int64(max(1, re.Min, re.Max))
	}
	if re, err := syntax.Parse(text, syntax.Perl); err == nil {
		return steps(re)
	}
	return 0
}

func (p *Pattern) String() string { return p.text }

// check refuses one value that a backend could read as another. Its errors
// follow the input's name, and do not quote the value, which may be a credential.
func (in *Input) check(value string) error {
	switch {
	case value == "":
		return errors.New("has an empty value")
	case hasControl(value):
		return errors.New("holds a control character")
	case !utf8.ValidString(value):
		return errors.New("is not UTF-8")
	case in.From == fromHeader && !isPrintableASCII(value):
		return errors.New("is not ASCII, and backends differ on a header's charset")
	case len(in.Patterns) == 0 && strings.TrimFunc(value, isBlank) != value:
		return errors.New("starts or ends with a space, which some backends trim")
	case in.inSegment && in.From == fromPath && strings.Trim(value, "/") != value:
		// Such a slash was encoded, and would pass for the one that ends a segment.
		return errors.New("starts or ends with an encoded slash, which only a namespace or a name can hold")
	case in.inPath && in.From == fromHeader && strings.ContainsAny(value, urlSyntax):
		return fmt.Errorf("holds %w, which makes it ambiguous in a nonResourceURL", errURLSyntax)
	}
	for _, pattern := range in.Patterns {
		if !pattern.whole.MatchString(value) {
			return fmt.Errorf("has a value that the route does not admit: it must match %s", pattern)
		}
	}
	return nil
}

// isBlank has the invisible characters that Laravel trims too.
func isBlank(r rune) bool {
	return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == '\u200e'
}

func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f })
}

// dotsAndSlashes is the second decoding that a value gets if a backend passes it on in a URL.
var dotsAndSlashes = strings.NewReplacer("%2e", ".", "%2f", "/", "%5c", "/")

// urlSyntax is ambiguous in a header: nothing says whether a backend takes that for a URL, and so decodes or cuts it.
const urlSyntax = "%;#?"

var (
	errEmptySegment = errors.New("an empty segment")
	errControl      = errors.New("a control character")
	errURLSyntax    = errors.New(`"%", ";", "#" or "?"`)
)

// checkAsPath refuses decoded text that a backend could resolve to another path.
// It takes a whole attribute, as a value may end a segment that a literal starts.
func checkAsPath(text string) error {
	if strings.Contains(text, "//") {
		return errEmptySegment
	}
	return checkSegments(text)
}

// checkSegments is checkAsPath, but leaves empty segments to the caller.
func checkSegments(text string) error {
	switch {
	case hasControl(text):
		return errControl
	case strings.Contains(text, `\`):
		return errors.New("a backslash")
	}
	if strings.Contains(text, "%") {
		text = dotsAndSlashes.Replace(strings.ToLower(text))
	}
	for segment := range strings.SplitSeq(text, "/") {
		// Servlet containers drop what follows a semicolon.
		if name, _, _ := strings.Cut(segment, ";"); name == "." || name == ".." {
			return errors.New("a dot segment")
		}
	}
	return nil
}
