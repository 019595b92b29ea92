package snapshot

import (
	"crypto/sha256"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/credential"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// readRoutes returns nil without a route map, and after reporting that it cannot be read.
func (l *load) readRoutes() *routes.Map {
	path, found := l.options.Routes, l.objects.RouteMaps
	if path == "" && l.options.FindRoutes && len(found) > 0 {
		if len(found) > 1 {
			l.problems.Errorf(found[1], "the tree has several RouteMaps: choose one with --routes")
		}
		path = found[0].File
	}
	if path == "" {
		for _, at := range found {
			if l.options.Serves {
				l.problems.Errorf(at, "this RouteMap is not in use, so the deny rules written for it would miss: name it with --routes, or move it out of --policy")
			} else {
				l.problems.Warnf(at, "this RouteMap is not in use: name it with --routes")
			}
		}
		return nil
	}
	version := l.options.Policy.EmulatedVersion
	if name, isPreset := strings.CutPrefix(path, routes.PresetPrefix); isPreset {
		text, err := routes.Preset(name, version)
		if err != nil {
			l.problems.Errorf(problem.Position{}, "--routes: %v", err)
			return nil
		}
		l.Reader.Include(sha256.Sum256(text))
		return routes.ParseFor(version, path, text, &l.problems)
	}
	if text, ok := l.Text(path, document.CheckFileSpelling); ok {
		return routes.ParseFor(version, path, text, &l.problems)
	}
	return nil
}

// refuseLoggedTokens does for the places that flags name what the route map's parser does for Authorization and Cookie.
func (l *load) refuseLoggedTokens(m *routes.Map) {
	places := l.options.Identity.Places
	headers := authn.Lower(places.Headers)
	if places.WebSocket {
		headers = append(headers, credential.Subprotocols)
	}
	for _, route := range m.Routes {
		for _, header := range headers {
			if route.ReadsHeader(header) {
				l.problems.Errorf(problem.Position{File: route.Source.File, Line: route.Source.Line},
					"route %s reads the header %s, which would put a token in the decision log: read another header", route.Name, header)
			}
		}
	}
}
