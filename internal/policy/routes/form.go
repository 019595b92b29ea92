package routes

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

var errHiddenForm = errors.New("a form body could override a checked query parameter")

// parameters are those of a query or a form.
type parameters struct {
	values url.Values
	// readings are worked out once, however many keys are checked.
	readings []reading
}

// reading is a key, and what some framework takes it for. Several ignore
// case, or read "x[]" and "[x]" as x. PHP reads "a.b", "a b" and "a[b" as a_b.
type reading struct{ key, whole, base string }

// respell tells whether another key could mean the checked one.
func (p *parameters) respell(checked string) bool {
	if p.readings == nil {
		p.readings = make([]reading, 0, len(p.values))
		for key := range p.values {
			base := strings.TrimLeft(key, "[] ")
			if i := strings.IndexAny(base, "[]\x00"); i >= 0 {
				base = base[:i]
			}
			p.readings = append(p.readings, reading{key, asPHP(key), asPHP(base)})
		}
	}
	meant := asPHP(checked)
	return slices.ContainsFunc(p.readings, func(r reading) bool {
		return r.key != checked && (strings.EqualFold(r.whole, meant) || strings.EqualFold(r.base, meant))
	})
}

func asPHP(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '.' || r == ' ' || r == '[' {
			return '_'
		}
		return r
	}, key)
}

func readQuery(text string) (url.Values, error) {
	if strings.Count(text, "&") >= maxParameters {
		return nil, fmt.Errorf("the query %w", errTooManyParameters)
	}
	query, err := url.ParseQuery(text)
	if err != nil || strings.Contains(text, "#") {
		return nil, errors.New(`ambiguous query: it holds ";", "#" or a malformed percent escape`)
	}
	return query, nil
}

// readForm returns the body's parameters, or an error if there may be some that we cannot see.
func readForm(request *attributes.Request) (url.Values, error) {
	contentType, count := request.Headers.Get("content-type")
	_, lengths := request.Headers.Get("content-length")
	_, transferEncodings := request.Headers.Get("transfer-encoding")
	// Some frameworks take a POST without a type for a form.
	untyped := contentType == "" && strings.EqualFold(request.Method, http.MethodPost) && (lengths+transferEncodings > 0 || request.Body != "")
	if request.BodyKnown && request.Body == "" || count < 2 && !untyped && !mayBeForm(contentType) {
		return nil, nil
	}

	hidden := func(why string) error { return fmt.Errorf("%w, and this one %s", errHiddenForm, why) }
	switch _, encodings := request.Headers.Get("content-encoding"); {
	case !request.BodyKnown && request.Body == "":
		return nil, hidden("was not sent with the check")
	case !request.BodyKnown:
		return nil, hidden("may have been cut short: it is too long, or has no Content-Length")
	case count > 1, encodings > 0, !untyped && utf8MediaType(contentType) != "application/x-www-form-urlencoded":
		return nil, hidden("is not plain application/x-www-form-urlencoded")
	case strings.Count(request.Body, "&") >= maxParameters:
		return nil, hidden(errTooManyParameters.Error())
	}
	form, err := url.ParseQuery(request.Body)
	if err != nil {
		return nil, hidden("is malformed")
	}
	return form, nil
}

func mayBeForm(contentType string) bool {
	lowered := strings.ToLower(contentType)
	return strings.Contains(lowered, "form-") || strings.Contains(lowered, "multipart")
}

// isMultipart goes by the type alone: a check seldom shows whether there is a body, and Go reads one even from a GET.
func isMultipart(request *attributes.Request) bool {
	return slices.ContainsFunc(request.Headers, func(h attributes.Header) bool {
		return h.Name == "content-type" && strings.Contains(strings.ToLower(h.Value), "multipart")
	})
}
