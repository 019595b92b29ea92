package routes

import (
	"net/url"
	"slices"
	"strings"
)

// Shape is a template of segments, for a path or for a value that is divided by slashes.
type Shape []Segment

// Segment is a literal, or else a Variable for one segment or for the Rest.
type Segment struct {
	Literal, Variable string
	// Rest takes any number of segments at the end of a Shape, and one or more elsewhere.
	Rest bool
	// CustomMethod follows the variable and a colon. Only the last segment can have one.
	CustomMethod string
}

// rest is the position of the one segment that can take several, or -1.
func (s Shape) rest() int {
	return slices.IndexFunc(s, func(segment Segment) bool { return segment.Rest })
}

func (s Shape) find(variable string) int {
	return slices.IndexFunc(s, func(segment Segment) bool { return segment.Variable == variable })
}

func (s Shape) varies() bool {
	return slices.ContainsFunc(s, func(segment Segment) bool { return segment.Variable != "" })
}

func (s Shape) customMethod() string {
	if len(s) == 0 {
		return ""
	}
	return s[len(s)-1].CustomMethod
}

// span is where the segment at i lies in a text of that many segments.
func (s Shape) span(i, count int) (start, end int) {
	switch rest := s.rest(); {
	case rest < 0 || i < rest:
		return i, i + 1
	case i == rest:
		return i, i + 1 + count - len(s)
	}
	return i + count - len(s), i + 1 + count - len(s)
}

func (s Shape) fits(segments []string) bool {
	return s.fitsBy(segments, func(literal, segment string) bool { return literal == segment })
}

func (s Shape) fitsBy(segments []string, equal func(literal, segment string) bool) bool {
	rest, least := s.rest(), len(s)
	if rest >= 0 && rest == len(s)-1 && s.customMethod() == "" {
		least--
	}
	if len(segments) < least || rest < 0 && len(segments) > least {
		return false
	}
	for i, segment := range s {
		if start, _ := s.span(i, len(segments)); segment.Variable == "" && !equal(segment.Literal, segments[start]) {
			return false
		}
	}
	if method := s.customMethod(); method != "" {
		name, ok := strings.CutSuffix(segments[len(segments)-1], ":"+method)
		return ok && name != ""
	}
	return true
}

// valueOf takes segments that fit.
func (s Shape) valueOf(variable string, segments []string) string {
	i := s.find(variable)
	start, end := s.span(i, len(segments))
	value := strings.Join(segments[start:end], "/")
	if method := s[i].CustomMethod; method != "" {
		return strings.TrimSuffix(value, ":"+method)
	}
	return value
}

// String returns the shape as it is written, without the slash that starts a path.
func (s Shape) String() string {
	texts := make([]string, len(s))
	for i, segment := range s {
		switch {
		case segment.Rest:
			texts[i] = "{" + segment.Variable + "...}"
		case segment.Variable != "":
			texts[i] = "{" + segment.Variable + "}"
		default:
			texts[i] = url.PathEscape(segment.Literal)
		}
		if segment.CustomMethod != "" {
			texts[i] += ":" + segment.CustomMethod
		}
	}
	return strings.Join(texts, "/")
}
