package openapi

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

// maxBases bounds the paths that one server's variables give.
const maxBases = 100

// bases returns the distinct paths of a list of servers, or else those that it inherits.
func (r *reader) bases(servers document.Value, inherited []path) []path {
	if r.basePath != "" || servers.Empty() {
		return inherited
	}
	if r.swagger != nil {
		servers.Warnf("Swagger 2 has no servers, so they are not read: write basePath, or give it with --base-path")
		return inherited
	}
	var bases []path
	for _, server := range servers.Items() {
		url := server.Fields().Get("url")
		for _, location := range locations(url, server.Fields().Get("variables").Quietly().Fields()) {
			if first, _, _ := strings.Cut(location, "/"); !hasHost(location) && strings.ContainsAny(strings.Trim(first, "."), ".:") {
				url.Warnf("without a scheme, all of %q is a path: start it with https://", location)
			}
			base := readBase(url, pathOf(location))
			if !slices.ContainsFunc(bases, func(b path) bool { return slices.Equal(b, base) }) {
				bases = append(bases, base)
			}
		}
	}
	return bases
}

// locations returns a server's URL with its variables' defaults, and then with each other choice that changes its path.
func locations(url document.Value, variables document.Fields) []string {
	var defaults []string
	for _, variable := range variables.All {
		if value := variable.Value.Fields().Get("default"); value.Present() {
			defaults = append(defaults, "{"+variable.Name+"}", value.FreeText())
		}
	}
	fill := strings.NewReplacer(defaults...).Replace
	templates := []string{url.Text()}
	for _, variable := range variables.All {
		earlier := templates
		for _, choice := range variable.Value.Fields().Get("enum").Items() {
			for _, template := range earlier {
				if chosen := strings.ReplaceAll(template, "{"+variable.Name+"}", choice.FreeText()); pathOf(fill(chosen)) != pathOf(fill(template)) {
					templates = append(templates, chosen)
				}
			}
			if len(templates) > maxBases {
				url.Errorf("its variables give more than %d paths: choose one with --base-path", maxBases)
				return nil
			}
		}
	}
	for i, template := range templates {
		templates[i] = fill(template)
	}
	return templates
}

func hasHost(location string) bool {
	scheme, _, ok := strings.Cut(location, "//")
	return ok && !strings.Contains(scheme, "/")
}

// pathOf is not url.Parse: the host may hold variables, and is of no interest.
func pathOf(location string) string {
	if hasHost(location) {
		_, rest, _ := strings.Cut(location, "//")
		_, location, _ = strings.Cut(rest, "/")
	}
	// An empty variable leaves two slashes in a row.
	return strings.ReplaceAll(location, "//", "/")
}

func readBase(at document.Value, location string) path {
	relative := strings.TrimSuffix(strings.TrimPrefix(location, "/"), "/") + "/"
	base, err := parsePath("/" + strings.TrimSuffix(strings.TrimPrefix(relative, "./"), "/"))
	if err != nil || slices.ContainsFunc(base, func(s segment) bool { return s.kind != literal }) {
		at.Errorf("the base path %q is not a plain path: give one with --base-path", location)
	}
	return base
}
