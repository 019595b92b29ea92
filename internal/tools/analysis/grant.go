package analysis

import (
	"iter"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	grantengine "github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// everywhere is the namespace of a grant that holds in all of them, and in none.
const everywhere = "*"

// grant is one rule for one subject, from RBAC, from a Grant, or from an engine that lists its grants.
type grant struct {
	engine  string
	subject Subject
	// namespace is empty for the cluster scope alone.
	namespace string
	rule      *rbacv1.PolicyRule
	// withSubresources is ABAC's way: a resource comes with all its subresources.
	withSubresources bool
	// via is the binding or Grant, and ruleAt the rule in its role. For other engines they are the same.
	via, ruleAt engines.Source
	// of is set for a Grant. Its namespaces then stand in for namespace, and its names and terms apply too.
	of *grantengine.Grant
}

// grants yields every grant of the subjects that wanted accepts.
func (p *Policy) grants(wanted func(Subject) bool) iter.Seq[*grant] {
	return func(yield func(*grant) bool) {
		if !p.yieldBindings(func(_ *rbac.Binding, s Subject) bool { return wanted(s) }, yield) || !p.yieldGrants(p.granter.Grants(), wanted, yield) {
			return
		}
		for _, g := range p.otherGrants() {
			if wanted(g.subject) && !yield(g) {
				return
			}
		}
	}
}

func anySubject(Subject) bool { return true }

func (p *Policy) bindings() iter.Seq[*rbac.Binding] {
	if p.rbac == nil {
		return slices.Values([]*rbac.Binding(nil))
	}
	return slices.Values(p.rbac.Policy().Bindings)
}

func (p *Policy) yieldBindings(wanted func(*rbac.Binding, Subject) bool, yield func(*grant) bool) bool {
	for binding := range p.bindings() {
		for s := range scopesOf(binding) {
			if subject := subjectOf(s.subject); wanted(binding, subject) && !p.yieldBinding(binding, subject, yield) {
				return false
			}
		}
	}
	return true
}

func (p *Policy) yieldBinding(binding *rbac.Binding, subject Subject, yield func(*grant) bool) bool {
	roles, _ := p.rbac.Resolve(binding.Namespace, binding.RoleRef)
	shared := grant{engine: p.rbac.EngineName(), subject: subject, namespace: binding.Namespace, via: binding.Source()}
	if binding.Cluster {
		shared.namespace = everywhere
	}
	return yieldRules(shared, roles, yield)
}

func (p *Policy) yieldGrants(objects []*grantengine.Grant, wanted func(Subject) bool, yield func(*grant) bool) bool {
	for _, object := range objects {
		for _, subject := range subjectsOf(object.Subjects, "") {
			if wanted(subject) && !p.yieldGrant(object, subject, yield) {
				return false
			}
		}
	}
	return true
}

func (p *Policy) yieldGrant(object *grantengine.Grant, subject Subject, yield func(*grant) bool) bool {
	roles, _ := p.granter.RolesOf(object)
	return yieldRules(grant{engine: grantengine.Name, subject: subject, via: object.Source(), of: object}, roles, yield)
}

func yieldRules(shared grant, roles []*rbac.Role, yield func(*grant) bool) bool {
	for _, role := range roles {
		if shared.ruleAt = role.Source(); shared.of != nil && shared.of.ClusterRole == "" {
			shared.ruleAt = shared.via
		}
		for i := range role.Rules {
			g := shared
			g.rule = &role.Rules[i].PolicyRule
			if role.File != "" {
				g.ruleAt.Line = role.Rules[i].Line
			}
			if !yield(&g) {
				return false
			}
		}
	}
	return true
}

// writtenRules yields each rule of each role, bound or not, the rules that Grants spell out, and the other engines' grants.
func (p *Policy) writtenRules() iter.Seq[*grant] {
	grants := p.otherGrants()
	if p.rbac != nil {
		for _, role := range p.rbac.Policy().Roles {
			at := role.Source()
			for i := range role.Rules {
				grants = append(grants, &grant{rule: &role.Rules[i].PolicyRule, ruleAt: at})
			}
		}
	}
	for _, object := range p.granter.Grants() {
		for i, rule := range object.Rules {
			at := object.Source()
			at.Line = rule.Line
			grants = append(grants, &grant{rule: &object.Rules[i].PolicyRule, ruleAt: at, of: object})
		}
	}
	return slices.Values(grants)
}

// otherGrants returns the grants that engines list themselves.
func (p *Policy) otherGrants() (grants []*grant) {
	for _, engine := range p.listed {
		for g := range inspect.Of(engine).Grants {
			subject := Subject{User: g.User}
			if g.Group != "" {
				subject.Groups = []string{g.Group}
			} else if g.User == "" {
				continue
			}
			grants = append(grants, &grant{inspect.Name(engine), subject, g.Namespace, &g.Rule, g.WithSubresources, g.Source, g.Source, nil})
		}
	}
	return grants
}

// gap is a way in which a grant falls short of a question. The nearest misses come first.
type gap uint8

const (
	wrongNamespace gap = iota
	missingVerb
	missingSubresource
	missingName
	wrongAPIGroup
	missingPath
	missingResource
)

// gaps returns none if the grant covers the question.
func (g *grant) gaps(a *attributes.Attributes) []gap {
	var gaps []gap
	add := func(found bool, kind gap) {
		if found {
			gaps = append(gaps, kind)
		}
	}
	add(!g.inNamespaceOf(a), wrongNamespace)
	add(g.lacksNameOf(a), missingName)
	add(!policyrule.Lists(g.rule.Verbs, a.Verb), missingVerb)
	if !a.ResourceRequest {
		add(!policyrule.ListsPath(g.rule.NonResourceURLs, a.Path), missingPath)
		add(len(g.rule.NonResourceURLs) == 0, missingResource)
		return gaps
	}
	add(!policyrule.Lists(g.rule.APIGroups, a.APIGroup), wrongAPIGroup)
	add(len(g.rule.ResourceNames) > 0 && !slices.Contains(g.rule.ResourceNames, a.Name) && !g.lacksNameOf(a), missingName)
	if g.withSubresources {
		add(!policyrule.Lists(g.rule.Resources, a.Resource), missingResource)
	} else if !policyrule.ListsResource(g.rule.Resources, a.Resource, a.Subresource) {
		related := slices.ContainsFunc(g.rule.Resources, func(r string) bool { return r == a.Resource || strings.HasPrefix(r, a.Resource+"/") })
		add(related, missingSubresource)
		add(!related, missingResource)
	}
	return gaps
}

func (g *grant) inNamespaceOf(a *attributes.Attributes) bool {
	switch {
	case g.of == nil:
		return g.namespace == everywhere || a.ResourceRequest && g.namespace == a.Namespace
	case a.ResourceRequest:
		return g.of.InNamespace(a.Namespace)
	}
	return g.of.ClusterWide()
}

// lacksNameOf is about a Grant's own names, and not its rule's.
func (g *grant) lacksNameOf(a *attributes.Attributes) bool {
	return g.of != nil && len(g.of.Names) > 0 && (a.Name == "" || !policyrule.PatternsGrant(g.of.Names, a.Name))
}

// namespaces are written as in a Scope.
func (g *grant) namespaces() []string {
	if g.of == nil {
		return []string{g.namespace}
	}
	return g.of.Namespaces
}

// terms is empty for a grant that always holds.
func (g *grant) terms() string {
	if g.of == nil {
		return ""
	}
	return g.of.Terms()
}

// covers leaves a Grant's terms aside.
func (g *grant) covers(a *attributes.Attributes) bool { return len(g.gaps(a)) == 0 }
