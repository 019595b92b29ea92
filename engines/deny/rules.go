package deny

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
)

// RulesFor lists nothing. Where a deny rule applies, it marks the list as
// incomplete and names the rule: a list of grants cannot say "all but this".
func (z *Authorizer) RulesFor(_ context.Context, user attributes.User, namespace string) (engines.Rules, error) {
	if z.refusal != nil {
		return engines.Rules{Incomplete: true}, z.Err()
	}
	var names []string
	for _, rule := range z.rulesIn(&user, namespace) {
		if names = append(names, rule.Name); rule.Conditional() {
			names[len(names)-1] += " (" + rule.Terms() + ")"
		}
	}
	if len(names) == 0 {
		return engines.Rules{}, nil
	}
	return engines.Rules{Incomplete: true}, fmt.Errorf("deny rules may refuse some of what is listed: %s", strings.Join(names, ", "))
}

func (z *Authorizer) rulesIn(user *attributes.User, namespace string) []*Rule {
	var rules []*Rule
	for _, i := range z.positionsFor(user, namespace) {
		if rule := z.rules[i]; len(rule.Namespaces) == 0 || namespace == "" || overlapsNamespace(rule.Namespaces, namespace) {
			rules = append(rules, rule.Rule)
		}
	}
	return rules
}

// FilterRules takes out of later engines' rules what is surely denied.
func (z *Authorizer) FilterRules(user attributes.User, namespace string, rules engines.Rules) engines.Rules {
	if z.refusal != nil {
		return engines.Rules{Incomplete: rules.Incomplete}
	}
	return Without(slices.DeleteFunc(z.rulesIn(&user, namespace), (*Rule).Conditional), namespace, rules)
}

// Without takes out of the rules of one namespace all that any of the deny rules covers, whatever its subjects and terms.
func Without(certain []*Rule, namespace string, rules engines.Rules) engines.Rules {
	if len(certain) == 0 {
		return rules
	}
	kept := engines.Rules{Incomplete: rules.Incomplete}
	for _, granted := range rules.Resource {
		kept.Resource = append(kept.Resource, filterResourceRule(certain, namespace, granted)...)
	}
	for _, granted := range rules.NonResource {
		for _, path := range granted.NonResourceURLs {
			if verbs := verbsLeft(certain, granted.Verbs, attributes.Attributes{Path: path}); len(verbs) > 0 {
				kept.NonResource = append(kept.NonResource, authorizationv1.NonResourceRule{Verbs: verbs, NonResourceURLs: []string{path}})
			}
		}
	}
	return kept
}

// filterResourceRule splits a rule only if some of it is denied.
func filterResourceRule(certain []*Rule, namespace string, granted authorizationv1.ResourceRule) []authorizationv1.ResourceRule {
	names := granted.ResourceNames
	if len(names) == 0 {
		names = []string{""}
	}
	var parts []authorizationv1.ResourceRule
	whole := true
	for _, group := range granted.APIGroups {
		for _, resource := range granted.Resources {
			for _, name := range names {
				a := attributes.Attributes{ResourceRequest: true, Namespace: namespace, APIGroup: group, Resource: resource, Name: name}
				part := authorizationv1.ResourceRule{Verbs: verbsLeft(certain, granted.Verbs, a), APIGroups: []string{group}, Resources: []string{resource}}
				if len(granted.ResourceNames) > 0 {
					part.ResourceNames = []string{name}
				}
				if whole = whole && len(part.Verbs) == len(granted.Verbs); len(part.Verbs) > 0 {
					parts = append(parts, part)
				}
			}
		}
	}
	if whole {
		return []authorizationv1.ResourceRule{granted}
	}
	return parts
}

func verbsLeft(certain []*Rule, verbs []string, a attributes.Attributes) []string {
	return slices.DeleteFunc(slices.Clone(verbs), func(verb string) bool {
		a.Verb = verb
		return slices.ContainsFunc(certain, func(r *Rule) bool { return r.Covers(&a) })
	})
}

// Covers tells whether the rule reaches all of a grant and not just some, where
// the attributes' "*" and empty name stand for everything.
func (r *Rule) Covers(grant *attributes.Attributes) bool {
	// Without a namespace a grant is for all of them, and a wildcard takes in cluster-scoped resources too.
	if len(r.Namespaces) > 0 && grant.Namespace == "" &&
		(!slices.Contains(r.Namespaces, "*") || grant.APIGroup == "*" || strings.HasPrefix(grant.Resource, "*")) {
		return false
	}
	// A rule that reaches a value that nobody writes reaches every value.
	const unwritten = "\x00"
	sample := *grant
	if resource, subresource, ok := strings.Cut(grant.Resource, "/"); ok {
		sample.Resource, sample.Subresource = resource, cmp.Or(grant.Subresource, subresource)
	}
	for _, field := range []*string{&sample.Verb, &sample.Namespace, &sample.APIGroup, &sample.Resource, &sample.Subresource, &sample.Path} {
		*field = strings.ReplaceAll(*field, "*", unwritten)
	}
	sample.Name = cmp.Or(sample.Name, unwritten)
	return r.Reaches(&sample)
}
