// Package routes reads route maps, which say what a request needs where its
// URL is not Kubernetes-shaped.
package routes

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
	"github.com/kube-extauthz/kube-extauthz/internal/format/payload"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// Map is an immutable list of routes. The first that matches decides.
type Map struct {
	Routes []*Route
	exact  indexes
	// caseless has the paths in lower case. It is exact itself if they are all so.
	caseless *indexes
	// bodyFields are all that any route reads.
	bodyFields jsonbody.Wanted
	// setHeaders are the headers that any route sets.
	setHeaders []string
}

// Route is one entry of a Map. It is Public, or Kubernetes, or has Requirements.
type Route struct {
	Name   string
	Source engines.Source
	Match  Match

	Public       bool
	Kubernetes   *Kubernetes
	Requirements []Requirement
	// RequireAny makes one of the Requirements enough.
	RequireAny bool

	DryRun bool
	// Fallback puts the route after all others.
	Fallback bool
	// AllowEncodedSlash lets a "{x}" segment hold "%2F".
	AllowEncodedSlash bool
	// CaseSensitive lets the route's variables take what differs from another route's literal only in case.
	CaseSensitive bool
	Form          Form
	// IgnoreOtherCredentials takes an Authorization scheme that we do not read for no credential.
	IgnoreOtherCredentials bool
	// KeepCredential and StreamsOutlive are those of its plans.
	KeepCredential, StreamsOutlive bool
	// Protocol is empty, or names rules that the route's requests must keep too.
	Protocol   string
	SetHeaders []HeaderTemplate
	// Inputs are the placeholders that the route uses. Templates refer to them by position.
	Inputs []Input

	position int
	// removeHeaders are set by other routes, so here a client's copy must not pass for ours.
	removeHeaders []string
}

// Form is what a route does about parameters in a body.
type Form string

const (
	// formInspect has a body's values for a checked query parameter allowed too.
	formInspect Form = "inspect"
	// formIgnore is for a backend that takes no parameter from a body, and no field from the query.
	formIgnore Form = "ignore"
	// formURLEncoded is formInspect, and refuses a multipart body whatever the route checks.
	formURLEncoded Form = "urlencoded"
)

// Match is which requests a route is for. An empty list matches all.
type Match struct {
	// Hosts are normalized, and may start with "*." or have labels such as "{tenant}".
	Hosts []string
	// Methods are in upper case, and have HEAD if they have GET.
	Methods []string
	Path    Shape
	// Selectors are sorted by their Place.
	Selectors []Selector
	// Preflight narrows the route to CORS preflights.
	Preflight bool
	// GRPC tells that the Path was written as a gRPC method.
	GRPC bool
}

// Kubernetes reads a request by the Kubernetes URL grammar.
type Kubernetes struct {
	// Strip is how many leading segments are not part of the grammar.
	Strip int
	// Selectors is false for a backend that ignores them.
	Selectors bool
}

// Requirement is a check with placeholders. It has a Resource or a NonResourceURL.
type Requirement struct {
	Verb, APIGroup, Version, Resource, Subresource, Namespace, Name, NonResourceURL Template
}

// HeaderTemplate is a header that passes a checked value to the backend.
type HeaderTemplate struct {
	Name  string
	Value Template
}

// Route implements extauthz.Router.
func (m *Map) Route(request *attributes.Request) (decide.Plan, error) {
	return m.route(request, nil)
}

// route takes a recording if the request comes from the log.
func (m *Map) route(request *attributes.Request, from *recording) (plan decide.Plan, err error) {
	if err := target.CheckMethod(request.Method); err != nil {
		return plan, err
	}
	t, err := target.ParseWithSlashes(request.Target)
	if err != nil {
		return plan, err
	}
	// Some backends read "delete" as DELETE, so it must not slip past that method's route.
	q := query{method: strings.ToUpper(request.Method), segments: t.Segments, preflight: isPreflight(request)}
	if len(m.exact.plain.byHost)+len(m.exact.claimants.byHost) > 0 {
		var ok bool
		if q.host, ok = normalizeHost(request.Host); !ok {
			return plan, errors.New("the host is not a name or an address")
		}
	}
	plan, route, err := m.plan(request, &t, q, from)
	if err != nil || route == nil {
		return plan, err
	}
	if q.segments = undecoded(request.Target, t.Segments, route); q.segments == nil {
		return plan, nil
	}
	other, otherRoute, err := m.plan(request, &t, q, from)
	if err == nil && otherRoute != nil {
		plan, err = plan.And(other)
	}
	if err != nil {
		return route.bare(), err
	}
	return plan, nil
}

// plan also returns the route that takes the request, if one does.
func (m *Map) plan(request *attributes.Request, t *target.Target, q query, from *recording) (plan decide.Plan, _ *Route, err error) {
	reader := inputReader{request: request, target: t, host: q.host, wanted: &m.bodyFields}
	c := choice{route: m.exact.plain.first(&q), dryRun: true}
	if claimants := m.exact.claimants.all(q); len(claimants) > 0 {
		if c, err = reader.choose(c.route, claimants); err != nil {
			return c.claimant.bare(), nil, err
		}
		reader.noteClaims()
		if from != nil {
			from.consider(&reader, claimants)
		}
	}
	for i, segment := range t.Segments {
		if strings.Contains(segment, "/") && (c.route == nil || !c.route.takesSlashAt(i, len(t.Segments))) {
			return plan, nil, target.ErrEncodedSlash
		}
	}

	switch {
	case c.refusal != "":
		plan = decide.Plan{Refusal: c.refusal, Source: c.claimant.Source, DryRun: c.dryRun, RemoveHeaders: m.setHeaders}
	case c.route == nil:
		plan = decide.Plan{RemoveHeaders: m.setHeaders}
	default:
		reader.route, plan = c.route, c.route.bare()
		if err = m.checkPathCase(q, c.route); err == nil {
			err = c.route.fill(&reader, q.method, &plan)
		}
		if err != nil {
			return c.route.bare(), nil, err
		}
		plan.DryRun = plan.DryRun && c.dryRun
	}
	if reader.makeOpaque {
		plan.SetHeaders = append(plan.SetHeaders, attributes.Header{Name: payload.TypeHeader, Value: payload.OpaqueType})
	}
	plan.Values = reader.noted
	return plan, reader.route, nil
}

