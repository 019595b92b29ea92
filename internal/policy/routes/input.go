package routes

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
	"github.com/kube-extauthz/kube-extauthz/internal/format/parameters"
	"github.com/kube-extauthz/kube-extauthz/internal/format/payload"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// Where a request has a value. Those from the query on are prefixes in a placeholder.
const (
	fromPath    = "path"
	fromHost    = "host"
	fromQuery   = "query"
	fromHeader  = "header"
	fromBody    = "body"
	fromContext = "context"
	// fromForm is only for the log.
	fromForm = "form"
)

// Absent is the entry of a plan's Values that lists the claimed keys which the request lacks.
const Absent = decide.Absent

// ErrMissing is in the error for a request that lacks one of its route's inputs.
var ErrMissing = errors.New("is missing")

// Place is where a request has a value. The path and the host have no Key.
type Place struct{ From, Key string }

func (p Place) String() string {
	if p.Key == "" {
		return p.From
	}
	return p.From + "." + p.Key
}

func (p Place) describe() string {
	nouns := map[string]string{fromQuery: "query parameter", fromHeader: "header", fromBody: "body's field", fromContext: "context extension"}
	return fmt.Sprintf("the %s %q", nouns[p.From], p.Key)
}

func (p Place) fault(err error) error { return fmt.Errorf("%s %w", p.describe(), err) }

// Input is a part of a request that a placeholder stands for.
type Input struct {
	Place
	// Variable, if set, is the name that the route's match gives to a part of that place.
	Variable string
	// Separator, if set, splits a value into several.
	Separator string
	// Patterns must all match each value.
	Patterns []*Pattern
	// inPath tells that it fills a nonResourceURL, and inSegment that it fills anything but a namespace or a name.
	inPath, inSegment bool
}

func (in Input) String() string {
	if in.Variable != "" {
		return in.Variable
	}
	return in.Place.String()
}

func (in Input) describe() string {
	switch {
	case in.Variable == "":
		return in.Place.describe()
	case in.Key == "":
		return fmt.Sprintf("the %s variable %q", in.From, in.Variable)
	}
	return fmt.Sprintf("the variable %q in %s", in.Variable, in.Place.describe())
}

func (in Input) fault(err error) error { return fmt.Errorf("%s %w", in.describe(), err) }

// inputReader reads one request. It parses the query, the form and the body at most once.
type inputReader struct {
	request *attributes.Request
	target  *target.Target
	host    string
	wanted  *jsonbody.Wanted
	// route is set once it is chosen.
	route *Route

	query, form parameters.List
	bodyType    payload.Type
	typeRead    bool
	body        *jsonbody.Value
	claims      map[Place]*claim
	// makeOpaque has the backend get a type that it does not parse, for a body that we cannot rule out.
	makeOpaque bool
	// size counts the bytes of all values so far.
	size int
	// noted become the plan's Values.
	noted map[string][]string
}

// note keeps the first values that it is given for a place. With none, it keeps only that the key was there.
func (r *inputReader) note(place Place, values []string) {
	if r.noted == nil {
		r.noted = map[string][]string{}
	}
	if name := place.String(); len(r.noted[name]) == 0 {
		r.noted[name] = values
	}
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
	switch {
	case in.From == fromPath:
		return []string{r.route.Match.Path.valueOf(in.Variable, r.target.Segments)}, nil
	case in.From == fromHost:
		return r.route.Match.hostLabel(in.Variable, r.host), nil
	case in.Variable != "":
		return r.variable(in), nil
	case in.From == fromQuery:
		inQuery, inBody, err := r.parameter(in.Place, r.route.Form != formIgnore)
		// A body only adds values: a backend that does not read it would see none at all.
		if len(inQuery) == 0 {
			return nil, err
		}
		return slices.Concat(inQuery, inBody), err
	case in.From == fromHeader:
		return r.header(in.Place)
	case in.From == fromBody:
		values, _, err := r.bodyField(in.Place, r.route.Form != formIgnore)
		return values, err
	}
	if value, ok := r.request.Context[in.Key]; ok {
		return []string{value}, nil
	}
	return nil, nil
}

// header stops gathering once it has more than maxValues.
func (r *inputReader) header(place Place) (values []string, err error) {
	lines, err := r.headerLines(place)
	for _, line := range lines {
		// A comma may be two lines that a proxy joined, or that the backend will split.
		values = append(values, strings.SplitN(line, ",", maxValues+1-len(values))...)
	}
	return values, err
}

func (r *inputReader) headerLines(place Place) (lines []string, err error) {
	folded := target.FoldHeader(place.Key)
	for _, header := range r.request.Headers {
		switch {
		case header.Name == place.Key:
			lines = append(lines, strings.Trim(header.Value, " \t"))
		case len(header.Name) == len(folded) && target.FoldHeader(header.Name) == folded:
			return nil, place.fault(parameters.ErrRespelt)
		case header.Name == "connection" && httpguts.HeaderValuesContainsToken([]string{header.Value}, place.Key):
			return nil, place.fault(errors.New("is named in Connection, so a proxy would keep it from the backend"))
		}
	}
	return lines, nil
}
