package routes

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/parameters"
	"github.com/kube-extauthz/kube-extauthz/internal/format/payload"
)

var errReplacedByQuery = errors.New("could be replaced by a parameter of the query (if the backend keeps the two apart, give the route form: ignore)")

func hidden(why string) error {
	return fmt.Errorf("a body could override a checked query parameter, and this one %s "+
		"(if the backend takes no parameter from a body, give each route that reads this one form: ignore)", why)
}

// parameter returns every value that some backend could take for a query parameter's.
func (r *sentValues) parameter(place Place, bodies bodyReading) (inQuery, inBody []string, err error) {
	// The type counts even with no body: Django decodes the query in its charset.
	t, err := r.contentType()
	if err != nil {
		return nil, nil, err
	}
	if r.query == nil {
		if strings.Contains(r.rawQuery, "#") {
			return nil, nil, errors.New(`ambiguous query: it holds "#"`)
		}
		if r.query, err = parameters.Parse(r.rawQuery, maxQueryParameters); err != nil {
			return nil, nil, fmt.Errorf("ambiguous query: it %w", err)
		}
	}
	if inQuery, err = r.query.Values(place.Key, t.OnlyASCII); err != nil {
		return nil, nil, place.fault(err)
	}
	if bodies != noBodies && !payload.IsEmpty(r.request) {
		inBody, err = r.parameterInBody(place, t, bodies, len(inQuery) > 0)
	}
	return inQuery, inBody, err
}

func (r *sentValues) contentType() (t payload.Type, err error) {
	if !r.typeRead {
		if r.bodyType, err = payload.TypeOf(r.request.Headers); err != nil {
			return t, fmt.Errorf("the Content-Type %w", err)
		}
		r.typeRead = true
	}
	return r.bodyType, nil
}

// parameterInBody returns an error if the body may have values that we cannot see.
func (r *sentValues) parameterInBody(place Place, t payload.Type, bodies bodyReading, isInQuery bool) ([]string, error) {
	method := strings.ToUpper(r.request.Method)
	takesBody := method == http.MethodPost || method == http.MethodPut || method == http.MethodPatch
	switch {
	case t.Kind == payload.Opaque, t.Kind == payload.Untyped && method != http.MethodPost:
		return nil, nil
	case !payload.IsAnnounced(r.request) && (t.Kind == payload.Untyped || t.Kind == payload.JSON && !takesBody):
		// Many clients send these with no body. In case there is one, the backend is told not to parse it.
		r.makeOpaque = true
		return nil, nil
	case r.request.Body == "":
		return nil, decide.BodyNeededError{Err: hidden("was not sent with the check")}
	case !r.request.BodyKnown:
		return nil, hidden(errCutShort.Error())
	case t.Kind == payload.Multipart:
		return nil, hidden("is not plain application/x-www-form-urlencoded or JSON")
	}
	if err := payload.CheckEncoding(r.request.Headers); err != nil {
		return nil, hidden(err.Error())
	}
	if t.Kind == payload.JSON {
		return r.parameterInJSON(place, bodies, isInQuery)
	}
	var err error
	if r.form == nil {
		if r.form, err = parameters.Parse(r.request.Body, maxFormParameters); err != nil {
			return nil, hidden(err.Error())
		}
	}
	values, err := r.form.Values(place.Key, t.OnlyASCII)
	if err != nil {
		return nil, place.fault(err)
	}
	// A backend that stops reading early may have the root, and not reach the key.
	if root, _, nested := strings.Cut(place.Key, "["); nested && isInQuery && r.form.HasUnder(root) &&
		(values == nil || strings.Count(r.request.Body, "&") >= maxQueryParameters) {
		return nil, replacedBy(place, root)
	}
	return values, nil
}

// replacedBy is for a merge that takes all of filter from the body, and so drops the query's filter[tenant].
func replacedBy(place Place, root string) error {
	return place.fault(fmt.Errorf("could be replaced by the body's %q", root))
}

// parameterInJSON is for backends such as Rails and Laravel, which merge the query with a JSON object.
func (r *sentValues) parameterInJSON(place Place, bodies bodyReading, isInQuery bool) (values []string, err error) {
	if err := r.readJSON(); err != nil {
		return nil, hidden(err.Error())
	}
	if !r.body.IsObject() || bodies == onlyForms {
		return nil, nil
	}
	for _, path := range fieldsFor(place.Key) {
		more, _, err := r.texts(Place{fromBody, path})
		if err != nil {
			return nil, err
		}
		if root, _, nested := strings.Cut(path, "."); nested && isInQuery && more == nil {
			if field, err := r.body.Field(root); field != nil || err != nil {
				return nil, replacedBy(place, root)
			}
		}
		values = append(values, more...)
	}
	return values, nil
}

// fieldsFor returns the paths in a JSON body that stand for a parameter: a.b for a[b], and that key itself.
func fieldsFor(key string) []string {
	names := strings.FieldsFunc(key, func(r rune) bool { return r == '[' || r == ']' || r == '.' })
	return slices.Compact([]string{strings.Join(names, "."), key})
}

// checkQueryAgrees is the other half of that merge: in Rails, the query wins over the body's field.
func (r *sentValues) checkQueryAgrees(place Place, values []string) error {
	if r.rawQuery == "" {
		return nil
	}
	root, _, _ := strings.Cut(place.Key, ".")
	for key, value := range parameters.Under(root, r.rawQuery) {
		if key != place.Key || !slices.Contains(values, value) {
			return place.fault(errReplacedByQuery)
		}
	}
	return nil
}
