package routes

import (
	"errors"
	"fmt"
	"mime"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
)

var errNoBody = fmt.Errorf("%w: the request has none, or the proxy did not send it, which only Envoy can do, with with_request_body", ErrMissing)

// field returns nil if the body has none at that path.
func (r *inputReader) field(place Place) (*jsonbody.Value, error) {
	if r.body == nil {
		err := checkJSONBody(r.request)
		if err == nil {
			r.body, err = r.wanted.Read(r.request.Body)
		}
		if err != nil {
			return nil, fmt.Errorf("the route reads a JSON body, and the body %w", err)
		}
	}
	field, err := r.body.Field(place.Key)
	if err != nil {
		return nil, place.fault(err)
	}
	return field, nil
}

func (r *inputReader) bodyField(place Place) (values []string, isList bool, err error) {
	field, err := r.field(place)
	if field == nil {
		return nil, false, err
	}
	if values, err = field.Texts(); err != nil {
		return nil, false, place.fault(err)
	}
	return values, field.IsList(), nil
}

// checkJSONBody makes sure that the backend gets these very bytes, and reads them as JSON.
func checkJSONBody(request *attributes.Request) error {
	contentType, types := request.Headers.Get("content-type")
	mediaType := utf8MediaType(contentType)
	isJSON := mediaType == "application/json" || strings.HasPrefix(mediaType, "application/") && strings.HasSuffix(mediaType, "+json")
	encoding, encodings := request.Headers.Get("content-encoding")
	switch {
	case request.Body == "":
		return errNoBody
	case !request.BodyKnown:
		return errors.New("may have been cut short: it is too long, or has no Content-Length and the server no --whole-bodies")
	case encodings > 1 || encodings == 1 && !strings.EqualFold(encoding, "identity"):
		return errors.New("is compressed")
	case types != 1 || !isJSON,
		// Some backends only search the header for a type's name.
		mayBeForm(contentType[strings.IndexByte(contentType+";", ';'):]):
		return errors.New("is not labelled as JSON: send one Content-Type: application/json")
	case request.BodyAsText && strings.Contains(request.Body, "!"):
		return errors.New(`has a "!" that may stand for a byte that is not UTF-8: Envoy needs pack_as_bytes`)
	}
	return nil
}

// utf8MediaType is empty for another charset. If the parameters do not parse, one of them may be a charset.
func utf8MediaType(contentType string) string {
	mediaType, parameters, err := mime.ParseMediaType(strings.ToLower(contentType))
	if charset := parameters["charset"]; err != nil || charset != "" && charset != "utf-8" {
		return ""
	}
	return mediaType
}
