package routes

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
	"github.com/kube-extauthz/kube-extauthz/internal/format/parameters"
	"github.com/kube-extauthz/kube-extauthz/internal/format/payload"
)

// These follow the words "the body".
var (
	errNoBody   = decide.BodyNeededError{Err: fmt.Errorf("%w: the request has none, or the proxy did not send it, which only Envoy can do, with with_request_body", ErrMissing)}
	errCutShort = errors.New("may have been cut short: it is too long, or has no Content-Length and the server no --whole-bodies")
)

var errNotASCII = errors.New("is not ASCII, and the Content-Type names a charset other than UTF-8")

// field returns nil if the body has none at that path.
func (r *sentValues) field(place Place) (*jsonbody.Value, error) {
	if err := r.readJSONObject(); err != nil {
		return nil, fmt.Errorf("the route reads a JSON body, and the body %w", err)
	}
	field, err := r.body.Field(place.Key)
	if err != nil {
		return nil, place.fault(err)
	}
	return field, nil
}

// bodyField returns a field's values. With mayMerge, the query must not give it others.
func (r *sentValues) bodyField(place Place, mayMerge bool) (values []string, isList bool, err error) {
	if _, err := r.field(place); err != nil {
		return nil, false, err
	}
	if values, isList, err = r.texts(place); err == nil && mayMerge {
		err = r.checkQueryAgrees(place, values)
	}
	return values, isList, err
}

// texts takes a field of a body that has been read.
func (r *sentValues) texts(place Place) (values []string, isList bool, err error) {
	field, err := r.body.Field(place.Key)
	if field != nil {
		values, err = field.Texts()
	}
	if err == nil && r.bodyType.OnlyASCII && slices.ContainsFunc(values, func(value string) bool { return !isPrintableASCII(value) }) {
		err = errNotASCII
	}
	if err != nil {
		return nil, false, place.fault(err)
	}
	return values, field != nil && field.IsList(), nil
}

// readJSONObject makes sure that the backend gets these very bytes, and reads them as one JSON object.
func (r *sentValues) readJSONObject() error {
	if err := r.checkWhole(); err != nil {
		return err
	}
	t, err := r.contentType()
	if err != nil {
		return fmt.Errorf("is not labelled as JSON: %w", err)
	}
	if t.Name != "application/json" && (!strings.HasPrefix(t.Name, "application/") || !strings.HasSuffix(t.Name, "+json") || t.Kind != payload.JSON) {
		return errors.New("is not labelled as JSON: send Content-Type: application/json")
	}
	if err := r.readJSON(); err != nil {
		return err
	}
	if !r.body.IsObject() {
		return errors.New("is not one JSON object")
	}
	return nil
}

// readJSON takes a whole body that is labelled as JSON.
func (r *sentValues) readJSON() (err error) {
	if r.body != nil {
		return nil
	}
	if err := payload.CheckEncoding(r.request.Headers); err != nil {
		return err
	}
	if err := r.checkBytes(); err != nil {
		return err
	}
	r.body, err = r.wanted.Read(r.request.Body)
	return err
}

func (r *sentValues) checkWhole() error {
	switch {
	case r.request.Body == "":
		return errNoBody
	case !r.request.BodyKnown:
		return errCutShort
	}
	return nil
}

func (r *sentValues) checkBytes() error {
	if r.request.BodyAsText && strings.Contains(r.request.Body, "!") {
		return errors.New(`has a "!" that may stand for a byte that is not UTF-8: Envoy needs pack_as_bytes`)
	}
	return nil
}

// partField is bodyField for a multipart form, where a field has one value.
func (r *sentValues) partField(place Place, mayMerge bool) (values []string, err error) {
	if err := r.readParts(); err != nil {
		return nil, err
	}
	for _, part := range r.parts {
		switch {
		case !parameters.Disturbs(place.Key, part.Name):
			continue
		case part.Name != place.Key:
			err = parameters.ErrRespelt
		case values != nil:
			err = errors.New("is repeated")
		case part.MayBeFile:
			err = errors.New("is sent as a file: give it no filename, and no type but text/plain")
		case !isPrintableASCII(part.Content):
			err = errors.New("is not printable ASCII, and backends differ on a form's charset")
		}
		if err != nil {
			return nil, place.fault(err)
		}
		values = []string{strings.Clone(part.Content)} // A plan may outlast the body.
	}
	if mayMerge {
		err = r.checkQueryAgrees(place, values)
	}
	return values, err
}

func (r *sentValues) readParts() error {
	if r.parts != nil {
		return nil
	}
	err := cmp.Or(r.checkWhole(), r.checkBytes())
	if err == nil && r.request.Method != http.MethodPost {
		err = errors.New("is not a POST's, so some backends would not read it")
	}
	if err == nil {
		r.parts, err = payload.Parts(r.request.Headers, r.request.Body)
	}
	if err != nil {
		return fmt.Errorf("the route reads a form, and the body %w", err)
	}
	return nil
}
