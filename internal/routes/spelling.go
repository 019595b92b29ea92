package routes

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// Backends differ in when a request has a route's literal. Express and ASP.NET ignore its case,
// and Express compares a path before it decodes it. This file finds the requests for which that matters.

var errPathCase = errors.New("ambiguous path: a backend that ignores case would take it for another route's (if it does not, give this route caseSensitive: true)")

func foldCase(text string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, text)
}

// foldAll returns the texts themselves if that changes none.
func foldAll(texts []string) (folded []string, changed bool) {
	folded = texts
	for i, text := range texts {
		if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII || 'A' <= r && r <= 'Z' }) {
			continue
		}
		if !changed {
			folded, changed = slices.Clone(texts), true
		}
		folded[i] = foldCase(text)
	}
	return folded, changed
}

func (s Shape) folded() Shape {
	folded := slices.Clone(s)
	for i := range folded {
		folded[i].Literal = foldCase(folded[i].Literal)
	}
	return folded
}

func (s Shape) hasCapitals() bool {
	return slices.ContainsFunc(s, func(segment Segment) bool { return segment.Literal != foldCase(segment.Literal) })
}

// hasLiteralAt takes the position of a segment among that many, which fit.
func (s Shape) hasLiteralAt(position, count int) bool {
	for i, segment := range s {
		if start, _ := s.span(i, count); start == position && segment.Variable == "" {
			return true
		}
	}
	return false
}

// losesTo takes segments that fit the shape if case is ignored, and that fit chosen as they are. It tells whether
// a variable of chosen took one for its case alone. Two literals that differ only in case are the author's choice.
func (s Shape) losesTo(chosen Shape, segments []string) bool {
	for i, segment := range s {
		start, _ := s.span(i, len(segments))
		if segment.Variable == "" && segment.Literal != segments[start] && !chosen.hasLiteralAt(start, len(segments)) {
			return true
		}
	}
	return false
}

// checkPathCase refuses /orders/EXPORT for /orders/{id}, if /orders/export comes first or claims a key.
func (m *Map) checkPathCase(q query, chosen *Route) error {
	segments := q.segments
	folded, changed := foldAll(segments)
	if chosen.CaseSensitive || !changed && m.caseless == &m.exact {
		return nil
	}
	q = query{host: q.host, method: q.method, preflight: q.preflight, segments: folded}
	var rivals []*Route
	if first := m.caseless.plain.first(&q); first != nil && first.position < chosen.position {
		rivals = slices.DeleteFunc(m.caseless.plain.all(q), func(r *Route) bool { return r.position > chosen.position })
	}
	for _, rival := range append(rivals, m.caseless.claimants.all(q)...) {
		if rival.Match.Path.losesTo(chosen.Match.Path, segments) {
			return errPathCase
		}
	}
	return nil
}

// checkValueCase refuses ?op=WIPE for a route that takes any op, if an earlier one selects on op=wipe.
func (r *matcher) checkValueCase(earlier, chosen *Route) error {
	var lost *claim
	for i := range earlier.Match.Selectors {
		s := &earlier.Match.Selectors[i]
		c, taken := r.claims[s.Place], chosen.Match.selector(s.Place)
		if taken == nil {
			return nil
		}
		if s.takesAll() {
			continue
		}
		fits := false
		for _, value := range c.takeApart() {
			if s.Value.fitsBy(value.segments, equalButForCase) {
				if fits = true; s.Value.losesTo(taken.Value, value.segments) {
					lost = c
				}
			}
		}
		if !fits {
			return nil
		}
	}
	if lost != nil && !chosen.CaseSensitive {
		return lost.fault(fmt.Errorf("differs only in case from what the route %s selects on", earlier.Name))
	}
	return nil
}

func equalButForCase(a, b string) bool {
	// No character is more than three times as long as its other case.
	return a == b || len(b) <= 3*len(a) && strings.EqualFold(a, b)
}

// undecoded returns the segments for a backend that compares before it decodes, if it would miss one of the route's
// literals. To Express, /orders/%65xport is the order "export".
func undecoded(target string, segments []string, route *Route) []string {
	path, _, _ := strings.Cut(target, "?")
	if !strings.Contains(path, "%") {
		return nil
	}
	var missed []string
	for i, written := range strings.Split(path[1:], "/")[:len(segments)] {
		if written != segments[i] && !strings.EqualFold(written, url.PathEscape(segments[i])) && route.Match.Path.hasLiteralAt(i, len(segments)) {
			if missed == nil {
				missed = slices.Clone(segments)
			}
			missed[i] = anything
		}
	}
	return missed
}
