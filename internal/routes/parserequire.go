package routes

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// builder adds to a route the parts that have placeholders.
type builder struct {
	*Route
	file *parser
	// readsItems is set within a filter's keep, and readsUser within setHeaders.
	readsItems, readsUser bool
}

// The prefixes of placeholders for an item of a filtered list, and for the caller.
const (
	fromItem = "item"
	fromUser = "user"
)

// comesLater tells that the value is not the request's, and so is unknown while that is routed.
func (p Place) comesLater() bool { return p.From == fromItem || p.From == fromUser }

func (b builder) requirements(list document.Value) {
	b.Requirements = b.requirementsIn(list)
	b.typed = b.typedFields()
}

func (b builder) requirementsIn(list document.Value) (all []Requirement) {
	items := list.Items()
	if list.Empty() || len(items) > maxChecks {
		list.Errorf("the list needs between 1 and %d entries; a route that needs nothing is public: true", maxChecks)
	}
	for _, item := range items {
		fields := item.Own("verb", "apiGroup", "version", "resource", "subresource", "namespace", "name", "nonResourceURL", "properties")
		get := func(key string) Template { return b.template(fields.Get(key)) }
		q := Requirement{
			Verb: get("verb"), APIGroup: get("apiGroup"), Version: get("version"), Resource: get("resource"),
			Subresource: get("subresource"), Namespace: get("namespace"), Name: get("name"), NonResourceURL: get("nonResourceURL"),
			Properties: b.properties(fields.Get("properties")),
		}
		resourceParts := len(q.APIGroup) + len(q.Version) + len(q.Resource) + len(q.Subresource) + len(q.Namespace) + len(q.Name)
		switch {
		case len(q.NonResourceURL) > 0 && resourceParts > 0, len(q.NonResourceURL) == 0 && len(q.Resource) == 0:
			item.Errorf("give either a resource, or a nonResourceURL with nothing but a verb")
		case len(q.NonResourceURL) > 0 && !strings.HasPrefix(b.Format(q.NonResourceURL), "/"):
			fields.Get("nonResourceURL").Errorf(`nonResourceURL must start with "/"`)
		case strings.Contains(b.Format(q.Resource), "/"):
			fields.Get("resource").Errorf("put what follows the slash in subresource")
		case b.Match.GRPC && len(q.Verb) == 0:
			item.Errorf("a gRPC route needs a verb: every call is a POST")
		}
		for _, i := range inputsOf(q.NonResourceURL) {
			b.Inputs[i].inPath = true
		}
		for _, i := range inputsOf(q.Verb, q.APIGroup, q.Version, q.Resource, q.Subresource, q.NonResourceURL) {
			b.Inputs[i].inSegment = true
		}
		all = append(all, q)
	}
	return all
}

func (b builder) template(v document.Value) Template {
	if v.IsMapping() {
		v.Errorf(`put a placeholder in quotes, "{name}": without them YAML reads a mapping`)
		return Template{{Literal: "?"}}
	}
	b.checkNotation(v)
	t, ok := parseTemplate(v.Text(), func(name string) Template {
		key, isParameter := strings.CutPrefix(name, "param.")
		if value, declared := b.file.parameters[key]; isParameter && declared {
			// A parameter may be a placeholder, but not another parameter.
			t, ok := parseTemplate(value, func(name string) Template { return b.placeholder(v, name) })
			if !ok {
				v.Errorf("the braces in parameter %s do not pair up", key)
			}
			return t
		}
		return b.placeholder(v, name)
	})
	if !ok {
		v.Errorf("the braces in %q do not pair up", v.Text())
	}
	return t
}

func (b builder) placeholder(at document.Value, name string) Template {
	in, ok := b.input(name)
	if !ok {
		known := []string{"query.NAME", "header.NAME", "body.NAME", "context.NAME", "user.name", "user.uid", "user.extra.KEY"}
		for _, in := range b.Match.variables() {
			known = append(known, in.Variable)
		}
		hint := problem.Suggest(name, known)
		if slices.ContainsFunc(b.Match.Hosts, func(host string) bool { return strings.Contains(host, "{"+name+"}") }) {
			hint = ": each of the route's hosts must have it"
		}
		at.Errorf("unknown placeholder {%s}%s", name, hint)
		return Template{{Literal: "?"}}
	}
	if in.From == fromItem && !b.readsItems {
		at.Errorf("only a filter's keep can use {%s}", name)
	}
	if in.From == fromUser && !b.readsUser {
		at.Errorf("only setHeaders can use {%s}: to decide by the user, give a Grant a condition", name)
	}
	if in.holdsCredential() {
		at.Errorf("{%s} would put a credential in the decision log", name)
	}
	if b.find(in) < 0 {
		b.Inputs = append(b.Inputs, in)
	}
	return Template{{Input: b.find(in)}}
}

// find returns the input's position among the route's, or -1.
func (b builder) find(in Input) int {
	return slices.IndexFunc(b.Inputs, func(known Input) bool { return known.Place == in.Place && known.Variable == in.Variable })
}

func (b builder) input(name string) (Input, bool) {
	for _, in := range b.Match.variables() {
		if in.Variable == strings.TrimSuffix(name, "...") {
			return in, true
		}
	}
	from, key, _ := strings.Cut(name, ".")
	place, ok := placeOf(from, key)
	return Input{Place: place}, ok
}

