package lint

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// withoutNamespace warns of access within namespaces, where the routes ask for it only cluster-wide.
func (l *linter) withoutNamespace() {
	if l.Routes.ReadsKubernetes() {
		return
	}
	var clusterWide, namespaced []requirement
	for _, route := range l.Routes.Routes {
		for i := range route.Requirements {
			q := requirement{route, &route.Requirements[i]}
			if namespace, fixed := q.Namespace.Fixed(); fixed && namespace == "" {
				clusterWide = append(clusterWide, q)
			} else {
				namespaced = append(namespaced, q)
			}
		}
	}
	idle := map[*access.Rules]bool{}
	for _, row := range l.Rows() {
		if row.Binding == nil && row.Grant == nil || row.Source.File == "" || row.InNamespaceOf(&attributes.Attributes{ResourceRequest: true}) {
			continue
		}
		if _, known := idle[row.Rules]; !known {
			idle[row.Rules] = len(clusterWide) > 0 && (len(namespaced) == 0 || meetsAny(row.Rules, clusterWide) && !meetsAny(row.Rules, namespaced))
		}
		fix := "use a ClusterRoleBinding"
		if row.Grant != nil {
			fix = `write namespaces: ["*"]`
		}
		if idle[row.Rules] {
			l.warn(row.Source, checkNoEffect, "it grants only within a namespace, and no route asks for this in one: give the route's check a namespace, or %s", fix)
		}
	}
}

type requirement struct {
	route *routes.Route
	*routes.Requirement
}

func meetsAny(rules *access.Rules, requirements []requirement) bool {
	for rule := range rules.All() {
		written := access.Written{PolicyRule: &rule.PolicyRule}
		if slices.ContainsFunc(requirements, func(q requirement) bool { return couldMeet(written, q.route, q.Requirement) }) {
			return true
		}
	}
	return false
}

// resourcePaths warns of nonResourceURLs that Kubernetes' grammar reads as resources, unless a route asks about paths.
func (l *linter) resourcePaths() {
	for _, route := range routes.Of(l.Routes) {
		if slices.ContainsFunc(route.Requirements, func(q routes.Requirement) bool { return len(q.NonResourceURL) > 0 }) {
			return
		}
	}
	for _, rule := range l.WrittenRules() {
		for _, url := range rule.NonResourceURLs {
			sample := path.Clean(strings.ReplaceAll(url, "*", "/1"))
			if a, err := attributes.Parse(http.MethodGet, sample); err == nil && a.ResourceRequest && rule.Source.File != "" {
				l.warn(rule.Source, checkNoEffect, "%q does not cover %s, which Kubernetes' grammar reads as a resource: "+
					"give --routes a route that requires a nonResourceURL", url, sample)
			}
		}
	}
}
