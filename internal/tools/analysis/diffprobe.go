package analysis

import (
	"iter"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	corev1 "k8s.io/api/core/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// probes yields the wanted grants of bindings, the grants that engines list, and rules that take in
// whatever the node authorizer allows. Those may be too wide: they only say what to ask.
func (p *Policy) probes(wanted func(*rbac.Binding, Subject) bool) iter.Seq[*grant] {
	return func(yield func(*grant) bool) {
		if !p.yieldBindings(wanted, yield) {
			return
		}
		for _, g := range p.otherGrants() {
			if !yield(g) {
				return
			}
		}
		if p.node == nil {
			return
		}
		verbs := strings.Fields("get list watch create update patch delete")
		for group, resources := range map[string]string{
			"":                      "services endpoints events nodes nodes/status pods pods/status pods/eviction",
			"authentication.k8s.io": "tokenreviews", "authorization.k8s.io": "subjectaccessreviews localsubjectaccessreviews",
			"certificates.k8s.io": "certificatesigningrequests clustertrustbundles podcertificaterequests",
			"events.k8s.io":       "events", "node.k8s.io": "runtimeclasses",
			"resource.k8s.io": "resourceslices", "storage.k8s.io": "csidrivers csinodes",
		} {
			rule := &rbacv1.PolicyRule{Verbs: verbs, APIGroups: []string{group}, Resources: strings.Fields(resources)}
			if !yield(&grant{subject: nodeSubject(other), namespace: everywhere, rule: rule}) {
				return
			}
		}
		// The unnamed node and the unnamed object have the same name, as a node and its own lease do.
		leases := &rbacv1.PolicyRule{Verbs: verbs, APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}}
		if !yield(&grant{subject: nodeSubject(other), namespace: corev1.NamespaceNodeLease, rule: leases}) {
			return
		}
		for r := range p.node.Relations() {
			rule := &rbacv1.PolicyRule{
				Verbs: verbs, APIGroups: []string{r.APIGroup}, ResourceNames: []string{r.Name},
				Resources: []string{r.Resource, r.Resource + "/status", r.Resource + "/token"},
			}
			if !yield(&grant{subject: nodeSubject(r.Node), namespace: r.Namespace, rule: rule}) {
				return
			}
		}
	}
}

// named are the values that a deny rule singles out from a wildcard.
type named struct {
	namespaces, verbs, pathVerbs, groups, resources, subresources, names, paths []string
}

func namedBy(r *deny.Rule) (n named) {
	if r == nil {
		return n
	}
	n.namespaces = patternSamples(r.Namespaces, nil)
	for _, rule := range r.Rules {
		n.verbs = append(n.verbs, withIncluding(rule.Verbs, "list", "watch", "update", "patch", "deletecollection")...)
		n.pathVerbs = append(n.pathVerbs, withIncluding(rule.Verbs, "get", "head", "put", "patch")...)
		n.groups, n.names = append(n.groups, rule.APIGroups...), append(n.names, rule.ResourceNames...)
		for _, resource := range rule.Resources {
			resource, subresource, _ := strings.Cut(resource, "/")
			n.resources, n.subresources = append(n.resources, resource), append(n.subresources, subresource)
			if resource == "pods" && (slices.Contains(rule.APIGroups, "") || slices.Contains(rule.APIGroups, "*")) {
				// On these, one verb does what another says.
				n.verbs, n.subresources = append(n.verbs, "get", "create"), append(n.subresources, "exec", "attach", "portforward", "eviction")
			}
		}
		for _, path := range rule.NonResourceURLs {
			bare := strings.TrimSuffix(strings.TrimRight(path, "*"), "/")
			n.paths = append(n.paths, samplePattern(path), bare, bare+"/")
		}
	}
	return n
}

// withIncluding adds those of the candidates that reach the same content or effect.
func withIncluding(verbs []string, candidates ...string) []string {
	all := slices.Clone(verbs)
	for _, wider := range candidates {
		if slices.ContainsFunc(verbs, func(verb string) bool { return policyrule.Includes(wider, verb) }) {
			all = append(all, wider)
		}
	}
	return all
}

