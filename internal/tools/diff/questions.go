package diff

import (
	"encoding/binary"
	"iter"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

const other = access.Other

func isOneNamespace(namespace string) bool {
	return namespace != "" && !policyrule.IsPattern(namespace)
}

// classOf lets rows in different namespaces share their questions. It returns the first one seen that the same deny rules name.
func (c *comparison) classOf(namespace string) string {
	if !isOneNamespace(namespace) {
		return namespace
	}
	var naming []byte
	for i, d := range c.denyRows {
		if policyrule.PatternsDeny(d.Namespaces, namespace) {
			naming = binary.AppendUvarint(naming, uint64(i))
		}
	}
	if c.classes[string(naming)] == "" {
		c.classes[string(naming)] = namespace
	}
	return c.classes[string(naming)]
}

// box has the values to try where a row has a wildcard or a pattern.
type box struct {
	verbs, groups, resources, subresources, namespaces, names []string
	pathVerbs, paths                                          []string
	// onlyVerb, if set, keeps the box from rules that lack that verb.
	onlyVerb string
}

// clusterScoped has one resource for each API group in which a namespaced deny rule spares some, and not all.
const clusterScoped = `nodes clusterroles.rbac.authorization.k8s.io subjectaccessreviews.authorization.k8s.io storageclasses.storage.k8s.io
	certificatesigningrequests.certificates.k8s.io ingressclasses.networking.k8s.io deviceclasses.resource.k8s.io priorityclasses.scheduling.k8s.io`

// boxesForRows are for a row that changed. They have the requests for many objects only where a policy tells those from a request for any one.
func boxesForRows(tables ...*access.Table) []box {
	unnamed, orNone := []string{other}, []string{other, ""}
	whole := box{verbs: unnamed, groups: unnamed, resources: unnamed, subresources: orNone, namespaces: unnamed, names: unnamed, pathVerbs: unnamed, paths: unnamed}
	for _, t := range tables {
		if slices.ContainsFunc(t.Grants, func(g *grant.Grant) bool { return slices.Contains(g.Names, "*") }) {
			whole.names = orNone
		}
		if slices.ContainsFunc(t.Grants, func(g *grant.Grant) bool { return !g.ClusterWide() && slices.Contains(g.Namespaces, "*") }) ||
			slices.ContainsFunc(t.DenyRows, func(d *access.DenyRow) bool { return slices.Contains(d.Namespaces, "*") }) {
			whole.namespaces = orNone
		}
	}
	return withClusterScoped(whole)
}

// withClusterScoped adds the resources for which a request without a namespace is not across all of them.
func withClusterScoped(b box) []box {
	boxes := []box{b}
	for written := range strings.FieldsSeq(clusterScoped) {
		resource, group, _ := strings.Cut(written, ".")
		if slices.Contains(b.resources, other) && (slices.Contains(b.groups, other) || slices.Contains(b.groups, group)) {
			one := b
			one.groups, one.resources, one.paths = []string{group}, []string{resource}, nil
			one.namespaces = slices.DeleteFunc(slices.Clone(b.namespaces), func(namespace string) bool { return namespace != "" })
			boxes = append(boxes, one)
		}
	}
	return boxes
}

// boxesOf has what a deny row of one rule names, and what does as much.
func boxesOf(entry *access.DenyRow, version engines.KubernetesVersion) (boxes []box) {
	rule := &entry.Rules[0]
	b := box{
		verbs:     withIncluding(rule.Verbs, "list", "watch", "update", "patch", "deletecollection"),
		pathVerbs: withIncluding(rule.Verbs, "get", "head", "put", "patch"),
		groups:    samplesOf(rule.APIGroups), namespaces: []string{other}, names: []string{other},
	}
	// A request without a name, or without a namespace, is for many objects, so the rule reaches it too.
	if len(rule.ResourceNames) > 0 {
		b.names = append(slices.Clip(rule.ResourceNames), "")
	}
	if len(entry.Namespaces) > 0 {
		b.namespaces = append(samplesOf(entry.Namespaces), "")
	}
	paths := box{pathVerbs: b.pathVerbs}
	for _, path := range rule.NonResourceURLs {
		bare := strings.TrimSuffix(strings.TrimRight(path, "*"), "/")
		paths.paths = append(paths.paths, access.SamplePattern(path), bare, bare+"/")
	}
	boxes = append(boxes, paths)
	for _, written := range rule.Resources {
		resource, subresource, narrowed := strings.Cut(written, "/")
		b.resources, b.subresources = samplesOf([]string{resource}), []string{"", other}
		if narrowed {
			b.subresources = samplesOf([]string{subresource})
		}
		boxes = append(boxes, withClusterScoped(b)...)
		if (resource == "pods" || resource == "*") && policyrule.Lists(rule.APIGroups, "") {
			// On these, one verb does what another says.
			effects := b
			effects.verbs = slices.DeleteFunc([]string{"get", "create"}, func(verb string) bool { return policyrule.Lists(rule.Verbs, verb) })
			effects.groups, effects.resources, effects.subresources = []string{""}, []string{"pods"}, []string{"exec", "attach", "portforward", "eviction"}
			boxes = append(boxes, effects)
		}
	}
	if version >= impersonate.ConstrainedSince && slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb == "*" || impersonate.NamesIdentity(verb) }) {
		boxes = append(boxes, constrainedBoxes(b)...)
	}
	return boxes
}

