package world

import (
	"fmt"
	"strings"
)

// Route makes one of a route map. Its variables stand in several places, and many routes overlap.
func (d Dice) Route(name string) string {
	path := d.One("/{t}/files/{id} /teams/{t}/{id} /{t}/{id}/x /teams/{id}/{t} /{t}/{id...} /teams/{t}/{id...} /n1/{t}/{id}")
	action := []string{
		"public: true", `require: [{resource: pods, namespace: "{t}"}]`, `require: [{resource: pods, namespace: "{t}"}]`, `require: [{resource: pods, namespace: "{t}"}]`,
		`require: [{resource: jobs, namespace: "{t}", name: "{id}"}]`, "require: [{resource: pods, namespace: n1}]",
	}[d.IntN(6)]
	narrowed := []string{"", "", ", methods: [GET]", ", methods: [DELETE]", ", hosts: [a.example]"}[d.IntN(5)]
	return fmt.Sprintf("- {name: %s, match: {path: %q%s}, %s}", name, path, narrowed, action)
}

// RouteMap joins routes to a manifest.
func RouteMap(routes []string) string {
	return "apiVersion: kube-extauthz.github.io/v1\nkind: RouteMap\nroutes:\n" + strings.Join(routes, "\n") + "\n"
}

// RoutedRequest makes a random request for such routes.
func (d Dice) RoutedRequest() (method, host, target string) {
	return d.One("GET GET DELETE"), d.One("a.example b.example"), d.One("/teams /teams /n1 /n2") + d.One("/files /n1 /n2") + d.One("/x /n1 /z")
}