// bare is a plan that names the route, and refuses.
func (r *Route) bare() decide.Plan {
	return decide.Plan{
		Route: r.Name, Source: r.Source,
		IgnoreOtherCredentials: r.IgnoreOtherCredentials, KeepCredential: r.KeepCredential,
		Stream: r.Match.GRPC || r.Protocol == protocolMCP, StreamsOutlive: r.StreamsOutlive,
	}
}

// fill says in the plan what a request on this route needs.
func (r *Route) fill(reader *inputReader, method string, plan *decide.Plan) (err error) {
	plan.Public, plan.DryRun, plan.RemoveHeaders = r.Public, r.DryRun, r.removeHeaders
	plan.IgnoreBody = r.Form == formIgnore
	// The type alone decides: a check seldom shows whether there is a body, and Go reads one even from a GET.
	if r.Form == formURLEncoded && payload.MayBe(reader.request.Headers, payload.Multipart) {
		return errors.New("this route takes no multipart body: send the parameters in the query, or as application/x-www-form-urlencoded")
	}
	if r.Protocol == protocolMCP {
		err = reader.checkMCP()
	}
	if err == nil && r.Kubernetes != nil {
		plan.Checks, err = r.Kubernetes.checks(reader.request)
	}
	if err == nil && len(r.Requirements)+len(r.SetHeaders) > 0 {
		err = r.expand(reader, method, plan)
	}
	return err
}

// takesSlashAt takes the position of a segment among that many.
func (r *Route) takesSlashAt(i, count int) bool {
	rest := r.Match.Path.rest()
	if rest < 0 {
		return r.AllowEncodedSlash
	}
	start, end := r.Match.Path.span(rest, count)
	return r.AllowEncodedSlash && (i < start || i >= end)
}

func isPreflight(request *attributes.Request) bool {
	if request.Method != http.MethodOptions {
		return false
	}
	origin, _ := request.Headers.Get("origin")
	method, _ := request.Headers.Get("access-control-request-method")
	return origin != "" && method != ""
}

func (k *Kubernetes) checks(request *attributes.Request) ([]attributes.Attributes, error) {
	path, rawQuery, _ := strings.Cut(request.Target, "?")
	parts := strings.SplitN(path, "/", k.Strip+2)
	path = "/" + strings.Join(parts[min(k.Strip+1, len(parts)):], "")
	plan, err := decide.KubernetesPlan(request.Method, path+"?"+rawQuery)
	if err != nil || k.Selectors {
		return plan.Checks, err
	}
	withoutQuery, err := attributes.Parse(request.Method, path)
	if err != nil {
		return nil, err
	}
	a := &plan.Checks[0]
	a.Name, a.FieldSelector, a.LabelSelector = withoutQuery.Name, nil, nil
	return plan.Checks, nil
}

func newMap(routes []*Route, setHeaders []string) *Map {
	m := &Map{Routes: routes, setHeaders: setHeaders}
	if m.caseless = &m.exact; slices.ContainsFunc(routes, func(r *Route) bool { return r.Match.Path.hasCapitals() }) {
		m.caseless = new(indexes)
	}
	for i, route := range routes {
		route.position, route.removeHeaders = i, setHeaders
		if m.exact.add(route, route.Match.Path); m.caseless != &m.exact {
			m.caseless.add(route, route.Match.Path.folded())
		}
		for _, path := range route.bodyFields() {
			m.bodyFields.Add(path)
		}
		for j, in := range route.Inputs {
			if k := slices.Index(route.removeHeaders, in.Key); in.From == fromHeader && in.Variable == "" && k >= 0 && route.checks(j) {
				route.removeHeaders = slices.Concat(route.removeHeaders[:k], route.removeHeaders[k+1:])
			}
		}
	}
	return m
}

// places returns where the route reads a request, beside its method, host and path. One may come twice.
func (r *Route) places() (places []Place) {
	for _, s := range r.Match.Selectors {
		places = append(places, s.Place)
	}
	for _, in := range r.Inputs {
		if in.Variable == "" {
			places = append(places, in.Place)
		}
	}
	return places
}

// ReadsHeader takes a name in lower case.
func (r *Route) ReadsHeader(name string) bool {
	return slices.Contains(r.places(), Place{fromHeader, name})
}

func (r *Route) bodyFields() (paths []string) {
	for _, place := range r.places() {
		switch place.From {
		case fromBody:
			paths = append(paths, place.Key)
		case fromQuery:
			paths = append(paths, fieldsFor(place.Key)...)
		}
	}
	if r.Protocol == protocolMCP {
		paths = append(paths, mcpFields...)
	}
	return paths
}

// headersSetBy returns the names of the headers that any of the routes sets.
func headersSetBy(routes []*Route) []string {
	var names []string
	for _, route := range routes {
		for _, header := range route.SetHeaders {
			names = append(names, header.Name)
		}
	}
	slices.Sort(names)
	return slices.Clip(slices.Compact(names))
}
