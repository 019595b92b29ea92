// Package parameters reads a query or a URL-encoded form. It gives a parameter's values only if
// every backend finds the same ones. No error quotes the text, which may hold a credential.
package parameters

import (
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

// ErrRespelt follows the name of a parameter or a header.
var ErrRespelt = errors.New("is also sent under another spelling")

var errMalformed = errors.New(`holds ";" or a malformed percent escape`)

// List is the parameters of one query or form.
type List []parameter

type parameter struct {
	// written is all of it, not decoded.
	written, key, value string
	outline             outline
}

// Parse takes up to that many parameters, empty ones included. Its error follows the words "the query" or "the form".
func Parse(text string, limit int) (List, error) {
	count := strings.Count(text, "&") + 1
	if count > limit {
		return nil, fmt.Errorf("has more than %d parameters", limit)
	}
	list := make(List, 0, count)
	for written := range strings.SplitSeq(text, "&") {
		if written == "" {
			continue
		}
		writtenKey, writtenValue, _ := strings.Cut(written, "=")
		key, keyErr := url.QueryUnescape(writtenKey)
		value, valueErr := url.QueryUnescape(writtenValue)
		if keyErr != nil || valueErr != nil || strings.Contains(written, ";") {
			return nil, errMalformed
		}
		list = append(list, parameter{written, key, value, outlineOf(key)})
	}
	return list, nil
}

// Values returns those of a key. With onlyASCII, the backend may decode them in a charset other
// than UTF-8. Its error follows the parameter's name.
func (l List) Values(key string, onlyASCII bool) (values []string, err error) {
	checked := outlineOf(key)
	for i := range l {
		switch p := &l[i]; {
		case p.key == key:
			if err := p.check(onlyASCII); err != nil {
				return nil, err
			}
			values = append(values, p.value)
		case p.disturbs(checked):
			return nil, ErrRespelt
		}
	}
	return values, nil
}

// HasUnder tells whether a backend could take some key for that name, or nest it in that name.
func (l List) HasUnder(name string) bool {
	wanted := outlineOf(name)
	return slices.ContainsFunc(l, func(p parameter) bool { return p.outline.liesIn(wanted) })
}

func (p *parameter) check(onlyASCII bool) error {
	_, written, _ := strings.Cut(p.written, "=")
	switch {
	case !isASCII(p.written):
		return errors.New("holds a byte outside ASCII: percent-encode it")
	case !utf8.ValidString(p.value):
		return errors.New("is not UTF-8")
	case onlyASCII && (!isASCII(p.key) || !isASCII(p.value)):
		return errors.New("is not ASCII, and the Content-Type names a charset other than UTF-8")
	case strings.Contains(written, "]="), strings.Contains(written, "%5D="), strings.Contains(written, "%5d="):
		// Express ends the key there.
		return errors.New(`holds "]=": write the "=" as %3D`)
	}
	return nil
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// Under yields each key and value that any backend could take for that name or nest in it.
// It is for text that no route checks, and so refuses nothing: it reads as the laxest backend does.
func Under(name, text string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		wanted := outlineOf(name)
		for written := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '&' || r == ';' }) {
			key, value, _ := strings.Cut(written, "=")
			if len(key) < len(wanted.letters) {
				continue
			}
			if key = Unescape(key); outlineOf(key).liesIn(wanted) && !yield(key, Unescape(value)) {
				return
			}
		}
	}
}

// IsUnder is Under for one decoded key.
func IsUnder(name, key string) bool { return outlineOf(key).liesIn(outlineOf(name)) }

// Disturbs tells whether a backend could let another key add to the checked one, replace it or drop it.
func Disturbs(checked, key string) bool {
	other := parameter{key: key, outline: outlineOf(key)}
	return other.disturbs(outlineOf(checked))
}

// Unescape decodes "+" and each well-formed percent escape, and leaves the others as they are.
func Unescape(text string) string {
	if !strings.ContainsAny(text, "%+") {
		return text
	}
	decoded := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := [1]byte{text[i]}
		if c[0] == '+' {
			c[0] = ' '
		} else if c[0] == '%' && i+2 < len(text) {
			if _, err := hex.Decode(c[:], []byte(text[i+1:i+3])); err == nil {
				i += 2
			}
		}
		decoded = append(decoded, c[0])
	}
	return string(decoded)
}