// placeOf returns false if no request could have that key.
func placeOf(from, key string) (Place, bool) {
	switch from {
	case fromHeader:
		return Place{from, strings.ToLower(key)}, httpguts.ValidHeaderFieldName(key)
	case fromUser:
		return Place{from, key}, decide.IsUserField(key)
	case fromItem:
		_, ok := placeOf(fromBody, key)
		return Place{from, key}, ok || key == ""
	case fromBody:
		names := strings.Split(key, ".")
		return Place{from, key}, !slices.Contains(names, "") && len(names) <= maxFieldDepth
	}
	return Place{from, key}, (from == fromQuery || from == fromContext) && strings.Trim(key, ".") != ""
}

func (p Place) holdsCredential() bool {
	return p.From == fromHeader && (p.Key == "authorization" || p.Key == "cookie")
}

// split and admit come after all templates, which bring in the inputs.
func (b builder) split(v document.Value) {
	for _, field := range v.Fields().All {
		separator := field.Value.RequiredText()
		if !isPrintableASCII(separator) {
			field.Value.Errorf("split: a separator must be printable ASCII")
		}
		for _, in := range b.inputsNamed(field) {
			in.Separator = separator
		}
	}
}

func (b builder) admit(v document.Value) {
	for _, field := range v.Fields().All {
		text := field.Value.RequiredText()
		// Only a whole parameter is filled in, since a pattern has braces of its own.
		if key, ok := strings.CutPrefix(text, "{param."); ok {
			if text = b.file.parameters[strings.TrimSuffix(key, "}")]; text == "" {
				field.Value.Errorf("admit: the parameter %s is empty, or not declared", strings.TrimSuffix(key, "}"))
			}
		}
		pattern, known := b.file.patterns[text]
		if !known {
			if !b.file.meter.Take(stepsOf(text)) {
				return
			}
			var err error
			if pattern, err = compilePattern(text); err != nil {
				field.Value.Errorf("admit: %v", err)
				continue
			}
			b.file.patterns[text] = pattern
		}
		for _, in := range b.inputsNamed(field) {
			in.Patterns = append(in.Patterns, pattern)
		}
	}
}

// inputsNamed reads a key of split or admit. A parameter stands for the placeholders in it, which may be none.
func (b builder) inputsNamed(field document.Field) []*Input {
	name := strings.Trim(field.Name, "{}")
	text := "{" + name + "}"
	if key, isParameter := strings.CutPrefix(name, "param."); isParameter {
		if value, declared := b.file.parameters[key]; declared {
			text = value
		}
	}
	var inputs []*Input
	if _, paired := parseTemplate(text, func(name string) Template {
		if in, ok := b.input(name); ok && in.From == fromUser {
			field.Key.Errorf("{%s} is passed on as it is: check it in the issuer's userValidationRules", name)
		} else if ok && b.find(in) >= 0 {
			inputs = append(inputs, &b.Inputs[b.find(in)])
		} else {
			field.Key.Errorf("the route has no placeholder {%s}", name)
		}
		return nil
	}); !paired {
		field.Key.Errorf("the braces in %q do not pair up", text)
	}
	return inputs
}

func (b builder) setHeaders(v document.Value) {
	b.readsUser = true
	for _, field := range v.Fields().All {
		header := HeaderTemplate{strings.ToLower(field.Name), b.template(field.Value)}
		repeated := slices.ContainsFunc(b.SetHeaders, func(h HeaderTemplate) bool { return h.Name == header.Name })
		if repeated || !httpguts.ValidHeaderFieldName(header.Name) || isReserved(header.Name) {
			field.Key.Errorf("setHeaders cannot set %q", field.Name)
		}
		if text := b.Format(header.Value); text == "" || !isPrintableASCII(text) {
			field.Value.Errorf("a header's value must be printable ASCII, and not empty")
		}
		for _, i := range inputsOf(header.Value) {
			if from := b.Inputs[i].From; from != fromContext && from != fromUser && !b.checks(i) {
				field.Value.Errorf("{%s} is not checked on every way through this route, so the backend could not trust it", b.Inputs[i])
			}
		}
		b.SetHeaders = append(b.SetHeaders, header)
	}
}

// checks tells whether no request passes without the input having been in an allowed check.
func (r *Route) checks(input int) bool {
	using := func(requirements []Requirement) (count int) {
		for i := range requirements {
			if slices.Contains(inputsOf(requirements[i].templates()...), input) {
				count++
			}
		}
		return count
	}
	if r.Filter != nil && using(r.Filter.Keep) == 0 {
		return false
	}
	return using(r.Requirements) > 0 && (!r.RequireAny || using(r.Requirements) == len(r.Requirements))
}

// isReserved names the headers that carry identity, or that frame a request or our answer.
func isReserved(name string) bool {
	for _, prefix := range []string{"x-remote-", "impersonate-", "x-envoy-", "x-authz-", "content-"} {
		if strings.HasPrefix(target.FoldHeader(name), prefix) {
			return true
		}
	}
	return slices.Contains([]string{"host", "connection", "transfer-encoding", "upgrade", "te", "trailer", "authorization"}, name)
}
