package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// kind is in the order in which OpenAPI prefers a match.
type kind uint8

const (
	literal kind = iota
	// custom is a parameter and a custom method, as "{id}:cancel".
	custom
	// mixed has a parameter and more, as "{name}.json". A route can only match it as a variable.
	mixed
	variable
)

// segment's text is a literal's, decoded, or the name of its first parameter.
type segment struct {
	kind kind
	text string
	// method is the custom method that ends the path, with its colon. A mixed segment may have one too.
	method string
}

type path []segment

var (
	parameter    = regexp.MustCompile(`\{([^{}]+)\}`)
	customMethod = regexp.MustCompile(`(\{[^{}/]+\})([^{}/]*)(:\w[\w.-]*)/?$`)
)

func parsePath(template string) (path, error) {
	if !strings.HasPrefix(template, "/") {
		return nil, errors.New(`it does not start with "/"`)
	}
	if template == "/" {
		return nil, nil
	}
	var p path
	for text := range strings.SplitSeq(strings.TrimSuffix(template[1:], "/"), "/") {
		plain := parameter.ReplaceAllString(text, "x")
		if strings.ContainsAny(plain, "{}?") {
			return nil, errors.New("it holds a stray brace or question mark")
		}
		parsed, err := target.Parse("/" + strings.ReplaceAll(plain, " ", "%20") + "/")
		if err != nil {
			return nil, fmt.Errorf("every request for it would be refused: %w", err)
		}
		switch match := parameter.FindStringSubmatch(text); {
		case match == nil:
			p = append(p, segment{kind: literal, text: parsed.Segments[0]})
		case match[0] == text:
			p = append(p, segment{kind: variable, text: match[1]})
		default:
			p = append(p, segment{kind: mixed, text: match[1]})
		}
	}
	if match := customMethod.FindStringSubmatch(template); match != nil {
		last := &p[len(p)-1]
		last.method = match[3]
		if match[2] == "" && strings.HasSuffix(template, "/"+match[0]) {
			last.kind = custom
		}
	}
	return p, nil
}

// method is the path's custom method, or empty.
func (p path) method() string {
	if len(p) == 0 {
		return ""
	}
	return p[len(p)-1].method
}

// compare puts literals first, then custom methods, then variables. Paths that a route cannot tell apart are equal.
func (p path) compare(other path) int {
	a, b := p.method(), other.method()
	if order := p.compareSegments(other); order != 0 {
		return order
	}
	if a == "" || b == "" {
		return strings.Compare(b, a)
	}
	return strings.Compare(a, b)
}

// compareSegments is compare without the custom methods.
func (p path) compareSegments(other path) int {
	return slices.CompareFunc(p, other, func(a, b segment) int {
		if a.kind == literal && b.kind == literal {
			return strings.Compare(a.text, b.text)
		}
		return cmp.Compare(min(a.kind, custom), min(b.kind, custom))
	})
}

// yieldsTo tells whether some request matches both paths, and other has as good a claim to it.
func (p path) yieldsTo(other path) bool {
	if len(p) != len(other) {
		return false
	}
	yields := false
	for i := range p {
		if p[i].kind == literal && other[i].kind == literal && p[i].text != other[i].text {
			return false
		}
		yields = yields || other[i].kind < p[i].kind
	}
	return yields
}

var (
	notInName    = regexp.MustCompile(`[^A-Za-z0-9_-]`)
	leadingColon = regexp.MustCompile(`^:`)
)

// pattern returns each segment as a route map writes it, without a custom method.
func (p path) pattern() []string {
	texts, used := make([]string, len(p)), uniqueNames{}
	for i, s := range p {
		if s.kind == literal {
			// A route map warns of a leading colon, as a variable in another notation.
			texts[i] = leadingColon.ReplaceAllString(escape(s.text), "%3A")
		} else {
			texts[i] = "{" + used.take(notInName.ReplaceAllString(s.text, "_")) + "}"
		}
	}
	return texts
}

// escape percent-encodes whatever a route map or a role could read as more than text, such as "{" and "*".
func escape(text string) string {
	var escaped strings.Builder
	for _, c := range []byte(text) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("-_.~:@$", c) >= 0 {
			escaped.WriteByte(c)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
	}
	return escaped.String()
}

// uniqueNames counts how often each name was asked for.
type uniqueNames map[string]int

func (u uniqueNames) take(name string) string {
	if u[name]++; u[name] == 1 {
		return name
	}
	return u.take(fmt.Sprintf("%s-%d", name, u[name]))
}
