package openapi

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

// scopeReader finds the OAuth scopes that operations need.
type scopeReader struct {
	// isOAuth has each of the document's security schemes.
	isOAuth map[string]bool
	// usual are for an operation with no security of its own.
	usual []string
}

func (r *reader) newScopeReader(root document.Fields) *scopeReader {
	s := &scopeReader{isOAuth: map[string]bool{}}
	schemes := root.Get("securityDefinitions")
	if r.swagger == nil {
		schemes = root.Get("components").Fields().Get("securitySchemes")
	}
	for _, scheme := range schemes.Fields().All {
		kind := r.dereferenced(scheme.Value).Get("type").Text()
		s.isOAuth[scheme.Name] = kind == "oauth2" || kind == "openIdConnect"
	}
	s.usual = s.of(root.Get("security"))
	return s
}

// of takes a list of ways to sign in. A route has one list of scopes, so it gets that of the first way that has any.
func (s *scopeReader) of(security document.Value) (chosen []string) {
	if !security.Present() {
		return s.usual
	}
	var ways [][]string
	for _, way := range security.Items() {
		scopes := s.ofWay(way)
		if ways = append(ways, scopes); chosen == nil {
			chosen = scopes
		}
	}
	if slices.ContainsFunc(ways, func(scopes []string) bool {
		return slices.ContainsFunc(chosen, func(scope string) bool { return !slices.Contains(scopes, scope) })
	}) {
		security.Warnf("the route needs the scopes %q, which refuses the other ways to sign in that are listed here: review it", chosen)
	}
	return chosen
}

func (s *scopeReader) ofWay(way document.Value) (scopes []string) {
	for _, scheme := range way.Fields().All {
		isOAuth, known := s.isOAuth[scheme.Name]
		if !known {
			scheme.Key.Errorf("the security scheme %q is not defined, so its scopes cannot be told: define it, or leave out --scopes", scheme.Name)
		}
		if !isOAuth {
			continue
		}
		for _, item := range scheme.Value.Items() {
			if scopes = append(scopes, item.Text()); !decide.IsScope(item.Text()) {
				item.Errorf("a scope is one word of printable ASCII, with no quote or backslash")
			}
		}
	}
	return scopes
}