// constrainedBoxes are the forms of constrained impersonation, which a rule on "impersonate" reaches under other words than its own.
func constrainedBoxes(b box) (boxes []box) {
	names := []string{other}
	for _, name := range b.names {
		names = append(names, strings.TrimPrefix(name, impersonate.NodePrefix))
	}
	for _, mode := range impersonate.Modes() {
		b.verbs, b.groups, b.resources, b.subresources = []string{mode.Verb()}, []string{authenticationv1.GroupName}, mode.Identities(), []string{""}
		b.onlyVerb = mode.Verb()
		b.names = names
		if mode == impersonate.AssociatedNode {
			b.names = []string{impersonate.Any}
		}
		boxes = append(boxes, b)
	}
	return boxes
}

// withIncluding adds those of the candidates that reach the same content or effect.
func withIncluding(verbs []string, candidates ...string) []string {
	all := samplesOf(verbs)
	for _, wider := range candidates {
		if slices.ContainsFunc(verbs, func(verb string) bool { return policyrule.Includes(wider, verb) }) {
			all = append(all, wider)
		}
	}
	return all
}

func samplesOf(patterns []string) (samples []string) {
	for _, pattern := range patterns {
		samples = append(samples, access.SamplePattern(pattern))
	}
	return samples
}

// rulesNear returns those of a row's rules that an entry may reach, without spelling out their questions.
func rulesNear(entry *access.DenyRow, row *access.Row, namespace string) (rules []*rbacv1.PolicyRule) {
	if len(entry.Namespaces) > 0 && isOneNamespace(namespace) && !policyrule.PatternsDeny(entry.Namespaces, namespace) {
		return nil
	}
	for rule := range row.Rules.All() {
		// Impersonation has forms with other words, and a path in another case may be a resource's.
		near := len(rule.NonResourceURLs) > 0 || slices.Contains(rule.APIGroups, authenticationv1.GroupName) || slices.Contains(rule.Resources, "nodes")
		// To a deny rule "*" overlaps everything.
		a := attributes.Attributes{ResourceRequest: true, Verb: "*", Namespace: "*", Subresource: "*"}
		for _, a.APIGroup = range rule.APIGroups {
			for _, resource := range rule.Resources {
				a.Resource, _, _ = strings.Cut(resource, "/")
				near = near || entry.ReachesSome(&a)
			}
		}
		if near {
			rules = append(rules, &rule.PolicyRule)
		}
	}
	return rules
}

