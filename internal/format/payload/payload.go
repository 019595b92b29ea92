// Package payload says what a request's headers promise about its body. It admits
// only the plain forms of Content-Type, on which backends agree.
package payload

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// TypeHeader names the header that TypeOf reads.
const TypeHeader = "content-type"

// OpaqueType is a type from whose bodies no backend takes parameters.
const OpaqueType = "application/octet-stream"

// Kind is how some backend takes parameters from a body.
type Kind uint8

// The kinds of body. Rack takes an Untyped one for a Form, if it comes with a POST.
const (
	Opaque Kind = iota
	Untyped
	Form
	Multipart
	JSON
)

// Type is a Content-Type that every backend reads alike.
type Type struct {
	Kind Kind
	// Name is the type and subtype, in lower case.
	Name string
	// OnlyASCII tells that the charset is not UTF-8, and agrees with it on ASCII alone.
	OnlyASCII bool
}

// The errors follow the words "the Content-Type".
var (
	errRepeated  = errors.New("is sent twice, or under another spelling")
	errHopByHop  = errors.New("is named in Connection, so a proxy would keep it from the backend")
	errNotPlain  = errors.New("is not plain: write type/subtype, and each parameter once, as ; name=value")
	errTwoKinds  = errors.New("names a second type, which some backends would go by")
	errCharset   = errors.New("names a charset in which backends read other text: use UTF-8")
	errEncodings = errors.New("is compressed")
)

// TypeOf reads the Content-Type. Its error follows the words "the Content-Type".
func TypeOf(headers attributes.Headers) (Type, error) {
	text, lines := "", 0
	for _, h := range headers {
		switch {
		case h.Name == TypeHeader && lines == 0:
			text, lines = h.Value, 1
		case isTypeHeader(h.Name):
			return Type{}, errRepeated
		case h.Name == "connection" && httpguts.HeaderValuesContainsToken([]string{h.Value}, TypeHeader):
			return Type{}, errHopByHop
		}
	}
	if text = trim(text); text == "" {
		return Type{Kind: Untyped}, nil
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r < ' ' && r != '\t' }) {
		return Type{}, errNotPlain
	}
	return parse(strings.ToLower(text))
}

func isTypeHeader(name string) bool {
	return len(name) == len(TypeHeader) && target.FoldHeader(name) == TypeHeader
}

func trim(text string) string { return strings.Trim(text, " \t") }

// maxParameters is far above the two or three that any registered type has.
const maxParameters = 16

func parse(text string) (Type, error) {
	name, parameters, _ := strings.Cut(text, ";")
	t := Type{Name: trim(name)}
	if main, sub, _ := strings.Cut(t.Name, "/"); !isWord(main) || !isWord(sub) {
		return Type{}, errNotPlain
	}
	kinds := kindsIn(t.Name)
	if len(kinds) > 0 {
		t.Kind = kinds[0]
	}
	// A multipart body starts with its boundary, so it is no JSON whatever its parts are said to be.
	if slices.ContainsFunc(kindsIn(text), func(k Kind) bool { return k != t.Kind && (t.Kind != Multipart || k != JSON) }) {
		return Type{}, errTwoKinds
	}

	var seen []string
	for parameter := range strings.SplitSeq(parameters, ";") {
		if parameter = trim(parameter); parameter == "" {
			continue
		}
		key, written, _ := strings.Cut(parameter, "=")
		value, ok := plainValue(written)
		// Some backends only search the header for the word.
		hidesCharset := key != "charset" && strings.Contains(parameter, "charset")
		if !ok || !isWord(key) || hidesCharset || slices.Contains(seen, key) || len(seen) == maxParameters {
			return Type{}, errNotPlain
		}
		seen = append(seen, key)
		if key == "charset" && value != "utf-8" && value != "utf8" {
			if t.OnlyASCII = extendsASCII.MatchString(value); !t.OnlyASCII {
				return Type{}, errCharset
			}
		}
	}
	return t, nil
}

// extendsASCII matches charsets of one byte to a character. Apache's HTTP client labels forms as ISO-8859-1.
var extendsASCII = regexp.MustCompile(`^((us-)?ascii|latin-?1|iso[-_]?8859[-_]\d\d?|(windows-|cp)125\d)$`)

// isWord leaves out the "*" of RFC 2231, which only some backends know.
func isWord(text string) bool {
	return text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789!#$&^_.+-") == ""
}

// plainValue takes a value with or without quotes. Clients leave boundaries unquoted that are no tokens.
func plainValue(written string) (value string, ok bool) {
	forbidden := "\"\\ \t"
	if value = written; len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
		value, forbidden = value[1:len(value)-1], `"\`
	}
	// Browsers send codecs=vp8,opus. With a slash, it could be two headers that a proxy joined.
	mayBeTwo := strings.Contains(value, ",") && strings.Contains(value, "/")
	return value, written != "" && !mayBeTwo && !strings.ContainsAny(value, forbidden)
}

// kindsIn searches text in lower case as the laxest backends do. Laravel finds JSON in "text/plain; a=/json".
func kindsIn(text string) (kinds []Kind) {
	if strings.Contains(text, "urlencoded") {
		kinds = append(kinds, Form)
	}
	if strings.Contains(text, "multipart") || strings.Contains(text, "form-data") {
		kinds = append(kinds, Multipart)
	}
	if strings.Contains(text, "/json") || strings.Contains(text, "+json") || strings.Contains(text, "/x-json") {
		kinds = append(kinds, JSON)
	}
	return kinds
}

// MayBe tells whether some backend could take the body for one of these kinds, however odd its type is.
func MayBe(headers attributes.Headers, kinds ...Kind) bool {
	return slices.ContainsFunc(headers, func(h attributes.Header) bool {
		return isTypeHeader(h.Name) && slices.ContainsFunc(kindsIn(strings.ToLower(h.Value)), func(k Kind) bool { return slices.Contains(kinds, k) })
	})
}

// CheckEncoding refuses a body that the backend would unpack first. Its error follows the words "the body".
func CheckEncoding(headers attributes.Headers) error {
	if encoding, lines := headers.Get("content-encoding"); lines > 1 || lines == 1 && !strings.EqualFold(trim(encoding), "identity") {
		return errEncodings
	}
	return nil
}

// IsEmpty tells that the request surely has no body.
func IsEmpty(request *attributes.Request) bool { return request.BodyKnown && request.Body == "" }

// IsAnnounced tells that the check shows some sign of a body. Without one there may still be a
// body: Envoy does not show that a request is chunked, and Caddy and Traefik show no length either.
func IsAnnounced(request *attributes.Request) bool {
	length, lengths := request.Headers.Get("content-length")
	_, encodings := request.Headers.Get("transfer-encoding")
	return request.Body != "" || encodings > 0 || lengths > 1 || lengths == 1 && length != "0"
}
