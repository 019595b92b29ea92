package routes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// expansion holds all values of each of a route's inputs, and one choice among them.
type expansion struct {
	values [][]string
	chosen []string
	// typed has the JSON of the fields that are properties.
	typed map[string]string
}

// expand fills in the plan's checks and headers, for every value that the request has.
func (r *Route) expand(matching *matcher, method string, plan *decide.Plan) error {
	typed, err := matching.readTyped(r.typed)
	if err != nil {
		return err
	}
	e := expansion{make([][]string, len(r.Inputs)), make([]string, len(r.Inputs)), typed}
	for i, in := range r.Inputs {
		if in.From == fromUser {
			e.values[i] = []string{userMark + in.Key + userMark}
		}
		if in.comesLater() {
			continue
		}
		if e.values[i], err = matching.values(in); err != nil {
			return err
		}
		if in.Variable == "" {
			matching.note(in.Place, e.values[i])
		}
	}

	if err := r.fillChecks(method, &e, plan); err != nil {
		return err
	}
	if err := r.fillFilter(matching.Facts, method, &e, plan); err != nil {
		return err
	}
	room := maxSetHeaderBytes
	for _, header := range r.SetHeaders {
		value, err := r.headerValue(header.Value, &e, room)
		if err != nil {
			return err
		}
		if room -= len(value); strings.Contains(value, userMark) {
			plan.UserHeaders = append(plan.UserHeaders, userHeader(header.Name, value))
		} else {
			plan.SetHeaders = append(plan.SetHeaders, attributes.Header{Name: header.Name, Value: value})
		}
	}
	return nil
}

// userMark stands around a field of the user while a header is filled. All else in a header is printable.
const userMark = "\x00"

func userHeader(name, marked string) decide.HeaderFromUser {
	header := decide.HeaderFromUser{Name: name}
	for i, part := range strings.Split(marked, userMark) {
		if i%2 == 0 {
			header.Texts = append(header.Texts, part)
		} else {
			header.Fields = append(header.Fields, part)
		}
	}
	return header
}

func (r *Route) fillChecks(method string, e *expansion, plan *decide.Plan) error {
	width := 1
	if r.RequireAny {
		width = len(r.Requirements)
	}
	checks, err := checksOf(r.Requirements, width, method, e)
	if len(checks) > 0 {
		plan.Checks, plan.Alternatives, plan.Discreet = checks, width, true
	}
	return err
}

// checksOf takes requirements in groups of that many alternatives.
func checksOf(requirements []Requirement, width int, method string, e *expansion) (checks []attributes.Attributes, _ error) {
	size := 0
	for group := range slices.Chunk(requirements, width) {
		var templates []Template
		for i := range group {
			templates = append(append(templates, group[i].templates()...), group[i].propertyTexts()...)
		}
		if err := e.each(inputsOf(templates...), func() error {
			for i := range group {
				if size += lengthOf(e.chosen, group[i].templates()...); size > maxCheckBytes {
					return errValuesTooLong
				}
				a, err := group[i].fill(method, e.chosen)
				if err != nil {
					return err
				}
				a.Properties = group[i].fillProperties(e)
				for _, p := range a.Properties {
					if size += len(p.JSON); size > maxCheckBytes {
						return errValuesTooLong
					}
				}
				if checks = append(checks, a); len(checks) > maxChecks {
					return errTooManyChecks
				}
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return checks, nil
}

// each chooses every combination of the inputs' values in turn, until visit fails.
func (e *expansion) each(inputs []int, visit func() error) error {
	if len(inputs) == 0 {
		return visit()
	}
	for _, e.chosen[inputs[0]] = range e.values[inputs[0]] {
		if err := e.each(inputs[1:], visit); err != nil {
			return err
		}
	}
	return nil
}

// fill is the one place where a request's values become attributes. A namespace
// and a name are only ever compared whole, so they may be any text, such as a URL.
// The other attributes are parts of a path, and must be as sound as the URL's own.
func (q *Requirement) fill(method string, values []string) (attributes.Attributes, error) {
	var err error
	sound := func(key string, t Template) string {
		text := t.fill(values)
		if err == nil && t.varies() {
			if err = checkAsPath(text); err != nil {
				err = fmt.Errorf("ambiguous value: the check's %s would hold %w", key, err)
			}
		}
		return text
	}
	a := attributes.Attributes{
		Verb: sound("verb", q.Verb), Path: sound("nonResourceURL", q.NonResourceURL), ResourceRequest: len(q.NonResourceURL) == 0,
		APIGroup: sound("apiGroup", q.APIGroup), APIVersion: sound("version", q.Version),
		Resource: sound("resource", q.Resource), Subresource: sound("subresource", q.Subresource),
		Namespace: q.Namespace.fill(values), Name: q.Name.fill(values),
	}
	switch {
	case a.Verb != "":
	case a.ResourceRequest:
		a.Verb = target.ResourceVerb(method, a.Name != "")
	default:
		a.Verb = strings.ToLower(method)
	}
	return a, err
}

// headerValue joins several values as they were split, else with commas. It
// refuses a value that the backend would not get back just as it was checked.
func (r *Route) headerValue(t Template, e *expansion, room int) (string, error) {
	inputs, separator := inputsOf(t), ""
	for _, i := range inputs {
		separator = cmp.Or(separator, r.Inputs[i].Separator)
	}
	separator = cmp.Or(separator, ",")
	for _, i := range inputs {
		if r.Inputs[i].From == fromUser {
			continue
		}
		for _, value := range e.values[i] {
			if value != strings.TrimSpace(value) || strings.Contains(value, ",") || strings.Contains(value, separator) || !isPrintableASCII(value) {
				return "", fmt.Errorf("%s has a value that cannot be passed on in a header", r.Inputs[i].describe())
			}
		}
	}
	var filled []string
	err := e.each(inputs, func() error {
		if room -= lengthOf(e.chosen, t) + len(separator); room < 0 {
			return errHeadersTooLong
		}
		if filled = append(filled, t.fill(e.chosen)); len(filled) > maxChecks {
			return errTooManyChecks
		}
		return nil
	})
	return strings.Join(filled, separator), err
}

func isPrintableASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