// within returns the plain values, and for a pattern those of the box that it matches. A deny rule ignores case
// and a pattern does not, so those start as the pattern does. A pattern that is within the box's gives its own sample.
func within(patterns, boxed []string) (values []string) {
	for _, pattern := range patterns {
		start, isPattern := strings.CutSuffix(pattern, "*")
		if !isPattern {
			values = append(values, pattern)
			continue
		}
		start = strings.TrimRight(start, "*")
		for _, value := range boxed {
			wider, isSample := strings.CutSuffix(value, other)
			if rest, ok := policyrule.CutPrefixFold(value, start); ok {
				values = append(values, start+rest)
			} else if _, ok := policyrule.CutPrefixFold(start, wider); ok && isSample {
				values = append(values, start+other)
			}
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// wordsWithin is within for a list whose only pattern is "*".
func wordsWithin(words, boxed []string) []string {
	if slices.Contains(words, "*") {
		return boxed
	}
	return words
}

// samples yields, once each, the questions that stand for the parts of some of a row's rules in one namespace that lie in the boxes.
func (c *comparison) samples(row *access.Row, rules []*rbacv1.PolicyRule, namespace string, boxes []box) iter.Seq[attributes.Attributes] {
	return func(yield func(attributes.Attributes) bool) {
		seen := map[changeKey]bool{}
		for _, rule := range rules {
			for i := range boxes {
				for _, a := range samplesIn(row, rule, namespace, &boxes[i]) {
					a.Time, a.ClientAddress = c.occasion.Time, c.occasion.ClientAddress
					if key := keyOf(access.Subject{}, &a, "", false); !seen[key] {
						seen[key] = true
						if !yield(a) {
							return
						}
					}
				}
			}
		}
	}
}

func samplesIn(row *access.Row, rule *rbacv1.PolicyRule, namespace string, b *box) (all []attributes.Attributes) {
	if b.onlyVerb != "" && !policyrule.Lists(rule.Verbs, b.onlyVerb) {
		return nil
	}
	if a := new(attributes.Attributes); row.InScope(a) && len(b.paths) > 0 {
		paths := b.paths
		if row.Binding != nil && row.Binding.Stock {
			paths = append(slices.Clip(paths), "/api/v1", "/apis/apps", "/openapi/v3") // Its patterns cover only such paths.
		}
		for _, a.Path = range within(rule.NonResourceURLs, paths) {
			for _, a.Verb = range wordsWithin(rule.Verbs, b.pathVerbs) {
				if a.Path != "" {
					all = append(all, *a)
				}
			}
		}
	}
	namespaces, names := within([]string{namespace}, b.namespaces), rule.ResourceNames
	if namespace == "" && len(b.resources) > 0 {
		namespaces = []string{""}
	}
	switch {
	case len(names) > 0:
	case row.Grant == nil && len(row.Names) > 0:
		names = row.Names
	case len(row.Names) > 0:
		names = within(row.Names, b.names)
	default:
		names = b.names
	}
	for _, a := range resourcesIn(row, rule, b) {
		for _, a.APIGroup = range wordsWithin(rule.APIGroups, b.groups) {
			for _, a.Namespace = range namespaces {
				for _, a.Name = range names {
					for _, a.Verb = range wordsWithin(rule.Verbs, b.verbs) {
						if row.HasNameOf(&a) && (a.Name != "" || !impersonate.NamesIdentity(a.Verb)) && (a.Namespace != "" || row.InNamespaceOf(&a)) {
							all = append(all, a)
						}
					}
				}
			}
		}
	}
	return all
}

func resourcesIn(row *access.Row, rule *rbacv1.PolicyRule, b *box) (all []attributes.Attributes) {
	for _, written := range rule.Resources {
		resource, subresource, _ := strings.Cut(written, "/")
		subresources := []string{subresource}
		if written == "*" || row.Rules.WithSubresources {
			resource, subresources = written, b.subresources
		}
		for _, resource := range wordsWithin([]string{resource}, b.resources) {
			for i := 0; i < len(subresources) && len(b.resources) > 0; i++ {
				all = append(all, attributes.Attributes{ResourceRequest: true, Resource: resource, Subresource: subresources[i]})
			}
		}
	}
	return all
}
