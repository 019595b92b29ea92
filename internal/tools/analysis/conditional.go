package analysis

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	grantengine "github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// ConditionalRules are those of a Grant that a list of plain rules cannot hold.
type ConditionalRules struct {
	Source    engines.Source      `json:"source"`
	Condition string              `json:"condition"`
	Rules     []rbacv1.PolicyRule `json:"rules"`
}

// ConditionalRulesFor returns the user's Grants in the namespace that have terms or a pattern of names.
func (p *Policy) ConditionalRulesFor(user *attributes.User, namespace string) (all []ConditionalRules) {
	for _, g := range p.granter.Grants() {
		if !g.Conditional() && !slices.ContainsFunc(g.Names, policyrule.IsPattern) || !g.InNamespace(namespace) ||
			!slices.ContainsFunc(subjectsOf(g.Subjects, ""), func(s Subject) bool { return s.Includes(user) }) {
			continue
		}
		listed := ConditionalRules{Source: g.Source(), Condition: p.termsOf(g)}
		if len(g.Names) > 0 {
			listed.Condition = strings.TrimSuffix("for the names "+strings.Join(g.Names, " or ")+", "+listed.Condition, ", ")
		}
		p.yieldGrant(g, Subject{}, func(one *grant) bool {
			if len(one.rule.Resources) > 0 || g.Covers(&attributes.Attributes{}) {
				listed.Rules = append(listed.Rules, *one.rule)
			}
			return true
		})
		if len(listed.Rules) > 0 {
			all = append(all, listed)
		}
	}
	return all
}

// termsOf is a Grant's terms, with the part that fails on the policy's occasion.
func (p *Policy) termsOf(g *grantengine.Grant) string {
	if failure := p.Occasion.orNow().outside(&g.Bounds); failure != nil {
		return g.Terms() + " (not in force: " + failure.Error() + ")"
	}
	return g.Terms()
}
