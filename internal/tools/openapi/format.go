package openapi

import "github.com/kube-extauthz/kube-extauthz/internal/format/document"

type writtenMap struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Routes     []writtenRoute
}

type writtenRoute struct {
	Name  string
	Match struct {
		Methods []string
		Path    string
	} `yaml:",flow"`
	Public  bool           `yaml:",omitempty"`
	Require []writtenCheck `yaml:",omitempty"`
	Scopes  []string       `yaml:",omitempty,flow"`
}

type writtenCheck struct {
	Verb                         string
	APIGroup                     string `yaml:"apiGroup"`
	Resource                     string
	Subresource, Namespace, Name string `yaml:",omitempty"`
}

func formatRoutes(routes []route, group string) string {
	m := writtenMap{APIVersion: document.OwnAPIVersion, Kind: "RouteMap"}
	for _, r := range routes {
		written := writtenRoute{Name: r.name, Public: len(r.needs) == 0, Scopes: r.scopes()}
		written.Match.Methods, written.Match.Path = []string{r.method}, r.path
		for _, c := range r.checks() {
			written.Require = append(written.Require, writtenCheck{c.verb, group, c.resource, c.subresource, c.namespace, c.name})
		}
		m.Routes = append(m.Routes, written)
	}
	return document.Format(m)
}
