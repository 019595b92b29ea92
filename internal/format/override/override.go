// Package override finds where a request asks the backend to act as if it had another method.
package override

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/parameters"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// key is the parameter or field that names a method.
const key = "_method"

// Headers returns the headers that name a method.
func Headers() [3]string {
	return [...]string{"x-http-method-override", "x-http-method", "x-method-override"}
}

// Method returns the other method, and is empty if the request names none but its own.
func Method(request *attributes.Request, ignoreBody bool) (string, error) {
	var named []string
	for _, header := range request.Headers {
		if isHeader(header.Name) {
			named = append(named, header.Value)
		}
	}
	if _, query, _ := strings.Cut(request.Target, "?"); query != "" {
		named = append(named, inParameters(query)...)
	}
	if request.Body != "" && strings.EqualFold(request.Method, http.MethodPost) {
		inBody, err := inBody(request)
		if err != nil && !ignoreBody {
			return "", fmt.Errorf("the body could override the method, and %w", err)
		}
		named = append(named, inBody...)
	}

	other := ""
	for _, text := range named {
		for method := range strings.SplitSeq(text, ",") {
			switch method = strings.Trim(method, " \t"); {
			case method == "":
			case target.CheckMethod(method) != nil:
				return "", errors.New("the request overrides its method with something that is no method")
			case strings.EqualFold(method, request.Method):
			case other != "" && !strings.EqualFold(method, other):
				return "", errors.New("the request overrides its method with more than one other")
			default:
				other = strings.ToUpper(method)
			}
		}
	}
	return other, nil
}

func isHeader(name string) bool {
	if !strings.HasPrefix(name, "x") || !strings.Contains(name, "method") {
		return false
	}
	headers := Headers()
	return slices.Contains(headers[:], target.FoldHeader(name))
}

func inParameters(text string) (named []string) {
	for _, value := range parameters.Under(key, text) {
		named = append(named, value)
	}
	return named
}
