package grant

import (
	"context"
	"errors"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// maxNotes is how many conditional grants a list of rules names.
const maxNotes = 100

// RulesFor lists what the user has without terms. A rule cannot hold a period, a condition or a
// pattern of names, so where a grant has one, the list is incomplete and the error describes the grant.
func (z *Authorizer) RulesFor(_ context.Context, user attributes.User, namespace string) (engines.Rules, error) {
	var rules engines.Rules
	var notes []string
	asked := policyrule.Value{Text: namespace}
	for _, position := range z.find(&user, namespace, 0, nil) {
		g := z.grants[position]
		switch roles, exists := z.RolesOf(g); {
		case !exists || !g.inNamespace(&asked):
		case !g.Conditional() && !slices.ContainsFunc(g.Names, policyrule.IsPattern):
			for _, role := range roles {
				g.list(role.Rules, &rules)
			}
		case len(notes) < maxNotes:
			notes = append(notes, g.note())
		case len(notes) == maxNotes:
			notes = append(notes, "and more")
		}
	}
	if rules.Incomplete = len(notes) > 0; rules.Incomplete {
		return rules, errors.New(strings.Join(notes, "; "))
	}
	return rules, nil
}

func (g *Grant) note() string {
	parts := []string{g.Source().Object + " also allows " + g.describeRules()}
	if len(g.Names) > 0 {
		parts = append(parts, "for the names "+strings.Join(g.Names, " or "))
	}
	if g.Conditional() {
		parts = append(parts, g.Terms())
	}
	return strings.Join(parts, ", ")
}

func (g *Grant) list(from []rbac.Rule, rules *engines.Rules) {
	for _, rule := range from {
		if len(rule.NonResourceURLs) > 0 && g.ClusterWide() && len(g.Names) == 0 {
			rules.NonResource = append(rules.NonResource, authorizationv1.NonResourceRule{Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs})
		}
		names := rule.ResourceNames
		if len(g.Names) > 0 {
			names = slices.DeleteFunc(slices.Clone(g.Names), func(name string) bool { return len(names) > 0 && !slices.Contains(names, name) })
		}
		if len(rule.Resources) > 0 && (len(names) > 0 || len(g.Names) == 0) {
			rules.Resource = append(rules.Resource, authorizationv1.ResourceRule{
				Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: names,
			})
		}
	}
}
