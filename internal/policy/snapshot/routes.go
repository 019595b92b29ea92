package snapshot

import (
	"crypto/sha256"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/manifest"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/routes"
)

// routes returns nil without a route map, and after reporting that it cannot be read.
func (l *load) routes(objects *manifest.Objects) *routes.Map {
	path := l.options.Routes
	if path == "" && l.options.FindRoutes && len(objects.RouteMaps) > 0 {
		if len(objects.RouteMaps) > 1 {
			l.problems.Errorf(objects.RouteMaps[1], "the tree has several RouteMaps: choose one with --routes")
		}
		path = objects.RouteMaps[0].File
	}
	if path == "" {
		for _, at := range objects.RouteMaps {
			l.problems.Warnf(at, "this RouteMap is not in use: name it with --routes")
		}
		return nil
	}
	if name, isPreset := strings.CutPrefix(path, routes.PresetPrefix); isPreset {
		text, err := routes.Preset(name)
		if err != nil {
			l.problems.Errorf(problem.Position{}, "--routes: %v", err)
			return nil
		}
		l.reader.Include(sha256.Sum256(text))
		return routes.Parse(path, text, &l.problems)
	}
	if text, ok := l.text(path); ok {
		return routes.Parse(path, text, &l.problems)
	}
	return nil
}
