package routes

import (
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/override"
)

// withheld stands in for a value of which the log says only that it was there.
const withheld = "\ue000"

// ErrNotRecorded is Reroute's error if the outcome depends on what the log did not keep.
var ErrNotRecorded = errors.New("the log does not hold all that the routes read")

// Reroute routes a recorded request again. It takes one that has only a path, and puts back the Values of its Plan.
func (m *Map) Reroute(request *attributes.Request, values map[string][]string) (decide.Plan, error) {
	restore(request, values)
	from := recording{absent: values[Absent]}
	route := func(request *attributes.Request) (decide.Plan, error) { return m.route(request, &from) }
	plan, err := decide.PlanFor(request, route)
	if errors.Is(err, errNoBody) {
		// It may have had a body with none of the claimed fields.
		setBody(request, "application/json", "{}")
		plan, err = decide.PlanFor(request, route)
		from.incomplete = from.incomplete || err != nil
	}
	unknown := from.incomplete
	for name, list := range values {
		unknown = unknown || len(list) == 0 && (err != nil || len(plan.Values[name]) > 0)
	}
	// An older log may have cut the path short without saying so.
	if unknown || err != nil && (plan.Route == "" || errors.Is(err, ErrMissing)) {
		return decide.Plan{}, ErrNotRecorded
	}
	return plan, err
}

// recording is what a line of the log says about the keys that its request lacked.
type recording struct {
	absent []string
	// incomplete is set once the outcome depends on another key.
	incomplete bool
}

func (from *recording) consider(r *inputReader, claimants []*Route) {
	for _, route := range claimants {
		from.incomplete = from.incomplete || r.mayHaveFitted(route, from.absent)
	}
}

// mayHaveFitted tells whether the route could take the request, if that had keys which no route looked for then.
func (r *inputReader) mayHaveFitted(route *Route, knownAbsent []string) bool {
	unrecorded := false
	for i := range route.Match.Selectors {
		s := &route.Match.Selectors[i]
		c := r.claims[s.Place]
		if c.values == nil && !c.inForm && !slices.Contains(knownAbsent, s.String()) {
			unrecorded = true
		} else if fits, err := c.fits(s); c.values == nil || !fits && err == nil {
			return false
		}
	}
	return unrecorded
}

func restore(request *attributes.Request, values map[string][]string) {
	query, form, body := url.Values{}, url.Values{}, map[string][]string{}
	for name, list := range values {
		if len(list) == 0 {
			list = []string{withheld}
		}
		switch from, key, _ := strings.Cut(name, "."); from {
		case fromQuery:
			query[key] = list
		case fromForm:
			form[key] = list
		case fromBody:
			body[key] = list
		case fromHeader:
			for _, value := range list {
				request.Headers = append(request.Headers, attributes.Header{Name: key, Value: value})
			}
		case decide.Overridden:
			request.Headers = append(request.Headers, attributes.Header{Name: override.Headers()[0], Value: list[0]})
		case fromContext:
			if request.Context == nil {
				request.Context = map[string]string{}
			}
			request.Context[key] = list[len(list)-1]
		}
	}
	if len(query) > 0 {
		request.Target += "?" + query.Encode()
	}
	if len(body) > 0 {
		maps.Copy(body, form)
		setBody(request, "application/json", string(objectOf(body)))
	} else if len(form) > 0 {
		setBody(request, "application/x-www-form-urlencoded", form.Encode())
	}
}

func setBody(request *attributes.Request, contentType, body string) {
	if _, types := request.Headers.Get("content-type"); types == 0 {
		request.Headers = append(request.Headers, attributes.Header{Name: "content-type", Value: contentType})
	}
	request.Body = body
}

// objectOf returns the JSON object that has these values, by their paths.
func objectOf(fields map[string][]string) json.RawMessage {
	object, nested := map[string]json.RawMessage{}, map[string]map[string][]string{}
	for _, path := range slices.Sorted(maps.Keys(fields)) {
		name, rest, isNested := strings.Cut(path, ".")
		switch list := fields[path]; {
		case isNested && strings.Count(rest, ".") < maxFieldDepth:
			if nested[name] == nil {
				nested[name] = map[string][]string{}
			}
			nested[name][rest] = list
		case len(list) == 1:
			object[name] = marshal(list[0])
		default:
			object[name] = marshal(list)
		}
	}
	for name, fields := range nested {
		object[name] = objectOf(fields)
	}
	return marshal(object)
}

func marshal[T string | []string | map[string]json.RawMessage](value T) json.RawMessage {
	encoded, _ := json.Marshal(value) //nolint:errcheck // These types always encode.
	return encoded
}
