package snapshot

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/credential"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// parsedMaps keeps the maps that have not changed, by their path and digest.
type parsedMaps map[mapText]parsedMap

type mapText struct {
	path   string
	digest files.Digest
}

type parsedMap struct {
	*routes.Map
	problems problem.List
}

// readRoutes tells whether every map has loaded.
func (l *load) readRoutes() (whole bool) {
	before, paths := len(l.problems), l.routePaths()
	group, reached := routes.NewGroup(), map[string]bool{}
	for _, path := range paths {
		if name, isPreset := strings.CutPrefix(path, routes.PresetPrefix); isPreset {
			if text, err := routes.Preset(name, l.options.Policy.EmulatedVersion); err != nil {
				l.problems.Errorf(problem.Position{}, "--routes: %v", err)
			} else if !reached[path] {
				reached[path] = true
				l.addMap(group, mapText{path, sha256.Sum256(text)}, text)
			}
			continue
		}
		tree := l.Reader.Tree(path)
		if len(tree) == 0 {
			l.problems.Errorf(problem.Position{File: path}, "--routes: no .yaml, .yml or .json file in this directory")
		}
		for _, file := range tree {
			if text, digest, err := l.Reader.Read(file); err != nil {
				l.problems.Errorf(problem.Position{File: file.Path}, "%v", err)
			} else if !reached[file.Real] {
				reached[file.Real] = true
				l.addMap(group, mapText{file.Path, digest}, text)
			}
		}
	}
	l.maps, l.routes = group.Maps(), routes.Join(group, nil)
	whole = len(l.problems[before:].Errors()) == 0
	if !whole && len(paths) > 1 && len(l.options.Routes) == 0 {
		l.problems.Errorf(problem.Position{File: paths[1]}, "the tree has several RouteMaps: if they are not for one server, choose with --routes")
	}
	return whole
}

// routePaths reports the maps among the manifests if none is named.
func (l *load) routePaths() []string {
	paths := l.options.Routes
	if len(paths) > 0 {
		return paths
	}
	for _, at := range l.objects.RouteMaps {
		switch {
		case l.options.Policy.Tree != "":
			paths = append(paths, at.File)
		case l.options.Serves:
			l.problems.Errorf(at, "this RouteMap is not in use, so the deny rules written for it would miss: name it with --routes, or move it out of --policy")
		default:
			l.problems.Warnf(at, "this RouteMap is not in use: name it with --routes")
		}
	}
	return slices.Compact(paths)
}

func (l *load) addMap(group *routes.Group, key mapText, text []byte) {
	path := key.path
	l.Reader.Include(key.digest)
	if l.Spelling != nil && !strings.HasPrefix(path, routes.PresetPrefix) {
		document.CheckFileSpelling(path, text, l.Spelling)
	}
	parsed, known := l.builder.lastMaps[key]
	if !known {
		parsed.Map = routes.ParseFor(l.options.Policy.EmulatedVersion, path, text, &parsed.problems)
		l.options.refuseLoggedTokens(parsed.Map, &parsed.problems)
	}
	l.parsedMaps[key] = parsed
	l.problems = append(l.problems, parsed.problems...)
	group.Add(group.Check(parsed.Map, &l.problems))
}

// refuseLoggedTokens does for the places that flags name what the route map's parser does for Authorization and Cookie.
func (o *Options) refuseLoggedTokens(m *routes.Map, problems *problem.List) {
	places := o.Identity.Places
	headers := authn.Lower(places.Headers)
	if places.WebSocket {
		headers = append(headers, credential.Subprotocols)
	}
	for _, route := range m.Routes {
		for _, header := range headers {
			if route.ReadsHeader(header) {
				problems.Errorf(problem.Position{File: route.Source.File, Line: route.Source.Line},
					"route %s reads the header %s, which would put a token in the decision log: read another header", route.Name, header)
			}
		}
	}
}
