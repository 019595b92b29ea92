package routes

import (
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/target"
)

// Where an Input is from. All but the path are prefixes in a placeholder.
const (
	fromPath    = "path"
	fromQuery   = "query"
	fromHeader  = "header"
	fromContext = "context"
)

// maxChecks bounds the checks of one request, and so the values of one input.
const maxChecks = 100

var errTooManyValues = fmt.Errorf("the request's values would take more than %d checks", maxChecks)

// Input is a part of a request that a placeholder stands for.
type Input struct {
	From, Key string
	// Separator, if set, splits a value into several.
	Separator string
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

// inputReader reads one request's inputs for one route.
type inputReader struct {
	route       *Route
	request     *attributes.Request
	target      *target.Target
	query, form url.Values
}

// values returns the distinct values of an input: at least one, and none empty.
func (r *inputReader) values(in Input) ([]string, error) {
	raw, err := r.rawValues(in)
	if err != nil {
		return nil, err
	}
	var values []string
	for _, text := range raw {
		parts := []string{text}
		if in.Separator != "" {
			parts = strings.SplitN(text, in.Separator, maxChecks+1)
		}
		for _, value := range parts {
			if in.From == fromHeader {
				value = strings.Trim(value, " \t")
			}
			if value == "" {
				return nil, fmt.Errorf("%s has an empty value", in.describe())
			}
			if !slices.Contains(values, value) {
				values = append(values, value)
			}
			if len(values) > maxChecks || len(parts) > maxChecks {
				return nil, errTooManyValues
			}
		}
	}
	if len(values) == 0 {
		return nil, fmt.Errorf("%s is missing", in.describe())
	}
	return values, nil
}

func (r *inputReader) rawValues(in Input) ([]string, error) {
	var values []string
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
		// A comma may be two lines that a proxy joined, or that the backend will split.
		for _, header := range r.request.Headers {
			if header.Name == in.Key {
				values = append(values, strings.Split(header.Value, ",")...)
			} else if target.FoldHeader(header.Name) == target.FoldHeader(in.Key) {
				return nil, fmt.Errorf("%s is also sent under another spelling", in.describe())
			}
		}
	case fromContext:
		if value, ok := r.request.Context[in.Key]; ok {
			values = append(values, value)
		}
	}
	return values, nil
}

// parameter returns every value that some backend could take for the parameter's.
func (r *inputReader) parameter(in Input) (values []string, err error) {
	if r.query == nil {
		if r.query, err = url.ParseQuery(r.target.Query); err != nil || strings.Contains(r.target.Query, "#") {
			return nil, errors.New(`ambiguous query: it holds ";", "#" or a malformed percent escape`)
		}
		if !r.route.IgnoreForm {
			if r.form, err = readForm(r.request); err != nil {
				return nil, err
			}
		}
	}
	for _, parameters := range []url.Values{r.query, r.form} {
		for key := range parameters {
			// Some frameworks ignore case, or read "x[]" and "[x]" as x.
			base := strings.TrimLeft(key, "[] ")
			if i := strings.IndexAny(base, "[]"); i >= 0 {
				base = base[:i]
			}
			if key != in.Key && (strings.EqualFold(key, in.Key) || strings.EqualFold(base, in.Key)) {
				return nil, fmt.Errorf("%s is also sent under another spelling", in.describe())
			}
		}
	}
	// A form only adds values: a backend that does not read it would see none at all.
	if len(r.query[in.Key]) == 0 {
		return nil, nil
	}
	return slices.Concat(r.query[in.Key], r.form[in.Key]), nil
}

// readForm returns the body's parameters, or an error if there may be some that we cannot see.
func readForm(request *attributes.Request) (url.Values, error) {
	contentType, count := request.Headers.Get("content-type")
	_, lengths := request.Headers.Get("content-length")
	_, transferEncodings := request.Headers.Get("transfer-encoding")
	lowered := strings.ToLower(contentType)
	// Some frameworks take a POST without a type for a form.
	untyped := contentType == "" && request.Method == http.MethodPost && (lengths+transferEncodings > 0 || request.Body != "")
	if request.BodyKnown && request.Body == "" ||
		count < 2 && !untyped && !strings.Contains(lowered, "form-") && !strings.Contains(lowered, "multipart") {
		return nil, nil
	}

	const refusal = "a form body could override a checked query parameter, and this one "
	mediaType, parameters, _ := mime.ParseMediaType(lowered)
	_, encodings := request.Headers.Get("content-encoding")
	switch charset := parameters["charset"]; {
	case !request.BodyKnown && request.Body == "":
		return nil, errors.New(refusal + "was not sent with the check")
	case !request.BodyKnown:
		return nil, errors.New(refusal + "may have been cut short: it is too long, or has no Content-Length")
	case count > 1, encodings > 0, charset != "" && charset != "utf-8", !untyped && mediaType != "application/x-www-form-urlencoded":
		return nil, errors.New(refusal + "is not plain application/x-www-form-urlencoded")
	}
	form, err := url.ParseQuery(request.Body)
	if err != nil {
		return nil, errors.New(refusal + "is malformed")
	}
	return form, nil
}
