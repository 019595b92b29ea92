package policyrule

import (
	"regexp"
	"slices"
	"strings"
)

// IsPattern tells whether a namespace or name of ours stands for all that start as it does.
func IsPattern(text string) bool { return strings.HasSuffix(text, "*") }

// MisplacesStar tells whether the text has a "*" elsewhere than at its end.
func MisplacesStar(text string) bool { return strings.Contains(strings.TrimSuffix(text, "*"), "*") }

// PatternsReach is for a deny rule: it tells whether any of the patterns, or plain texts, matches the value.
func PatternsReach(patterns []string, value string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return PathMatches(pattern, value) })
}

// PatternsGrant is PatternsReach, but a pattern matches no value with a
// dot segment: a backend may resolve "docs/../secret" to what "docs/*" does not cover.
func PatternsGrant(patterns []string, value string) bool {
	return PatternsReach(patterns, value) && (!hasDotSegment(value) || !IsPattern(value) && slices.Contains(patterns, value))
}

const (
	// escape is a percent sign that has been encoded any number of times.
	escape = `%(25)*`
	slash  = `[/\\]|` + escape + `(2f|5c)`
	// Backends drop white space at a segment's end, and cut at the rest.
	padding = `(\s|` + escape + `20)*`
	cut     = `[;?#\x00]|` + escape + `(3b|3f|23|00)`
)

var dotSegment = regexp.MustCompile(`(?i)(^|` + slash + `)(\.|` + escape + `2e){1,2}` + padding + `($|` + slash + `|` + cut + `)`)

func hasDotSegment(value string) bool {
	return strings.ContainsAny(value, ".%") && dotSegment.MatchString(value)
}
