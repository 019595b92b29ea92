package routes

import (
	"cmp"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

const (
	everyPath = "/{rest...}"
	// knownMethods has HTTP's ownMethods first.
	ownMethods   = 9
	knownMethods = "GET HEAD POST PUT PATCH DELETE OPTIONS CONNECT TRACE QUERY PURGE PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT SEARCH"
)

func (p *parser) match(v document.Value) (m Match) {
	fields := v.Own("hosts", "methods", "path", "grpc", "preflight", "query", "headers", "body")
	m.Hosts = append(p.hosts(fields.Get("hosts")), p.mount.hosts...)
	m.Methods = readMethods(fields.Get("methods"))
	if m.Preflight = fields.Get("preflight").Bool(false); m.Preflight {
		if m.Methods != nil {
			fields.Get("methods").Errorf("a preflight's method is always OPTIONS: leave methods out")
		}
		m.Methods = []string{http.MethodOptions}
	}

	m.Selectors = slices.Concat(readSelectors(fields.Get("query"), fromQuery), readSelectors(fields.Get("headers"), fromHeader), readSelectors(fields.Get("body"), fromBody))
	slices.SortFunc(m.Selectors, func(a, b Selector) int { return strings.Compare(a.String(), b.String()) })

	switch path, grpc := fields.Get("path"), fields.Get("grpc"); {
	case grpc.Written():
		method := strings.TrimPrefix(grpc.RequiredText(), "/")
		if path.Written() || m.Methods != nil || strings.Count(method, "/") != 1 {
			grpc.Errorf("write grpc as package.Service/Method or package.Service/{method}, with no path, methods or preflight beside it")
		}
		// Any HTTP method and content type: gRPC-Web and Connect reach the same handler with others.
		m.Path, m.GRPC = readPath(grpc, "/"+method, p.mount.prefix), true
	case path.Written():
		m.Path = readPath(path, path.Text(), p.mount.prefix)
	default:
		if !m.Preflight && len(m.Methods)+len(m.Selectors) == 0 && fields.Get("hosts").Empty() {
			v.Errorf("match is required; for every request write match: {path: %q}", everyPath)
		}
		m.Path = readPath(v, everyPath, p.mount.prefix)
	}
	for i, in := range m.variables() {
		if slices.IndexFunc(m.variables(), func(other Input) bool { return other.Variable == in.Variable }) < i {
			v.Errorf("the variable {%s} is used twice", in.Variable)
		}
	}
	return m
}

// variables returns those that every request on the route has, so not one that only some of its hosts have.
func (m *Match) variables() (variables []Input) {
	add := func(place Place, shape Shape) {
		for _, segment := range shape {
			if segment.Variable != "" {
				variables = append(variables, Input{Place: place, Variable: segment.Variable})
			}
		}
	}
	add(Place{From: fromPath}, m.Path)
	for _, s := range m.Selectors {
		add(s.Place, s.Value)
	}
	for _, host := range m.Hosts[:min(1, len(m.Hosts))] {
		for label := range strings.SplitSeq(host, ".") {
			if hosts.IsVariable(label) && !slices.ContainsFunc(m.Hosts, func(other string) bool { return !strings.Contains(other, label) }) {
				variables = append(variables, Input{Place: Place{From: fromHost}, Variable: strings.Trim(label, "{}")})
			}
		}
	}
	return variables
}

func readSelectors(v document.Value, from string) (selectors []Selector) {
	fields := v.Fields().All
	if v.Written() && len(fields) == 0 {
		v.Errorf("no key is selected on: write {KEY: VALUE}, or leave this out")
	}
	for _, field := range fields {
		place, ok := placeOf(from, field.Name)
		switch {
		case !ok || place == Place{fromHeader, "host"}:
			field.Key.Errorf("a route cannot select on %s", place.describe())
		case place.holdsCredential(), place == Place{fromHeader, "proxy-authorization"}:
			field.Key.Errorf("selecting on %s would put a credential in the decision log", place.Key)
		case slices.ContainsFunc(selectors, func(s Selector) bool { return s.Place == place }):
			field.Key.Errorf("%s is repeated", place.describe())
		}
		if field.Value.IsMapping() {
			field.Value.Errorf(`%s needs a text: put a variable in quotes, "{name}", and name a nested field as a.b`, field.Name)
			continue
		}
		text := field.Value.Text()
		if !field.Value.Present() {
			field.Value.Errorf(`%s has no value: write "" for an empty one, or "{any...}" for any`, field.Name)
		} else if from == fromHeader && strings.Contains(text, ",") {
			field.Value.Errorf("a header with a comma counts as repeated, so this could match no request")
		} else if from == fromBody && (text == "true" || text == "false") {
			field.Value.Warnf("this matches only the string %q: a body that has the JSON value %s there is 400", text, text)
		}
		written := strings.Split(text, "/")
		selectors = append(selectors, Selector{Place: place, Value: readShape(field.Value, written, written, "{}")})
	}
	return selectors
}

// nonEmpty refuses a list that is there but empty: it could mean nothing or everything.
func nonEmpty(list document.Value) []document.Value {
	if list.Written() && list.Empty() {
		list.Errorf("the list is empty: fill it, or leave it out to match everything")
	}
	return list.Items()
}

func (p *parser) hosts(list document.Value) []string {
	var all []string
	for _, item := range nonEmpty(list) {
		name, isWildcard := strings.CutPrefix(item.Text(), "*.")
		host, ok := readHost(name)
		if !ok || host == "" || isWildcard && strings.Contains(host, "{") {
			item.Errorf("%q is not a host: write a name such as api.example.com, *.example.com or {tenant}.example.com", item.Text())
			continue
		}
		if isWildcard {
			host = "*." + host
		}
		if _, port, err := net.SplitHostPort(name); err == nil {
			// One list may name several ports, since they all lead to the same route.
			if first, known := p.ports[host]; known && first != port && !listsPort(list, first) {
				item.Errorf("ports are not compared, so this cannot be told from %s:%s: leave the ports out, and give each service a host name of its own", host, first)
			} else {
				item.Warnf("ports are not compared, so this matches %s on every port", host)
			}
			p.ports[host] = cmp.Or(p.ports[host], port)
		}
		all = append(all, host)
	}
	return all
}

func listsPort(list document.Value, port string) bool {
	return slices.ContainsFunc(list.Items(), func(item document.Value) bool { return strings.HasSuffix(item.Text(), ":"+port) })
}

// variableLabel is a whole label of a host.
var variableLabel = regexp.MustCompile(`^\{[^{}*:]+\}$`)

// readHost is hosts.Normalize for a name that may have variables.
func readHost(name string) (string, bool) {
	written := strings.Split(name, ".")
	plain := slices.Clone(written)
	for i, label := range written {
		if variableLabel.MatchString(label) && slices.Index(written, label) == i {
			plain[i] = "x"
		}
	}
	host, ok := hosts.Normalize(strings.Join(plain, "."))
	labels := strings.Split(host, ".")
	for i := range labels {
		if plain[i] != written[i] {
			labels[i], ok = written[i], ok && !slices.Contains(labels, "") && !strings.HasPrefix(host, "[")
		}
	}
	return strings.Join(labels, "."), ok
}

func readMethods(list document.Value) []string {
	var methods []string
	for _, item := range nonEmpty(list) {
		method := strings.ToUpper(item.Text())
		if target.CheckMethod(method) != nil || method == "*" {
			item.Errorf("%q is not a method; leave methods out to match all", item.Text())
		} else if known := strings.Fields(knownMethods); !slices.Contains(known, method) && problem.Nearest(method, known[:ownMethods]) == "" {
			// A near miss is a slip, and is reported with those.
			item.Warnf("%s is no standard method%s", method, problem.Suggest(method, known[:ownMethods]))
		}
		if methods = append(methods, method); method == http.MethodGet {
			methods = append(methods, http.MethodHead)
		}
	}
	slices.Sort(methods)
	return slices.Compact(methods)
}

// readPath returns the prefix followed by the pattern's segments.
func readPath(at document.Value, pattern string, prefix Shape) Shape {
	parsed, err := target.Parse(pattern)
	if err != nil || strings.Contains(pattern, "?") {
		at.Errorf(`path %q could match no request: start it with "/", and leave out any query, "//", "." and ".."`, pattern)
		return slices.Clone(prefix)
	}
	// Braces are looked for before decoding, so that "%7B" is a literal one.
	written := strings.Split(pattern[1:], "/")[:len(parsed.Segments)]
	return slices.Concat(prefix, readShape(at, written, parsed.Segments, "{}*"))
}

var variableSegment = regexp.MustCompile(`^\{([^{}.*]+)(\.\.\.)?\}(?::([^{}*:%]+))?$`)

// readShape takes each segment as it is written, and as a literal. One that has any of the marks must be a variable.
func readShape(at document.Value, written, literals []string, marks string) (shape Shape) {
	for i, text := range written {
		match := variableSegment.FindStringSubmatch(text)
		if match == nil {
			if strings.ContainsAny(text, marks) {
				at.Errorf("segment %q: a variable is a whole segment, {name}, or several, {name...}; a custom method may follow it, {name}:verb", text)
			} else if text == "*" {
				at.Warnf(`"*" is plain text: any value is written "{name...}"`)
			}
			shape = append(shape, Segment{Literal: literals[i]})
			continue
		}
		segment := Segment{Variable: match[1], Rest: match[2] != "", CustomMethod: match[3]}
		switch {
		case segment.Rest && shape.rest() >= 0:
			at.Errorf("%s: only one variable can take several segments", text)
		case segment.CustomMethod != "" && i < len(written)-1:
			at.Errorf("%s: a custom method must come last", text)
		}
		shape = append(shape, segment)
	}
	return shape
}
