package routes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/budget"
	"github.com/kube-extauthz/kube-extauthz/policies"
)

// PresetPrefix starts the name of a preset where a file's is expected.
const PresetPrefix = "preset:"

// parser reads one route map, or one use of a preset within it.
type parser struct {
	problems   *problem.List
	parameters map[string]string
	// patterns are compiled once, by their text: a thousand routes may share one.
	patterns map[string]*Pattern
	// ports has the first port that each host was written with.
	ports map[string]string
	slips []slip
	// mount is what the entry that brings in a preset adds to each of its routes.
	mount mount
	// version selects the routes of presets.
	version engines.KubernetesVersion
	team    string
	meter   *budget.Meter
}

type mount struct {
	namePrefix string
	hosts      []string
	prefix     Shape
	dryRun     bool
	// credential and streams, if set, replace what the preset's routes say.
	credential, streams string
	audience            string
	scopes              []string
	// with sets parameters.
	with []document.Field
}

// Parse reads a route map. The result is fit for use only if it added no error to problems.
func Parse(file string, text []byte, problems *problem.List) *Map {
	return ParseFor(engines.Kubernetes134, file, text, problems)
}

// ParseFor is Parse with the presets of that release.
func ParseFor(version engines.KubernetesVersion, file string, text []byte, problems *problem.List) *Map {
	root, ok := document.ParseOwn(file, text, "RouteMap", problems)
	if !ok {
		return new(Map)
	}
	return Decode(root, "", version, nil, problems)
}

// Decode is ParseFor for a document that reports to problems. A team, if given, starts each route's name.
// The map is empty if the meter, which may be nil, has cut it short.
func Decode(root document.Value, team string, version engines.KubernetesVersion, meter *budget.Meter, problems *problem.List) *Map {
	before := len(*problems)
	p := &parser{problems: problems, patterns: map[string]*Pattern{}, ports: map[string]string{}, version: version, team: team, meter: meter}
	if team != "" {
		p.mount.namePrefix = team + "/"
	}
	routes := p.routes(root)
	if !meter.Take(0) {
		return new(Map)
	}
	if checkNames(root.Position().File, routes, problems); len((*problems)[before:].Errors()) > 0 {
		return new(Map)
	}
	return compile(routes, p.slips, problems)
}

// Preset returns the text of a built-in route map.
func Preset(name string, version engines.KubernetesVersion) ([]byte, error) {
	text, ok := policies.Preset(name)
	if !ok {
		return nil, fmt.Errorf("unknown preset %q%s", name, problem.Suggest(name, policies.Presets()))
	}
	return []byte(policies.ForVersion(text, version)), nil
}

func (p *parser) routes(root document.Value) []*Route {
	fields := root.Own("apiVersion", "kind", "metadata", "parameters", "routes")
	p.parameters = fields.Get("parameters").TextMap()
	for _, given := range p.mount.with {
		if _, known := p.parameters[given.Name]; !known {
			given.Key.Errorf("the preset has no parameter %q%s", given.Name, problem.Suggest(given.Name, slices.Sorted(maps.Keys(p.parameters))))
		} else {
			p.parameters[given.Name] = given.Value.Text()
		}
	}
	if fields.Get("routes").Empty() {
		fields.Get("routes").Errorf("routes is empty, so every request would be refused")
	}
	var routes []*Route
	for _, item := range fields.Get("routes").Items() {
		if !p.meter.Take(budget.RouteCost) {
			break
		}
		if item.Quietly().Fields().Get("preset").Written() {
			routes = append(routes, p.preset(item)...)
		} else {
			routes = append(routes, p.route(item))
		}
	}
	return routes
}

func (p *parser) preset(v document.Value) []*Route {
	fields := v.Own("preset", "name", "hosts", "prefix", "with", "dryRun", "credential", "streams", "scopes", "audience")
	name := fields.Get("preset").RequiredText()
	text, err := Preset(name, p.version)
	if err != nil {
		fields.Get("preset").Errorf("%v", err)
		return nil
	}
	m := mount{
		namePrefix: p.mount.namePrefix + cmp.Or(fields.Get("name").Text(), name) + "/",
		hosts:      p.hosts(fields.Get("hosts")),
		dryRun:     fields.Get("dryRun").Bool(false),
		credential: oneOf(fields, "credential", "remove", "keep"),
		streams:    oneOf(fields, "streams", "end", "outlive"),
		scopes:     readScopes(fields.Get("scopes")),
		audience:   readAudience(fields.Get("audience")),
		with:       fields.Get("with").Fields().All,
	}
	if prefix := fields.Get("prefix"); prefix.Present() {
		m.prefix = readPath(prefix, prefix.Text(), nil)
		if m.prefix.varies() {
			prefix.Errorf("a preset's prefix cannot have variables")
		}
	}
	root, ok := document.ParseOwn(PresetPrefix+name, text, "RouteMap", p.problems)
	if !ok {
		return nil
	}
	routes := (&parser{problems: p.problems, patterns: p.patterns, mount: m, version: p.version, team: p.team, meter: p.meter}).routes(root)
	for _, route := range routes {
		route.entry = v.Position()
	}
	return routes
}

