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
	"github.com/kube-extauthz/kube-extauthz/internal/kube/contract"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// Map is an immutable list of routes. The first that matches decides.
type Map struct {
	Routes []*Route
	index  index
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
	Form              Form
	SetHeaders        []HeaderTemplate
	// Inputs are the placeholders that the route uses. Templates refer to them by position.
	Inputs []Input

	position int
	// removeHeaders are set by other routes, so here a client's copy must not pass for ours.
	removeHeaders []string
}

// Form is what a route does about a form body.
type Form string

const (
	// formInspect has a form's values for a checked query parameter allowed too.
	formInspect Form = "inspect"
	// formIgnore is for a backend that reads no checked parameter from a form.
	formIgnore Form = "ignore"
	// formURLEncoded is formInspect, and refuses a multipart body whatever the route checks.
	formURLEncoded Form = "urlencoded"
)

// Match is which requests a route is for. An empty list matches all.
type Match struct {
	// Hosts are normalized, and may start with "*.".
	Hosts []string
	// Methods are in upper case, and have HEAD if they have GET.
	Methods []string
	Path    []Segment
	// Preflight narrows the route to CORS preflights.
	Preflight bool
}

// Segment is a literal, or else a Variable for one segment or for the Rest.
type Segment struct {
	Literal, Variable string
	Rest              bool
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
func (m *Map) Route(request *attributes.Request) (contract.Plan, error) {
	if err := target.CheckMethod(request.Method); err != nil {
		return contract.Plan{}, err
	}
	t, err := target.ParseWithSlashes(request.Target)
	if err != nil {
		return contract.Plan{}, err
	}
	// Some backends read "delete" as DELETE, so it must not slip past that method's route.
	q := query{method: strings.ToUpper(request.Method), segments: t.Segments, preflight: isPreflight(request)}
	if len(m.index.byHost) > 0 {
		var ok bool
		if q.host, ok = normalizeHost(request.Host); !ok {
			return contract.Plan{}, errors.New("the host is not a name or an address")
		}
	}
	route := m.index.first(&q)
	for i, segment := range t.Segments {
		if strings.Contains(segment, "/") && (route == nil || !route.takesSlashAt(i)) {
			return contract.Plan{}, target.ErrEncodedSlash
		}
	}
	if route == nil {
		return contract.Plan{RemoveHeaders: m.setHeaders}, nil
	}

	plan := contract.Plan{Route: route.Name, Source: route.Source, Public: route.Public, DryRun: route.DryRun, RemoveHeaders: route.removeHeaders}
	if route.Form == formURLEncoded && isMultipart(request) {
		err = errors.New("this route takes no multipart body: send the parameters in the query, or as application/x-www-form-urlencoded")
	} else if route.Kubernetes != nil {
		plan.Checks, err = route.Kubernetes.checks(request)
	}
	if err == nil && len(route.Requirements)+len(route.SetHeaders) > 0 {
		err = route.expand(request, &t, q.method, &plan)
	}
	if err != nil {
		return contract.Plan{Route: route.Name, Source: route.Source}, err
	}
	return plan, nil
}

func (r *Route) takesSlashAt(i int) bool {
	return r.AllowEncodedSlash && i < len(r.Match.Path) && !r.Match.Path[i].Rest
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
	plan, err := contract.KubernetesPlan(request.Method, path+"?"+rawQuery)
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
	for i, route := range routes {
		route.position, route.removeHeaders = i, setHeaders
		m.index.add(route)
		for j, in := range route.Inputs {
			if k := slices.Index(route.removeHeaders, in.Key); in.From == fromHeader && k >= 0 && route.checks(j) {
				route.removeHeaders = slices.Concat(route.removeHeaders[:k], route.removeHeaders[k+1:])
			}
		}
	}
	return m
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
