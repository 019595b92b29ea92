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
		for _, asked := range route.Asked() {
			q := requirement{route, &asked}
			if namespace, fixed := q.Namespace.Fixed(); fixed && namespace == "" {
				clusterWide = append(clusterWide, q)
			} else {
				namespaced = append(namespaced, q)
			}
		}
	}
	type teamsRules struct {
		*access.Rules
		team string
	}
	idle := map[teamsRules]bool{}
	for _, row := range l.Rows() {
		if row.Binding == nil && row.Grant == nil || row.Source.File == "" || row.InNamespaceOf(&attributes.Attributes{ResourceRequest: true}) {
			continue
		}
		key := teamsRules{row.Rules, row.Source.Team}
		if _, known := idle[key]; !known {
			near := slices.DeleteFunc(slices.Clone(namespaced), func(q requirement) bool { return !canMeet(key.team, q.route.Source.Team) })
			idle[key] = len(clusterWide) > 0 && (len(near) == 0 || meetsAny(row.Rules, clusterWide) && !meetsAny(row.Rules, near))
		}
		fix := "use a ClusterRoleBinding"
		if key.team != "" {
			fix = "ask the platform to grant it cluster-wide"
		} else if row.Grant != nil {
			fix = `write namespaces: ["*"]`
		}
		if idle[key] {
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
		if slices.ContainsFunc(route.Asked(), func(q routes.Requirement) bool { return len(q.NonResourceURL) > 0 }) {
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
