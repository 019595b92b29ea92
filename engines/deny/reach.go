package deny

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Reaches tells whether the request could reach something that the rule names,
// whoever makes it and whatever the condition says.
func (r *Rule) Reaches(a *attributes.Attributes) bool {
	if r.Confined && !policyrule.PatternsDeny(r.Namespaces, namespaceOf(a)) {
		return false
	}
	if r.reaches(a) {
		return true
	}
	respelt := inLowerCase(a)
	return respelt != nil && r.reaches(respelt)
}

func (r *Rule) reaches(a *attributes.Attributes) bool {
	return r.reachesAsAsked(a) || r.reachesAnotherForm(a)
}

// inLowerCase returns what a backend that ignores case takes a request for, if its URL has a word
// of Kubernetes' grammar in another case, as in /API/v1/secrets. Otherwise it returns nil.
func inLowerCase(a *attributes.Attributes) *attributes.Attributes {
	misspells := func(text, word string) bool { return text != word && equalFold(text, word) }
	if a.ResourceRequest {
		respelt := *a
		switch resource, subresource := splitResource(a); {
		case misspells(resource, "namespaces") && subresource != "":
			// The grammar has dropped the object's name, so this may be about any.
			respelt.Namespace, respelt.Resource, respelt.Subresource, respelt.Name = a.Name, subresource, "*", ""
			respelt.Verb = cmp.Or(map[string]string{"get": "watch", "delete": "deletecollection"}[a.Verb], a.Verb)
		case a.Namespace != "" || a.Name == "" || !misspells(resource, "watch") && !misspells(resource, "proxy"):
			return nil
		case equalFold(a.Name, "namespaces"):
			// Here it has dropped the resource too.
			respelt.Verb, respelt.Namespace, respelt.Resource, respelt.Subresource, respelt.Name = strings.ToLower(resource), subresource, "*", "*", ""
		default:
			respelt.Verb, respelt.Resource, respelt.Subresource, respelt.Name = strings.ToLower(resource), a.Name, "*", subresource
		}
		return &respelt
	}
	if first, _, _ := strings.Cut(strings.TrimPrefix(a.Path, "/"), "/"); !misspells(first, "api") && !misspells(first, "apis") {
		return nil
	}
	respelt, err := attributes.Parse(strings.ToUpper(a.Verb), (&url.URL{Path: strings.ToLower(a.Path)}).EscapedPath())
	if err != nil {
		return nil
	}
	respelt.User, respelt.Time, respelt.ClientAddress = a.User, a.Time, a.ClientAddress
	return &respelt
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
	if a.APIGroup == "" && a.Resource == "namespaces" && a.Name != "" && (a.Namespace == "" || a.Namespace == a.Name) {
		name, _, _ := strings.Cut(a.Name, ":") // A custom method may follow.
		return overlapsNamespace(namespaces, a.Name) || overlapsNamespace(namespaces, name)
	}
	if a.Namespace == "" {
		return a.ResourceRequest && !isClusterScoped(a.APIGroup, a.Resource) && !isIdentity(a)
	}
	return overlapsNamespace(namespaces, a.Namespace)
}

// isIdentity tells someone to act as from an ordinary service's own "users", which may be in namespaces.
func isIdentity(a *attributes.Attributes) bool {
	return a.APIGroup == "" && (a.Resource == "users" || a.Resource == "groups") && impersonate.NamesIdentity(a.Verb)
}

func overlapsNamespace(patterns []string, namespace string) bool {
	return policyrule.PatternsDeny(patterns, namespace) || namespace == "*"
}

// overlaps takes "*" for everything on either side: a review may ask about all verbs at once.
func overlaps(named, value string) bool {
	return named == "*" || value == "*" || equalFold(value, named)
}

func equalFold(text, word string) bool {
	rest, ok := policyrule.CutPrefixFold(text, word)
	return ok && rest == ""
}

func reachesObject(rule *rbacv1.PolicyRule, a *attributes.Attributes) bool {
	if !a.ResourceRequest {
		return slices.ContainsFunc(rule.NonResourceURLs, func(named string) bool { return a.Path == "*" || reachesPath(named, a.Path) })
	}
	// Without a name a request is about every object, or names one in its body.
	return slices.ContainsFunc(rule.APIGroups, func(named string) bool { return overlaps(named, a.APIGroup) }) &&
		slices.ContainsFunc(rule.Resources, func(named string) bool { return reachesResource(named, a) }) &&
		(len(rule.ResourceNames) == 0 || a.Name == "" || slices.ContainsFunc(rule.ResourceNames, func(named string) bool { return reachesName(named, a) }))
}

func reachesPath(named, path string) bool {
	start := strings.TrimRight(named, "*")
	if _, ok := policyrule.CutPrefixFold(path, start); ok && start != named {
		return true
	}
	rest, ok := policyrule.CutPrefixFold(path, strings.TrimSuffix(start, "/"))
	return ok && addsNothing(rest)
}

func reachesName(named string, a *attributes.Attributes) bool {
	rest, ok := policyrule.CutPrefixFold(a.Name, named)
	// Among roles and users, "system:node" and "system:node:a" are simply two names.
	colonsAreText := a.APIGroup == rbacv1.GroupName || impersonate.NamesIdentity(a.Verb)
	return ok && (rest == "" || !colonsAreText && addsNothing(rest))
}

// addsNothing tells whether a path or name is still the same object with this after it:
// a trailing slash, which backends ignore, or a custom method.
func addsNothing(rest string) bool {
	rest = strings.TrimSuffix(rest, "/")
	return rest == "" || isCustomMethod(strings.TrimPrefix(rest, "/"))
}

// splitResource reads the resource "pods/log" as pods with the subresource log, as RBAC does.
func splitResource(a *attributes.Attributes) (resource, subresource string) {
	resource, tail, _ := strings.Cut(a.Resource, "/")
	if tail == "" || a.Subresource == "" {
		return resource, cmp.Or(tail, a.Subresource)
	}
	return resource, tail + "/" + a.Subresource
}

func reachesResource(named string, a *attributes.Attributes) bool {
	resource, subresource := splitResource(a)
	namedResource, namedSubresource, narrowed := strings.Cut(named, "/")
	if namedResource != "*" && resource != "*" && !isWithin(resource, namedResource) {
		return false
	}
	if !narrowed || subresource == "*" || subresource == "" && resource == "*" {
		return true
	}
	if parent, ok := strings.CutSuffix(namedSubresource, "*"); ok {
		rest, ok := policyrule.CutPrefixFold(subresource, parent)
		return ok && rest != ""
	}
	return isWithin(subresource, namedSubresource)
}

// isWithin takes in what is below a resource, and its custom methods: "runs" has "runs/logs", "runs/:cancel" and "runs:cancel".
func isWithin(value, named string) bool {
	rest, ok := policyrule.CutPrefixFold(value, named)
	return ok && (rest == "" || rest[0] == '/' || rest[0] == ':')
}

// isClusterScoped knows Kubernetes' own resources that are in no namespace.
// Any other request without a namespace may be across all of them.
func isClusterScoped(group, resource string) bool {
	switch group {
	case "":
		return resource == "nodes" || resource == "persistentvolumes" || resource == "componentstatuses"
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
