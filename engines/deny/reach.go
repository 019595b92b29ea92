package deny

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Reaches tells whether the request could reach something that the rule names,
// whoever makes it and whatever the condition says.
func (r *Rule) Reaches(a *attributes.Attributes) bool {
	return r.reachesAsAsked(a) || r.reachesAnotherForm(a)
}

func (r *Rule) reachesAsAsked(a *attributes.Attributes) bool {
	if len(r.Namespaces) > 0 && !reachesNamespace(r.Namespaces, a) {
		return false
	}
	for i := range r.Rules {
		if reachesVerb(r.Rules[i].Verbs, a) && reachesObject(&r.Rules[i], a) {
			return true
		}
	}
	return false
}

func reachesNamespace(namespaces []string, a *attributes.Attributes) bool {
	if a.Namespace == "" && a.APIGroup == "" && a.Resource == "namespaces" && a.Name != "" {
		return overlapsNamespace(namespaces, a.Name)
	}
	if a.Namespace == "" {
		return a.ResourceRequest && !isClusterScoped(a.APIGroup, a.Resource)
	}
	return overlapsNamespace(namespaces, a.Namespace)
}

func overlapsNamespace(patterns []string, namespace string) bool {
	return policyrule.PatternsReach(patterns, namespace) || namespace == "*"
}

// overlaps takes "*" for everything on either side: a review may ask about all verbs at once.
func overlaps(values []string, value string) bool {
	return policyrule.Lists(values, value) || value == "*" && len(values) > 0
}

func reachesVerb(verbs []string, a *attributes.Attributes) bool {
	// An unknown method has no verb, and a backend may take "delete" for DELETE. Any
	// method under the old /proxy/ prefix has that verb. HEAD runs a GET.
	return overlaps(verbs, a.Verb) || a.Verb == "" || a.Verb == "proxy" || a.Verb == "head" && slices.Contains(verbs, "get") || reachesVerbOn(verbs, a)
}

func reachesObject(rule *rbacv1.PolicyRule, a *attributes.Attributes) bool {
	if !a.ResourceRequest {
		// Backends serve a path with and without its trailing slash.
		bare := strings.TrimSuffix(a.Path, "/")
		return policyrule.ListsPath(rule.NonResourceURLs, bare) || policyrule.ListsPath(rule.NonResourceURLs, bare+"/") ||
			a.Path == "*" && len(rule.NonResourceURLs) > 0
	}
	// Without a name a request is about every object, or names one in its body.
	return overlaps(rule.APIGroups, a.APIGroup) &&
		(len(rule.ResourceNames) == 0 || a.Name == "" || slices.Contains(rule.ResourceNames, a.Name)) &&
		slices.ContainsFunc(rule.Resources, func(named string) bool { return reachesResource(named, a.Resource, a.Subresource) })
}

func reachesResource(named, resource, subresource string) bool {
	// RBAC reads the resource "pods/log" as pods with the subresource log, so we must too.
	if head, tail, ok := strings.Cut(resource, "/"); ok {
		resource, subresource = head, strings.TrimSuffix(tail+"/"+subresource, "/")
	}
	namedResource, namedSubresource, narrowed := strings.Cut(named, "/")
	if namedResource != resource && namedResource != "*" && resource != "*" {
		return false
	}
	return !narrowed || subresource == namedSubresource || subresource == "*" ||
		subresource != "" && namedSubresource == "*" || subresource == "" && resource == "*"
}

// isClusterScoped knows Kubernetes' own resources that are in no namespace.
// Any other request without a namespace may be across all of them.
func isClusterScoped(group, resource string) bool {
	switch group {
	case "":
		return resource == "nodes" || resource == "persistentvolumes" || resource == "componentstatuses" ||
			resource == "users" || resource == "groups"
	case rbacv1.GroupName:
		return resource == "clusterroles" || resource == "clusterrolebindings"
	case "authorization.k8s.io":
		return strings.HasPrefix(resource, "self") || resource == "subjectaccessreviews"
	case "storage.k8s.io":
		// A review may write a subresource into the resource.
		parent, _, _ := strings.Cut(resource, "/")
		return parent != "csistoragecapacities" && parent != "*"
	case "certificates.k8s.io":
		return resource == "certificatesigningrequests"
	case "networking.k8s.io":
		return resource == "ingressclasses" || resource == "ipaddresses" || resource == "servicecidrs"
	case "resource.k8s.io":
		return resource == "deviceclasses" || resource == "resourceslices"
	case "scheduling.k8s.io":
		return resource == "priorityclasses"
	case "admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "authentication.k8s.io",
		"flowcontrol.apiserver.k8s.io", "node.k8s.io":
		return true
	}
	return false
}
