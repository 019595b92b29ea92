// Package routes reads route maps, which say what a request needs where its
// URL is not Kubernetes-shaped.
package routes

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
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
	// lists are the MCP methods that its routes filter.
	lists []decide.List
	// joined, if set, hands each request to one of the maps that the Routes are from.
	joined *joined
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
	// Filter may be nil.
	Filter *Filter

	// Scopes and Audience are those of its plans.
	Scopes   []string
	Audience string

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

	// entry is where its map has it, or the preset that brings it in.
	entry    problem.Position
	position int
	// typed are the body's fields that its properties have.
	typed []string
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
	// Properties are by name.
	Properties []Property
}

// HeaderTemplate is a header that passes a checked value to the backend.
type HeaderTemplate struct {
	Name  string
	Value Template
}

// places returns where the route reads a request, beside its method, host and path. One may come twice.
func (r *Route) places() (places []Place) {
	for _, s := range r.Match.Selectors {
		places = append(places, s.Place)
	}
	for _, in := range r.Inputs {
		if in.Variable == "" && !in.comesLater() {
			places = append(places, in.Place)
		}
	}
	return places
}

// ReadsHeader takes a name in lower case.
func (r *Route) ReadsHeader(name string) bool { return slices.Contains(r.headersRead(), name) }

func (r *Route) headersRead() (names []string) {
	for _, place := range r.places() {
		if place.From == fromHeader {
			names = append(names, place.Key)
		}
	}
	return names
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
	paths = append(paths, r.typed...)
	if r.Protocol == protocolMCP {
		paths = append(paths, mcpFields...)
	}
	if r.Protocol == protocolOpenAI {
		paths = append(paths, reachPaths...)
	}
	return paths
}
