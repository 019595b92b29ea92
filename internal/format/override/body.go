package override

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"net/http"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
	"github.com/kube-extauthz/kube-extauthz/internal/format/parameters"
	"github.com/kube-extauthz/kube-extauthz/internal/format/payload"
)

// MayBeInBody tells whether Method would search the request's body.
func MayBeInBody(request *attributes.Request) bool {
	if !strings.EqualFold(request.Method, http.MethodPost) {
		return false
	}
	t, err := payload.TypeOf(request.Headers)
	return err != nil || t.Kind != payload.Opaque
}

// inBody returns the methods that as much of a body as we have names. Its error follows the word "and".
func inBody(request *attributes.Request) ([]string, error) {
	t, err := payload.TypeOf(request.Headers)
	switch {
	case err != nil && payload.MayBe(request.Headers, payload.Form, payload.Multipart, payload.JSON):
		return nil, fmt.Errorf("its Content-Type %w", err)
	case err != nil, t.Kind == payload.Untyped:
		return inParameters(request.Body), nil //nolint:nilerr // Rack takes a type that it cannot read for none.
	case t.Kind == payload.Opaque:
		return nil, nil
	}
	if err := payload.CheckEncoding(request.Headers); err != nil {
		return nil, fmt.Errorf("it %w (if the backend takes no parameter from a body, have the proxy send no body, or give a route form: ignore)", err)
	}
	switch t.Kind {
	case payload.JSON:
		return inJSON(request.Body)
	case payload.Multipart:
		if parts, err := payload.Parts(request.Headers, request.Body); err == nil {
			return inPlainParts(parts), nil
		}
		return inParts(request.Body)
	}
	return inParameters(request.Body), nil
}

// inJSON parses only a body that has the key, or an escape that could be one of its letters.
func inJSON(body string) ([]string, error) {
	signs := []string{`"` + key + `"`, `\u005`, `\u006`, `\u007`}
	if !slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(body, sign) }) {
		return nil, nil
	}
	var wanted jsonbody.Wanted
	wanted.Add(key)
	root, err := wanted.Read(body)
	if err != nil {
		return nil, fmt.Errorf("it %w", err)
	}
	if !root.IsObject() {
		return nil, nil
	}
	var named []string
	field, err := root.Field(key)
	if field != nil {
		named, err = field.Texts()
	}
	if err != nil {
		return nil, fmt.Errorf("its field %s %w", key, err)
	}
	return named, nil
}

// inPlainParts need not search the files, since all backends find the same parts.
func inPlainParts(parts []payload.Part) (named []string) {
	for _, part := range parts {
		if parameters.IsUnder(key, part.Name) {
			named = append(named, part.Content)
		}
	}
	return named
}

// plainPart is the headers of a part, from Content-Disposition on and in lower case, as clients write them.
// A file's name may have ";" and escapes, or else "=": with both, a lax backend could find a second name in it.
var plainPart = regexp.MustCompile(`^content-disposition: ?form-data; ?name=(?:"([^"\\\r\n]*)"|([\w.\[\]-]+))` +
	`(?:; ?filename\*?=(?:"[^"\\\r\n;]*"|"(?:[^"\\\r\n=]|\\["\\])*"|[\w.%'-]+))*` +
	`(?:\r\ncontent-(?:type: ?[\w.+/-]+(?:; ?charset=[\w-]+)?|length: ?\d+|transfer-encoding: ?(?:7bit|8bit|binary)))*$`)

// inParts does not go by the boundary, on which backends differ. It looks at all that could be a part's headers.
func inParts(body string) (named []string, err error) {
	for rest := lowerASCII(body); ; {
		start := strings.Index(rest, "content-")
		if start < 0 {
			return named, nil
		}
		// Rack names a part by its Content-ID if it has no other name.
		if rest = rest[start:]; !strings.HasPrefix(rest, "content-disposition") && !strings.HasPrefix(rest, "content-id") {
			rest = rest[len("content-"):]
			continue
		}
		var headers string
		if headers, rest, _ = strings.Cut(rest, "\r\n\r\n"); !mayName(headers) {
			continue
		}
		match := plainPart.FindStringSubmatch(headers)
		if match == nil {
			return nil, errors.New(`one of its parts is not plainly named: write Content-Disposition: form-data; name="NAME"`)
		}
		if parameters.IsUnder(key, parameters.Unescape(match[1]+match[2])) {
			value, _, _ := strings.Cut(rest, "\r\n--")
			named = append(named, value)
			rest = rest[len(value):]
		}
	}
}

// mayName is false if no unquoting, unfolding or decoding could find the key in a part's headers.
func mayName(headers string) bool {
	kept := strings.Map(func(r rune) rune {
		if r != '*' && (r < 'a' || r > 'z') {
			return -1
		}
		return r
	}, lowerASCII(parameters.Unescape(headers)))
	return strings.Contains(kept, "method") || strings.Count(kept, "name*") > strings.Count(kept, "filename*")
}

// lowerASCII leaves all other bytes as they are, which in an upload need not be text.
func lowerASCII(text string) string {
	lowered := []byte(text)
	for i, c := range lowered {
		if 'A' <= c && c <= 'Z' {
			lowered[i] = c - 'A' + 'a'
		}
	}
	return string(lowered)
}