// edgesOf singles out the empty namespace and the empty name, if a Grant's "*" takes in every other but not that.
func edgesOf(before, after *Policy) (n named) {
	for _, g := range slices.Concat(before.granter.Grants(), after.granter.Grants()) {
		if !g.ClusterWide() && slices.Contains(g.Namespaces, "*") {
			n.namespaces = []string{""}
		}
		if slices.Contains(g.Names, "*") {
			n.names = []string{""}
		}
	}
	return n
}

// patternSamples returns a value for each pattern, and those singled out that any of them matches.
// A deny rule ignores case and a pattern does not, so those start as the pattern does.
func patternSamples(patterns, singledOut []string) (values []string) {
	for _, pattern := range patterns {
		values = append(values, samplePattern(pattern))
		start := strings.TrimRight(pattern, "*")
		for _, value := range singledOut {
			if rest, ok := policyrule.CutPrefixFold(value, start); ok && start != pattern {
				values = append(values, start+rest)
			}
		}
	}
	return values
}

func samplePattern(pattern string) string {
	if strings.HasSuffix(pattern, "*") {
		return strings.TrimRight(pattern, "*") + other
	}
	return pattern
}

// samples replaces a wildcard by an unnamed value, and by each value that is singled out.
func samples(values, singledOut []string) []string {
	if slices.Contains(values, "*") {
		values = slices.Concat([]string{other}, singledOut)
		for i, value := range values {
			if value == "*" {
				values[i] = other
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// questions yields a question for each part of the grant that could fare differently from the rest.
func (g *grant) questions(changed *deny.Rule, edges named) iter.Seq[attributes.Attributes] {
	n := namedBy(changed)
	n.namespaces, n.names = append(n.namespaces, edges.namespaces...), append(n.names, edges.names...)
	namespaces := samples([]string{g.namespace}, n.namespaces)
	if g.of != nil {
		namespaces = patternSamples(g.of.Namespaces, n.namespaces)
	} else if g.namespace == "" {
		// At the cluster scope a namespaced deny rule reaches every resource but a few, such as this.
		n.groups, n.resources = append(n.groups, ""), append(n.resources, "nodes")
	}
	names := g.rule.ResourceNames
	if len(names) == 0 && g.of != nil && len(g.of.Names) > 0 {
		names = patternSamples(g.of.Names, n.names)
	} else if len(names) == 0 {
		names = samples([]string{"*"}, n.names)
	}
	var objects []attributes.Attributes
	for _, path := range patternSamples(g.rule.NonResourceURLs, n.paths) {
		if g.inNamespaceOf(&attributes.Attributes{}) && path != "" {
			objects = append(objects, attributes.Attributes{Path: path})
		}
	}
	for _, a := range g.resourceSamples(&n) {
		for _, a.APIGroup = range samples(g.rule.APIGroups, n.groups) {
			for _, a.Namespace = range namespaces {
				for _, a.Name = range names {
					objects = append(objects, a)
				}
			}
		}
	}
	return func(yield func(attributes.Attributes) bool) {
		resourceVerbs, pathVerbs := samples(g.rule.Verbs, n.verbs), samples(g.rule.Verbs, n.pathVerbs)
		for _, a := range objects {
			verbs := pathVerbs
			if a.ResourceRequest {
				verbs = resourceVerbs
			}
			for _, a.Verb = range verbs {
				// What is outside a Grant must not be shown with its terms.
				if (g.of == nil || g.of.Covers(&a)) && !yield(a) {
					return
				}
			}
		}
	}
}

func (g *grant) resourceSamples(n *named) []attributes.Attributes {
	var all []attributes.Attributes
	for _, written := range g.rule.Resources {
		resource, subresource, _ := strings.Cut(written, "/")
		subresources := []string{subresource}
		if written == "*" {
			subresources = samples([]string{"*"}, append([]string{""}, n.subresources...))
		} else if g.withSubresources {
			resource, subresources = written, samples([]string{"*"}, append([]string{""}, n.subresources...))
		}
		for _, resource := range samples([]string{resource}, n.resources) {
			for _, subresource := range subresources {
				all = append(all, attributes.Attributes{ResourceRequest: true, Resource: resource, Subresource: subresource})
			}
		}
	}
	return all
}
