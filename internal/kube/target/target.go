// Package target parses an HTTP request line's method and target, refusing
// every spelling that two servers could read differently.
package target

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

// MaxLength bounds a target. It is above the 60 KiB that Envoy accepts by
// default for all headers together.
const MaxLength = 64 << 10

// Target is an unambiguous request target.
type Target struct {
	// Path is decoded, and keeps a trailing slash.
	Path string
	// Segments are the decoded parts of the path. None is empty.
	Segments []string
	// Query is what follows the first "?", not decoded.
	Query string
}

// maxMethodBytes is far above the longest registered method, which has 17.
const maxMethodBytes = 256

// CheckMethod refuses a method that is not an HTTP token, or is far longer than any.
func CheckMethod(method string) error {
	if len(method) > maxMethodBytes || !httpguts.ValidHeaderFieldName(method) {
		return errors.New("the request has no valid method")
	}
	return nil
}

// ResourceVerb is the verb that a method has on a resource. For any other
// method it is empty, which only the verb "*" matches.
func ResourceVerb(method string, named bool) string {
	switch method {
	case http.MethodGet, http.MethodHead:
		if named {
			return "get"
		}
		return "list"
	case http.MethodDelete:
		if named {
			return "delete"
		}
		return "deletecollection"
	case http.MethodPost:
		return "create"
	case http.MethodPut:
		return "update"
	case http.MethodPatch:
		return "patch"
	}
	return ""
}

// Parse splits and decodes a target. Its errors never quote the target, whose
// query may hold a credential.
func Parse(raw string) (Target, error) { return parse(raw, false) }

// ParseWithSlashes is Parse, except that a segment may hold "%2F".
func ParseWithSlashes(raw string) (Target, error) { return parse(raw, true) }

// ErrEncodedSlash is Parse's error for "%2F".
var ErrEncodedSlash = errors.New("ambiguous path: it holds an encoded slash")

func parse(raw string, withSlashes bool) (Target, error) {
	if len(raw) > MaxLength {
		return Target{}, fmt.Errorf("the path and query are longer than %d bytes", MaxLength)
	}
	if !strings.HasPrefix(raw, "/") {
		return Target{}, errors.New(`the request has no path that starts with "/"`)
	}
	path, query, _ := strings.Cut(raw, "?")
	plain := isPlain(raw)
	if !plain {
		if err := checkCharacters(raw, path); err != nil {
			return Target{}, err
		}
	}
	if path == "/" {
		return Target{Path: path, Query: query}, nil
	}

	segments := strings.Split(strings.TrimSuffix(path[1:], "/"), "/")
	for i, segment := range segments {
		if plain && segment != "" && segment[0] != '.' {
			continue
		}
		decoded, err := decodeSegment(segment)
		if err != nil {
			return Target{}, fmt.Errorf("ambiguous path: it holds %w", err)
		}
		if !withSlashes && strings.Contains(decoded, "/") {
			return Target{}, ErrEncodedSlash
		}
		segments[i] = decoded
	}
	var err error
	if !plain {
		path, err = url.PathUnescape(path)
	}
	return Target{Path: path, Segments: segments, Query: query}, err
}

// unusual marks the bytes that need decoding, or that checkCharacters may refuse.
var unusual = func() (marks [256]bool) {
	for c := range marks {
		marks[c] = c <= ' ' || c > '~' || strings.ContainsRune(`%\;#`, rune(c))
	}
	return marks
}()

func isPlain(raw string) bool {
	for i := range len(raw) {
		if unusual[raw[i]] {
			return false
		}
	}
	return true
}

func checkCharacters(raw, path string) error {
	// No HTTP request line can carry these, in the path or in the query.
	if hasControl(raw) || strings.Contains(raw, " ") {
		return errors.New("the path or query holds a space or a control character")
	}
	// Envoy may have replaced such bytes in what it shows us, but not in what it forwards.
	if !utf8.ValidString(raw) {
		return errors.New("the path or query is not valid UTF-8")
	}
	if i := strings.IndexAny(path, `\;#`); i >= 0 {
		return fmt.Errorf("ambiguous path: it holds %q", path[i])
	}
	return nil
}

func decodeSegment(segment string) (string, error) {
	if strings.Contains(segment, "%") {
		var err error
		if segment, err = url.PathUnescape(segment); err != nil {
			return "", errors.New("a malformed percent escape")
		}
		if strings.Contains(segment, `\`) {
			return "", errors.New("an encoded backslash")
		}
		if hasControl(segment) {
			return "", errors.New("an encoded control character")
		}
	}
	if segment == "" {
		return "", errors.New("an empty segment")
	}
	// A backend may decode a slash, and then resolve what it separates.
	for part := range strings.SplitSeq(segment, "/") {
		if part == "." || part == ".." {
			return "", errors.New("a dot segment")
		}
	}
	return segment, nil
}

func hasControl(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] == 0x7f {
			return true
		}
	}
	return false
}

// FoldHeader spells a lower-case header name as the laxest backend reads it. One that makes a
// variable of it, as CGI does, may take any punctuation for "-". Pseudo-headers stay as they are.
func FoldHeader(name string) string {
	folded := true
	for i := 0; folded && i < len(name); i++ {
		c := name[i]
		folded = 'a' <= c && c <= 'z' || c == '-' || '0' <= c && c <= '9'
	}
	if folded || name[0] == ':' {
		return name
	}
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, name)
}
