package routes

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
)

// Filter says what a caller may see of a list, who lacks what its route requires.
type Filter struct {
	// Items and Pass are paths in the answer.
	Items string
	Pass  []string
	// Keep must all be allowed for an item, and Needs for any of the list.
	Keep, Needs []Requirement

	answer, item jsonbody.Wanted
}

// Asked returns all that the route can put to the policy.
func (r *Route) Asked() []Requirement {
	if r.Filter == nil {
		return r.Requirements
	}
	return slices.Concat(r.Requirements, r.Filter.Needs, r.Filter.Keep)
}

// requestFilter is a route's Filter, with one request's values.
type requestFilter struct {
	route  *Route
	values [][]string
	needs  []attributes.Attributes
	callID string
	// owner, if set, has the namespaces that an item's checks must stay in.
	owner *Owner
}

// fillFilter leaves out a request whose answer has no list: a HEAD, or a notification.
func (r *Route) fillFilter(facts *Facts, method string, e *expansion, plan *decide.Plan) (err error) {
	_, isSent := facts.keyed.(*sentValues) // The log does not keep a call's id.
	if r.Filter == nil || method == http.MethodHead || r.Protocol == protocolMCP && isSent && plan.CallID == "" {
		return nil
	}
	f := &requestFilter{route: r, values: e.values, callID: plan.CallID}
	if f.needs, err = checksOf(r.Filter.Needs, 1, method, e); err == nil {
		plan.Filter = f
	}
	return err
}

func (f *requestFilter) Checks() []attributes.Attributes { return slices.Clone(f.needs) }

func (f *requestFilter) String() string { return f.route.describeKeep() }

// Apply copies only what the route names, so a list under any other key is left behind.
func (f *requestFilter) Apply(document string, keep func([]attributes.Attributes) bool) (string, error) {
	filter := f.route.Filter
	answer, err := filter.answer.Read(document)
	if err != nil {
		return "", err
	}
	shown := map[string]string{}
	for _, path := range filter.Pass {
		if field, err := answer.Field(path); err == nil && field != nil {
			shown[path] = field.Source()
		}
	}
	if f.route.Protocol == protocolMCP {
		if other, isResult := frameMCP(answer, f.callID, shown); !isResult {
			return other, nil
		}
	}
	list, err := filter.listIn(answer)
	if err != nil {
		return "", err
	}
	var kept []string
	for item := range list.Items() {
		if checks := f.checksFor(item); len(checks) > 0 && keep(checks) {
			kept = append(kept, item)
		}
	}
	if shown[filter.Items] = "[" + strings.Join(kept, ",") + "]"; filter.Items == wholeAnswer {
		return shown[wholeAnswer], nil
	}
	return string(appendObject(nil, shown)), nil
}

// listIn takes null for a list, which is how Go writes an empty one.
func (f *Filter) listIn(answer *jsonbody.Value) (list *jsonbody.Value, err error) {
	if list = answer; f.Items != wholeAnswer {
		list, err = answer.Field(f.Items)
	}
	if err == nil && (list == nil || !list.IsList() && list.Source() != "null") {
		err = errors.New("is missing, or is no list")
	}
	if err != nil {
		return nil, fmt.Errorf("has no plain list of items: %q %w", f.Items, err)
	}
	return list, nil
}

// checksFor returns none for an item that no request could name, or that clients could read in two ways.
func (f *requestFilter) checksFor(text string) []attributes.Attributes {
	item, err := f.route.Filter.item.Read(text)
	if err != nil {
		return nil
	}
	e := expansion{values: slices.Clone(f.values), chosen: make([]string, len(f.values))}
	for i := range f.route.Inputs {
		if in := &f.route.Inputs[i]; in.From == fromItem {
			if e.values[i] = in.valuesIn(item); len(e.values[i]) == 0 {
				return nil
			}
		}
	}
	checks, err := checksOf(f.route.Filter.Keep, 1, "", &e)
	if err != nil || f.owner != nil && !f.owner.owns(checks) {
		return nil
	}
	return checks
}

func (in *Input) valuesIn(item *jsonbody.Value) (values []string) {
	var err error
	if in.Key != "" {
		if item, err = item.Field(in.Key); err != nil || item == nil {
			return nil
		}
	}
	if values, err = item.Texts(); err != nil {
		return nil
	}
	if in.Separator != "" {
		values = strings.Split(strings.Join(values, in.Separator), in.Separator)
	}
	if slices.ContainsFunc(values, func(value string) bool { return in.check(value) != nil }) {
		return nil
	}
	return values
}

// appendObject takes the JSON of fields by their paths.
func appendObject(out []byte, fields map[string]string) []byte {
	members := map[string]map[string]string{}
	for path, value := range fields {
		name, rest, _ := strings.Cut(path, ".")
		if members[name] == nil {
			members[name] = map[string]string{}
		}
		members[name][rest] = value
	}
	out = append(out, '{')
	for i, name := range slices.Sorted(maps.Keys(members)) {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, name) //nolint:errcheck // A route map is UTF-8.
		out = append(out, ':')
		if value, whole := members[name][""]; whole {
			out = append(out, value...)
		} else {
			out = appendObject(out, members[name])
		}
	}
	return append(out, '}')
}

// mcpAnswerFields are all that frameMCP reads.
var mcpAnswerFields = []string{"method", "error.code", "result.ttlMs", "result.cacheScope"}

// frameMCP adds to a result's fields. For any other message it returns what to show, which has no text of the server's.
func frameMCP(message *jsonbody.Value, callID string, shown map[string]string) (other string, isResult bool) {
	find := func(path string) *jsonbody.Value {
		field, _ := message.Field(path) //nolint:errcheck // A field that is not plain counts as absent.
		return field
	}
	if find("method") != nil {
		return "", false
	}
	shown["jsonrpc"], shown["id"] = `"2.0"`, callID
	if code := find("error.code"); code != nil && strings.Trim(code.Source(), "-0123456789") == "" {
		return string(appendObject(nil, map[string]string{
			"jsonrpc": shown["jsonrpc"], "id": callID, "error.code": code.Source(), "error.message": `"the MCP server answered with an error"`,
		})), false
	}
	// From revision 2026-07-28, a result says how it may be cached.
	for path, never := range map[string]string{"result.ttlMs": "0", "result.cacheScope": `"private"`} {
		if find(path) != nil {
			shown[path] = never
		}
	}
	return "", true
}

// listsOf returns the MCP methods that the routes filter.
func listsOf(routes []*Route) (lists []decide.List) {
	for _, r := range routes {
		if r.Filter == nil || r.Protocol != protocolMCP {
			continue
		}
		if list := (decide.List{Method: r.mcpMethod(), Items: r.Filter.Items}); !slices.Contains(lists, list) {
			lists = append(lists, list)
		}
	}
	return lists
}
