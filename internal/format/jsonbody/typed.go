package jsonbody

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	errNotPlain = errors.New("is not a string, a number, true, false, null or a list of those: name each field of an object by itself")
	errInexact  = errors.New("is a number that decoders round differently: keep to 15 digits, and below 2^53")
)

// Typed is Field for one whose absence matters. It returns the value in one spelling, or nothing if it is absent.
func (v *Value) Typed(path string) (string, error) {
	for prefix := range prefixes(path) {
		field, err := v.Field(prefix)
		switch {
		case err != nil:
			return "", err
		case field == nil:
			// Another spelling of the whole path may still be there.
			_, err = v.Field(path)
			return "", err
		case prefix == path:
			return Respell(field.text)
		// Some backends parse a string that holds JSON, and would find the field in it.
		case !field.IsObject() && field.text != "null" && !field.IsList():
			return "", errors.New("lies in a field that is not an object")
		}
	}
	return "", nil
}

// Respell takes the JSON of a scalar, or of a list of them, and writes it in the one way that is used for that value.
func Respell(text string) (string, error) {
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	isList := decoder.PeekKind() == '['
	if isList {
		if _, err := decoder.ReadToken(); err != nil {
			return "", errNotPlain
		}
	}
	var items []string
	for len(items) == 0 && !isList || isList && decoder.PeekKind() != ']' {
		item, err := respellScalar(decoder)
		if err != nil {
			return "", err
		}
		if items = append(items, item); len(items) > maxItems {
			return "", fmt.Errorf("has more than %d values", maxItems)
		}
	}
	if isList {
		return "[" + strings.Join(items, ",") + "]", nil
	}
	return items[0], nil
}

func respellScalar(decoder *jsontext.Decoder) (string, error) {
	token, err := decoder.ReadToken()
	switch {
	case err != nil:
		return "", errors.New("holds half a surrogate pair, which decoders read differently")
	case token.Kind() == '"':
		if strings.ContainsRune(token.String(), 0) {
			return "", errors.New("holds a NUL, at which some backends stop")
		}
		quoted, err := jsontext.AppendQuote(nil, token.String())
		return string(quoted), err
	case token.Kind() == '0':
		return respellNumber(token.String())
	case token.Kind() == '{' || token.Kind() == '[':
		return "", errNotPlain
	}
	return token.String(), nil
}

// respellNumber takes only a number that a float tells from every other, so that a backend with decimals agrees.
func respellNumber(written string) (string, error) {
	n, err := strconv.ParseFloat(written, 64)
	if err != nil || math.Abs(n) >= 1<<53 || significant(written) != significant(strconv.FormatFloat(n, 'e', -1, 64)) {
		return "", errInexact
	}
	if n == 0 {
		return "0", nil
	}
	text, err := json.Marshal(n)
	return string(text), err
}

func significant(number string) string {
	digits, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(digits, ".", "", 1), "-0")
}
