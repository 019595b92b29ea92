package routes

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// Where an Input is from. All but the path are prefixes in a placeholder.
const (
	fromPath    = "path"
	fromQuery   = "query"
	fromHeader  = "header"
	fromContext = "context"
)

// ErrMissing is in the error for a request that lacks one of its route's inputs.
var ErrMissing = errors.New("is missing")

var errRespelt = errors.New("is also sent under another spelling")

// Input is a part of a request that a placeholder stands for.
type Input struct {
	From, Key string
	// Separator, if set, splits a value into several.
	Separator string
	// Patterns must all match each value.
	Patterns []*Pattern
	// inPath tells that it fills a nonResourceURL.
	inPath bool
}

func (in Input) String() string {
	if in.From == fromPath {
		return in.Key
	}
	return in.From + "." + in.Key
}

func (in Input) describe() string {
	nouns := map[string]string{fromPath: "path variable", fromQuery: "query parameter", fromHeader: "header", fromContext: "context extension"}
	return fmt.Sprintf("the %s %q", nouns[in.From], in.Key)
}

func (in Input) fault(err error) error { return fmt.Errorf("%s %w", in.describe(), err) }

// inputReader reads one request's inputs for one route.
type inputReader struct {
	route       *Route
	request     *attributes.Request
	target      *target.Target
	query, form url.Values
	// size counts the bytes of all values so far.
	size int
}

// values returns the distinct values of an input: at least one, and each checked.
func (r *inputReader) values(in Input) ([]string, error) {
	raw, err := r.rawValues(in)
	if err != nil {
		return nil, err
	}
	var values []string
	count := 0
	for _, text := range raw {
		if r.size += len(text); r.size > maxCheckBytes {
			return nil, errValuesTooLong
		}
		parts := []string{text}
		if in.Separator != "" {
			parts = strings.SplitN(text, in.Separator, maxValues+1)
		}
		if count += len(parts); count > maxValues {
			return nil, in.fault(fmt.Errorf("has more than %d values", maxValues))
		}
		for _, value := range parts {
			if in.From == fromHeader {
				value = strings.Trim(value, " \t")
			}
			if slices.Contains(values, value) {
				continue
			}
			if err := in.check(value); err != nil {
				return nil, in.fault(err)
			}
			if values = append(values, value); len(values) > maxChecks {
				return nil, errTooManyChecks
			}
		}
	}
	if len(values) == 0 {
		return nil, in.fault(ErrMissing)
	}
	return values, nil
}

func (r *inputReader) rawValues(in Input) ([]string, error) {
	switch in.From {
	case fromPath:
		i := slices.IndexFunc(r.route.Match.Path, func(s Segment) bool { return s.Variable == in.Key })
		if r.route.Match.Path[i].Rest {
			return []string{strings.Join(r.target.Segments[i:], "/")}, nil
		}
		return r.target.Segments[i : i+1], nil
	case fromQuery:
		return r.parameter(in)
	case fromHeader:
		return r.header(in)
	}
	if value, ok := r.request.Context[in.Key]; ok {
		return []string{value}, nil
	}
	return nil, nil
}

// header stops gathering once it has more than maxValues.
func (r *inputReader) header(in Input) (values []string, err error) {
	folded := target.FoldHeader(in.Key)
	for _, header := range r.request.Headers {
		switch {
		case header.Name == in.Key:
			// A comma may be two lines that a proxy joined, or that the backend will split.
			values = append(values, strings.SplitN(header.Value, ",", maxValues+1-len(values))...)
		case len(header.Name) == len(folded) && target.FoldHeader(header.Name) == folded:
			return nil, in.fault(errRespelt)
		case header.Name == "connection" && httpguts.HeaderValuesContainsToken([]string{header.Value}, in.Key):
			return nil, in.fault(errors.New("is named in Connection, so a proxy would keep it from the backend"))
		}
	}
	return values, nil
}

// parameter returns every value that some backend could take for the parameter's.
func (r *inputReader) parameter(in Input) (values []string, err error) {
	if r.query == nil {
		if r.query, err = readQuery(r.target.Query); err != nil {
			return nil, err
		}
		if r.route.Form != formIgnore {
			if r.form, err = readForm(r.request); err != nil {
				return nil, err
			}
		}
	}
	for _, parameters := range []url.Values{r.query, r.form} {
		for key := range parameters {
			if key != in.Key && couldMean(key, in.Key) {
				return nil, in.fault(errRespelt)
			}
		}
	}
	// A form only adds values: a backend that does not read it would see none at all.
	if len(r.query[in.Key]) == 0 {
		return nil, nil
	}
	return slices.Concat(r.query[in.Key], r.form[in.Key]), nil
}

// couldMean tells whether some framework takes a parameter's key for the checked one.
// Several ignore case, or read "x[]" and "[x]" as x. PHP reads "a.b", "a b" and "a[b" as a_b.
func couldMean(key, checked string) bool {
	base := strings.TrimLeft(key, "[] ")
	if i := strings.IndexAny(base, "[]\x00"); i >= 0 {
		base = base[:i]
	}
	asPHP := func(r rune) rune {
		if r == '.' || r == ' ' || r == '[' {
			return '_'
		}
		return r
	}
	checked = strings.Map(asPHP, checked)
	return strings.EqualFold(strings.Map(asPHP, key), checked) || strings.EqualFold(strings.Map(asPHP, base), checked)
}
