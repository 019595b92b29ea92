package routes

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
)

// Where a request has a value. Those from the query on are prefixes in a placeholder.
const (
	fromPath    = "path"
	fromHost    = "host"
	fromQuery   = "query"
	fromHeader  = "header"
	fromBody    = "body"
	fromContext = "context"
	// These two are only for the log.
	fromForm = "form"
	fromJSON = "json"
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

// matcher finds the route for one request's facts, and that route's values.
type matcher struct {
	*Facts
	// route is set once it is chosen.
	route  *Route
	claims map[Place]*claim
	// size counts the bytes of all values so far.
	size int
	// noted become the plan's Values.
	noted map[string][]string
}

// note keeps the first values that it is given for a place. With none, it keeps only that the key was there.
func (r *matcher) note(place Place, values []string) {
	if r.noted == nil {
		r.noted = map[string][]string{}
	}
	if name := place.String(); len(r.noted[name]) == 0 {
		r.noted[name] = values
	}
}

// values returns the distinct values of an input: each checked, and at least one unless it is a key such as "@models".
func (r *matcher) values(in Input) ([]string, error) {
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
	if len(values) == 0 && !r.route.readsReach(in) {
		return nil, in.fault(ErrMissing)
	}
	return values, nil
}

func (r *matcher) rawValues(in Input) ([]string, error) {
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
		return r.keyed.header(in.Place)
	case r.route.readsReach(in):
		return r.keyed.reached(in.Place, r.route.Form != formIgnore)
	case in.From == fromBody:
		values, _, err := r.bodyField(in.Place, r.route.Form != formIgnore, r.route.takesParts())
		return values, err
	}
	return r.keyed.extension(in.Key), nil
}

// parameter takes mayMerge for a backend that may take it from a body too.
func (r *matcher) parameter(place Place, mayMerge bool) (inQuery, inBody []string, err error) {
	switch {
	case !mayMerge:
		return r.keyed.parameter(place, noBodies)
	case r.reads(Place{fromBody, place.Key}):
		return r.keyed.parameter(place, onlyForms)
	}
	return r.keyed.parameter(place, formsAndJSON)
}

// bodyField takes inParts for a backend that finds the field in a multipart form too.
func (r *matcher) bodyField(place Place, mayMerge, inParts bool) (values []string, isList bool, err error) {
	mayMerge = mayMerge && !r.reads(Place{fromQuery, place.Key})
	if inParts && r.keyed.mayBeMultipart() {
		values, err = r.keyed.partField(place, mayMerge)
		return values, false, err
	}
	return r.keyed.bodyField(place, mayMerge)
}

// reads tells whether the routes look at a place in its own right, and so keep it apart from its twin.
func (r *matcher) reads(place Place) bool {
	if r.route != nil {
		return slices.Contains(r.route.places(), place)
	}
	return r.claims[place] != nil
}
