// Package abac is Kubernetes' attribute-based authorizer.
//
// A policy knows no verbs, names or subresources: it grants reading or
// everything, on a resource with all its subresources. The engine never
// denies: without a matching policy it has no opinion.
package abac

import (
	"context"
	"iter"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Policy is one line of a policy file, in its v1beta1 meaning.
type Policy struct {
	// User and Group must both match where both are set, and a policy with
	// neither matches nobody. "*" in either means every authenticated user,
	// whatever the other says.
	User  string
	Group string
	// Readonly limits the policy to get, list and watch.
	Readonly bool
	// APIGroup, Resource and Namespace each match exactly, or anything if "*".
	APIGroup  string
	Resource  string
	Namespace string
	// NonResourcePath matches exactly, or by prefix if it ends in "*".
	NonResourcePath string
	// File and Line tell where the policy was written, if in a file.
	File string
	Line int
}

// Authorizer decides by an immutable list of policies, indexed by subject.
type Authorizer struct {
	policies []Policy
	// byUser and byGroup hold ascending positions in policies.
	byUser  map[string][]int
	byGroup map[string][]int
}

// New indexes the policies.
func New(policies []Policy) *Authorizer {
	z := &Authorizer{policies: slices.Clone(policies), byUser: map[string][]int{}, byGroup: map[string][]int{}}
	for i := range z.policies {
		p := &z.policies[i]
		if p.User == "*" || p.Group == "*" {
			p.User, p.Group = "", attributes.AllAuthenticated
		}
		switch {
		case p.User != "":
			z.byUser[p.User] = append(z.byUser[p.User], i)
		case p.Group != "":
			z.byGroup[p.Group] = append(z.byGroup[p.Group], i)
		}
	}
	return z
}

// Policies returns the policies in order, with a "*" subject spelt out as the
// group system:authenticated. They must not be changed.
func (z *Authorizer) Policies() []Policy { return z.policies }

// EngineName is "ABAC".
func (*Authorizer) EngineName() string { return "ABAC" }

// Authorize allows a request that a policy matches. The decision's source is
// the first such policy.
func (z *Authorizer) Authorize(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
	first := len(z.policies)
	for i := range z.policiesOf(&a.User) {
		if i < first && z.policies[i].covers(a) {
			first = i
		}
	}
	if first == len(z.policies) {
		return engines.Decision{Verdict: engines.NoOpinion, Reason: "No policy matched."}, nil
	}
	return engines.Decision{Verdict: engines.Allow, Engine: z.EngineName(), Source: z.policies[first].source()}, nil
}

// RulesFor lists the user's policies in order. As in Kubernetes, a policy's
// path is listed only where its namespace matches too.
func (z *Authorizer) RulesFor(_ context.Context, user attributes.User, namespace string) (engines.Rules, error) {
	var rules engines.Rules
	for _, i := range slices.Compact(slices.Sorted(z.policiesOf(&user))) {
		p := &z.policies[i]
		if !matches(p.Namespace, namespace) {
			continue
		}
		if p.Resource != "" {
			rules.Resource = append(rules.Resource,
				authorizationv1.ResourceRule{Verbs: p.verbs(), APIGroups: []string{p.APIGroup}, Resources: []string{p.Resource}})
		}
		if p.NonResourcePath != "" {
			rules.NonResource = append(rules.NonResource,
				authorizationv1.NonResourceRule{Verbs: p.verbs(), NonResourceURLs: []string{p.NonResourcePath}})
		}
	}
	return rules, nil
}

// Inspect describes the engine to this module's tools. Other modules cannot use it.
func (z *Authorizer) Inspect(f *inspect.Facts) {
	f.Grants = func(yield func(inspect.Grant) bool) {
		for _, p := range z.policies {
			grant := func(namespace string, rule rbacv1.PolicyRule) bool {
				rule.Verbs = p.verbs()
				return yield(inspect.Grant{User: p.User, Group: p.Group, Namespace: namespace, Rule: rule, WithSubresources: true, Source: p.source()})
			}
			if p.Resource != "" && !grant(p.Namespace, rbacv1.PolicyRule{APIGroups: []string{p.APIGroup}, Resources: []string{p.Resource}}) ||
				p.NonResourcePath != "" && !grant("*", rbacv1.PolicyRule{NonResourceURLs: []string{p.NonResourcePath}}) {
				return
			}
		}
	}
}

func (z *Authorizer) policiesOf(user *attributes.User) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, i := range z.byUser[user.Name] {
			if group := z.policies[i].Group; (group == "" || slices.Contains(user.Groups, group)) && !yield(i) {
				return
			}
		}
		for _, group := range user.Groups {
			for _, i := range z.byGroup[group] {
				if !yield(i) {
					return
				}
			}
		}
	}
}

func (p *Policy) source() engines.Source {
	return engines.Source{Object: "ABAC policy", File: p.File, Line: p.Line}
}

func (p *Policy) verbs() []string {
	if p.Readonly {
		return []string{"get", "list", "watch"}
	}
	return []string{"*"}
}

func (p *Policy) covers(a *attributes.Attributes) bool {
	if p.Readonly && a.Verb != "get" && a.Verb != "list" && a.Verb != "watch" {
		return false
	}
	if !a.ResourceRequest {
		return policyrule.PathMatches(p.NonResourcePath, a.Path)
	}
	return matches(p.Namespace, a.Namespace) && matches(p.Resource, a.Resource) && matches(p.APIGroup, a.APIGroup)
}

func matches(pattern, value string) bool { return pattern == "*" || pattern == value }
