package routes

import (
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

const (
	// wholeAnswer is the items of an answer that is itself a list.
	wholeAnswer = "."
	mcpResult   = "result."
	maxPassed   = 64
)

// filter comes after the requirements, and before what asks whether an input is checked.
func (b builder) filter(v document.Value) {
	if !v.Written() {
		return
	}
	fields := v.Own("items", "keep", "pass")
	f := &Filter{Items: fields.Get("items").RequiredText(), Pass: fields.Get("pass").Texts()}
	switch isMCP := b.Protocol == protocolMCP; {
	case len(b.Requirements) == 0:
		v.Errorf("filter needs require or requireAny, which says who gets the whole list")
	case isMCP && !strings.HasSuffix(b.mcpMethod(), "/list"):
		v.Errorf("on an MCP route, filter is for one method that lists: match one, as in body: {method: tools/list}")
	case isMCP && f.Items != "" && !strings.HasPrefix(f.Items, mcpResult):
		fields.Get("items").Errorf("an MCP answer has its list in the result: write %s%s", mcpResult, f.Items)
	case isMCP:
		first := b.Requirements[0]
		f.Needs = []Requirement{{Verb: Template{{Literal: "connect"}}, APIGroup: first.APIGroup, Resource: Template{{Literal: "servers"}}, Namespace: first.Namespace}}
	case !slices.Contains(b.Match.Methods, http.MethodGet) || len(b.Match.Methods) > 2:
		v.Errorf("filter lets a caller reach the backend who lacks what the route requires, so the route needs methods: [GET]")
	}
	if _, ok := placeOf(fromBody, f.Items); !ok && f.Items != "" && f.Items != wholeAnswer {
		fields.Get("items").Errorf(`items is the path of a list, such as data, or "." for an answer that is one`)
	}
	b.checkPassed(fields.Get("pass"), f)

	b.readsItems = true
	if keep := fields.Get("keep"); keep.Empty() {
		keep.Errorf(`filter needs keep, the checks for an item, as in keep: [{verb: use, resource: models, name: "{item.id}"}]`)
	} else {
		f.Keep = b.requirementsIn(keep)
	}
	for i, q := range f.Keep {
		switch item := fields.Get("keep").Item(i); {
		case len(q.Verb) == 0:
			item.Errorf("give a verb: the one that using the item needs")
		case len(q.Properties) > 0:
			item.Errorf("keep cannot have properties: they are not known until the item is used")
		}
	}
	for _, in := range b.Inputs {
		if in.From == fromItem && in.Key != "" {
			f.item.Add(in.Key)
		}
	}
	if len(f.Keep) > 0 && !slices.ContainsFunc(b.Inputs, func(in Input) bool { return in.From == fromItem }) {
		fields.Get("keep").Errorf(`keep does not tell one item from another: use a field of the item, as in name: "{item.id}"`)
	}
	for _, path := range slices.Concat(f.Pass, mcpAnswerFields, []string{f.Items}) {
		f.answer.Add(path)
	}
	b.Filter = f
}

func (b builder) checkPassed(v document.Value, f *Filter) {
	if len(f.Pass) > maxPassed {
		v.Errorf("pass has more than %d fields", maxPassed)
		return
	}
	taken := []string{f.Items}
	for i, path := range f.Pass {
		overlaps := func(other string) bool {
			a, b := strings.ToLower(path+"."), strings.ToLower(other+".")
			return other == wholeAnswer || strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
		}
		switch _, ok := placeOf(fromBody, path); {
		case !ok:
			v.Item(i).Errorf("write the path of a field, such as meta.next")
		case b.Protocol == protocolMCP && !strings.HasPrefix(path, mcpResult):
			v.Item(i).Errorf("only fields of an MCP answer's result can pass, as in result.nextCursor: its id always does")
		case slices.ContainsFunc(taken, overlaps):
			v.Item(i).Errorf("%s overlaps items or another field in pass: name only the fields beside the list, once each", path)
		}
		taken = append(taken, path)
	}
}

// mcpMethod is empty unless the route is for just one.
func (r *Route) mcpMethod() string {
	if s := r.Match.selector(Place{fromBody, "method"}); s != nil && !s.Value.varies() {
		return s.Value.String()
	}
	return ""
}
