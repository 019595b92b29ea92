package routes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
	"github.com/kube-extauthz/kube-extauthz/internal/format/parameters"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// mcpParamPrefix starts a header that repeats one of a tool's arguments.
const mcpParamPrefix = "mcp-param-"

// mcpParam is such a header, with its value decoded.
type mcpParam struct{ header, value string }

// checkMCPParams holds those headers to the body. Only the tool's schema says which argument a header is for,
// so one must agree with the argument of its own name or, if there is none, with some other.
func (r *sentValues) checkMCPParams() error {
	params, err := r.mcpParams()
	if err != nil || len(params) == 0 {
		return err
	}
	var arguments *jsonbody.Value
	if r.body != nil {
		if arguments, err = r.field(Place{fromBody, "params.arguments"}); err != nil {
			return err
		}
	}
	// unmatched has the headers that are yet to be found, by value.
	unmatched := map[string]string{}
	for _, param := range params {
		unmatched[param.value] = min(param.header, cmp.Or(unmatched[param.value], param.header))
	}
	if arguments != nil {
		for name, argument := range arguments.Members() {
			namesake, mustAgree := params[target.FoldHeader(mcpParamPrefix+strings.ToLower(name))]
			for value := range argument.Leaves() {
				delete(unmatched, value)
				mustAgree = mustAgree && value != namesake.value
			}
			if mustAgree {
				return disagreement(namesake.header)
			}
		}
	}
	if len(unmatched) > 0 {
		return disagreement(slices.Min(slices.Collect(maps.Values(unmatched))))
	}
	return nil
}

// mcpParams are by folded name. Envoy must admit underscores for their sake, so any other header with one is refused here.
func (r *sentValues) mcpParams() (params map[string]mcpParam, err error) {
	for _, header := range r.request.Headers {
		place, folded := Place{fromHeader, header.Name}, target.FoldHeader(header.Name)
		switch {
		case strings.HasPrefix(header.Name, mcpParamPrefix):
		case strings.HasPrefix(folded, mcpParamPrefix):
			return nil, place.fault(parameters.ErrRespelt)
		case strings.Contains(header.Name, "_"):
			return nil, fmt.Errorf("%s has an underscore, which a backend could read as a hyphen", place.describe())
		default:
			continue
		}
		value, ok := decodeMirror(strings.Trim(header.Value, " \t"))
		if _, repeated := params[folded]; repeated || !ok {
			return nil, disagreement(header.Name)
		}
		if params == nil {
			params = map[string]mcpParam{}
		}
		params[folded] = mcpParam{header.Name, value}
	}
	return params, nil
}