func (p *parser) route(v document.Value) *Route {
	name := p.mount.namePrefix + v.Quietly().Fields().Get("name").Text()
	v = v.About(strings.TrimSpace("route " + name))
	fields := v.Own("name", "match", "public", "require", "requireAny", "kubernetes", "filter", "scopes", "audience",
		"dryRun", "fallback", "allowEncodedSlash", "caseSensitive", "form", "otherCredentials", "credential", "streams", "protocol", "split", "admit", "setHeaders")
	if fields.Get("name").RequiredText(); !isPrintableASCII(name) {
		fields.Get("name").Errorf("use only printable ASCII in a name: it labels metrics")
	}
	at := v.Position().InFile()
	r := &Route{
		entry:             at,
		Name:              name,
		Source:            engines.Source{Object: "Route " + name, File: at.File, Line: at.Line, Team: p.team},
		Public:            fields.Get("public").Bool(false),
		RequireAny:        fields.Get("requireAny").Written(),
		DryRun:            fields.Get("dryRun").Bool(false) || p.mount.dryRun,
		Fallback:          fields.Get("fallback").Bool(false),
		AllowEncodedSlash: fields.Get("allowEncodedSlash").Bool(false),
		CaseSensitive:     fields.Get("caseSensitive").Bool(false),

		IgnoreOtherCredentials: oneOf(fields, "otherCredentials", "refuse", "ignore") == "ignore",
		KeepCredential:         cmp.Or(p.mount.credential, oneOf(fields, "credential", "remove", "keep")) == "keep",
		StreamsOutlive:         cmp.Or(p.mount.streams, oneOf(fields, "streams", "end", "outlive")) == "outlive",
		Protocol:               fields.Get("protocol").Text(),
	}
	if !slices.Contains([]string{"", protocolMCP, protocolOpenAI}, r.Protocol) {
		fields.Get("protocol").Errorf("protocol must be mcp or openai, or be left out")
	}
	r.Audience = cmp.Or(p.mount.audience, readAudience(fields.Get("audience")))
	if scopes := readScopes(fields.Get("scopes")); !r.Public {
		r.Scopes = slices.Concat(p.mount.scopes, scopes)
	} else if len(scopes) > 0 {
		fields.Get("scopes").Errorf("a public route needs no token, so it cannot need scopes: use require")
	}
	r.Match = p.match(fields.Get("match"))
	p.slips = append(p.slips, findSlips(fields.Get("match"), r)...)

	var actions []string
	for _, key := range []string{"public", "require", "requireAny", "kubernetes"} {
		if fields.Get(key).Written() {
			actions = append(actions, key)
		}
	}
	b := builder{Route: r, file: p}
	switch {
	case len(actions) != 1 || actions[0] == "public" && !r.Public:
		v.Errorf("a route needs exactly one of public: true, require, requireAny and kubernetes")
	case actions[0] == "kubernetes":
		r.Kubernetes = p.kubernetes(fields.Get("kubernetes"), r)
	case !r.Public:
		b.requirements(fields.Get(actions[0]))
	}
	b.filter(fields.Get("filter"))
	b.setHeaders(fields.Get("setHeaders"))
	b.split(fields.Get("split"))
	b.admit(fields.Get("admit"))
	r.Form = cmp.Or(Form(fields.Get("form").Text()), formInspect)
	if !slices.Contains([]Form{formInspect, formIgnore, formURLEncoded}, r.Form) {
		fields.Get("form").Errorf("form must be urlencoded, inspect or ignore")
	}
	for i := range r.Match.Selectors {
		s := &r.Match.Selectors[i]
		s.examined = !s.takesAll() && s.Value.String() != "{"+s.Value[0].Variable+"}" ||
			slices.ContainsFunc(r.Inputs, func(in Input) bool { return in.Place == s.Place })
	}
	return r
}

const maxScopes = 100

func readScopes(v document.Value) []string {
	scopes := v.Texts()
	if v.Written() && len(scopes) == 0 || len(scopes) > maxScopes {
		v.Errorf("scopes needs between 1 and %d entries", maxScopes)
	}
	for i, scope := range scopes {
		if !decide.IsScope(scope) || strings.ContainsAny(scope, "{}") {
			v.Item(i).Errorf("a scope is one word of printable ASCII, with no quote, backslash or placeholder: list each by itself")
		}
	}
	return scopes
}

func readAudience(v document.Value) string {
	text := v.Text()
	if v.Written() && (!decide.IsScope(text) || strings.ContainsAny(text, "{}*")) {
		v.Errorf("an audience is one word, such as the backend's host or URL, with no placeholder or wildcard")
	}
	return text
}

// oneOf reads a key that has two values, of which the first is the default. It is empty if the key is left out.
func oneOf(fields document.Fields, key, usual, other string) string {
	value := fields.Get(key).Text()
	if value != "" && value != usual && value != other {
		fields.Get(key).Errorf("%s must be %s, or be left out", key, other)
	}
	return value
}

func (p *parser) kubernetes(v document.Value, r *Route) *Kubernetes {
	fields := v.Own("stripPrefix", "selectors")
	strip := p.mount.prefix
	if prefix := fields.Get("stripPrefix"); prefix.Present() {
		strip = readPath(prefix, prefix.Text(), strip)
		if len(strip) > len(r.Match.Path) || !slices.Equal(strip, r.Match.Path[:len(strip)]) || strip.rest() >= 0 {
			prefix.Errorf("match.path must start with the stripPrefix")
		}
	}
	return &Kubernetes{Strip: len(strip), Selectors: fields.Get("selectors").Bool(true)}
}
