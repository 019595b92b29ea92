// Package override handles a request that asks the backend to act as if it had another method.
// Only some backends do as it asks, so the request needs all that either method needs.
package override

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/parameters"
	"github.com/kube-extauthz/kube-extauthz/internal/format/payload"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/contract"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// Logged is the entry of a plan's Values that has the other method.
const Logged = "override"

// key is the parameter or field that names a method.
const key = "_method"

// Headers returns the headers that name a method.
func Headers() [3]string {
	return [...]string{"x-http-method-override", "x-http-method", "x-method-override"}
}

// Plan asks route what the request needs, and asks again if it names another method.
func Plan(request *attributes.Request, route func(*attributes.Request) (contract.Plan, error)) (contract.Plan, error) {
	plan, err := route(request)
	if err != nil {
		return plan, err
	}
	method, err := otherMethod(request, plan.IgnoreBody)
	if err == nil && method == "" {
		return plan, nil
	}
	both := plan
	if err == nil {
		both, err = alsoAs(method, *request, plan, route)
	}
	if err != nil {
		return contract.Plan{Route: plan.Route, Source: plan.Source, IgnoreOtherCredentials: plan.IgnoreOtherCredentials}, err
	}
	return both, nil
}

func alsoAs(method string, request attributes.Request, plan contract.Plan, route func(*attributes.Request) (contract.Plan, error)) (contract.Plan, error) {
	// Rack would still read this body as a form, which the other method's route does not expect.
	if t, _ := request.Headers.Get(payload.TypeHeader); t == "" && isPost(&request) && !payload.IsEmpty(&request) {
		if payload.IsAnnounced(&request) {
			return plan, errors.New("a request that overrides its method needs a Content-Type for its body")
		}
		if _, typed := plan.SetHeaders.Get(payload.TypeHeader); typed == 0 {
			plan.SetHeaders = append(slices.Clip(plan.SetHeaders), attributes.Header{Name: payload.TypeHeader, Value: payload.OpaqueType})
		}
	}
	request.Method = method
	other, err := route(&request)
	if err == nil {
		other.Refusal = cmp.Or(other.Refusal, "no route matches the request as "+method+", with which it overrides its method")
		plan, err = plan.And(other)
	}
	if err != nil {
		return plan, fmt.Errorf("the request overrides its method with %s, and then %w", method, err)
	}
	values := map[string][]string{Logged: {method}}
	maps.Copy(values, plan.Values)
	plan.Values = values
	return plan, nil
}

func isPost(request *attributes.Request) bool {
	return strings.EqualFold(request.Method, http.MethodPost)
}

// otherMethod is empty if the request names none but its own.
func otherMethod(request *attributes.Request, ignoreBody bool) (string, error) {
	var named []string
	for _, header := range request.Headers {
		if isHeader(header.Name) {
			named = append(named, header.Value)
		}
	}
	if _, query, _ := strings.Cut(request.Target, "?"); query != "" {
		named = append(named, inParameters(query)...)
	}
	if request.Body != "" && isPost(request) {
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
	for _, header := range Headers() {
		if len(name) == len(header) && strings.Contains(name, "method") && target.FoldHeader(name) == header {
			return true
		}
	}
	return false
}

func inParameters(text string) (named []string) {
	for _, value := range parameters.Under(key, text) {
		named = append(named, value)
	}
	return named
}
