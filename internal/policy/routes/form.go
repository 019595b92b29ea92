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
)

func readQuery(text string) (url.Values, error) {
	if strings.Count(text, "&") >= maxParameters {
		return nil, fmt.Errorf("the query %w", errTooManyParameters)
	}
	query, err := url.ParseQuery(text)
	if err != nil || strings.Contains(text, "#") {
		return nil, errors.New(`ambiguous query: it holds ";", "#" or a malformed percent escape`)
	}
	return query, nil
}

// readForm returns the body's parameters, or an error if there may be some that we cannot see.
func readForm(request *attributes.Request) (url.Values, error) {
	contentType, count := request.Headers.Get("content-type")
	_, lengths := request.Headers.Get("content-length")
	_, transferEncodings := request.Headers.Get("transfer-encoding")
	lowered := strings.ToLower(contentType)
	// Some frameworks take a POST without a type for a form.
	untyped := contentType == "" && strings.EqualFold(request.Method, http.MethodPost) && (lengths+transferEncodings > 0 || request.Body != "")
	if request.BodyKnown && request.Body == "" ||
		count < 2 && !untyped && !strings.Contains(lowered, "form-") && !strings.Contains(lowered, "multipart") {
		return nil, nil
	}

	const refusal = "a form body could override a checked query parameter, and this one "
	switch _, encodings := request.Headers.Get("content-encoding"); {
	case !request.BodyKnown && request.Body == "":
		return nil, errors.New(refusal + "was not sent with the check")
	case !request.BodyKnown:
		return nil, errors.New(refusal + "may have been cut short: it is too long, or has no Content-Length")
	case count > 1, encodings > 0, !untyped && !isPlainForm(lowered):
		return nil, errors.New(refusal + "is not plain application/x-www-form-urlencoded")
	case strings.Count(request.Body, "&") >= maxParameters:
		return nil, fmt.Errorf(refusal+"%w", errTooManyParameters)
	}
	form, err := url.ParseQuery(request.Body)
	if err != nil {
		return nil, errors.New(refusal + "is malformed")
	}
	return form, nil
}

// isPlainForm takes a type in lower case. If its parameters do not parse, one of them may be a charset.
func isPlainForm(contentType string) bool {
	mediaType, parameters, err := mime.ParseMediaType(contentType)
	charset := parameters["charset"]
	return err == nil && mediaType == "application/x-www-form-urlencoded" && (charset == "" || charset == "utf-8")
}

// isMultipart goes by the type alone: a check seldom shows whether there is a body, and Go reads one even from a GET.
func isMultipart(request *attributes.Request) bool {
	return slices.ContainsFunc(request.Headers, func(h attributes.Header) bool {
		return h.Name == "content-type" && strings.Contains(strings.ToLower(h.Value), "multipart")
	})
}
