package teams

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// maxComparisons bounds the work of holding one team to its maxRole. A thousand ordinary roles take a twentieth of it.
const maxComparisons = 20_000_000

// everyName stands for the objects of a rule that names none. No rule lists it.
const everyName = "\x00"

// ceiling is a team's maxRole.
type ceiling struct {
	// name is empty if the team has none.
	name   string
	exists bool
	rules  []rbac.Rule
	spent  int
	// excesses has the answer for each role that has been compared.
	excesses map[*rbac.Role]string
}

func newCeiling(name string, roles *rbac.Authorizer) *ceiling {
	c := &ceiling{name: name, excesses: map[*rbac.Role]string{}}
	var members []*rbac.Role
	members, c.exists = roles.Resolve("", clusterRole(name))
	for _, role := range members {
		c.rules = append(c.rules, role.Rules...)
	}
	return c
}

func clusterRole(name string) rbacv1.RoleRef { return rbacv1.RoleRef{Kind: "ClusterRole", Name: name} }

// excessOf says what the roles grant in a namespace beyond the ceiling, or nothing.
func (c *ceiling) excessOf(roles ...*rbac.Role) string {
	for _, role := range roles {
		excess, known := c.excesses[role]
		if !known {
			excess = c.excessOfRules(role.Rules)
			c.excesses[role] = excess
		}
		if excess != "" {
			return excess
		}
	}
	return ""
}

func (c *ceiling) excessOfRules(rules []rbac.Rule) string {
	if c.name == "" {
		return ""
	}
	a := attributes.Attributes{ResourceRequest: true}
	for i := range rules {
		rule := &rules[i]
		for _, a.APIGroup = range rule.APIGroups {
			for _, resource := range rule.Resources {
				a.Resource, a.Subresource, _ = strings.Cut(resource, "/")
				if a.Subresource == "" {
					a.Resource = resource
				}
				for _, a.Verb = range rule.Verbs {
					if !c.allowsAll(a, rule.ResourceNames) {
						return c.describe(&a, resource)
					}
				}
			}
		}
	}
	return ""
}

// allowsAll takes a "*" among the attributes for text, which only a "*" in the ceiling matches.
func (c *ceiling) allowsAll(a attributes.Attributes, names []string) bool {
	allows := func(name string) bool {
		a.Name = name
		return slices.ContainsFunc(c.rules, func(rule rbac.Rule) bool {
			c.spent++
			return c.spent <= maxComparisons && policyrule.Allows(&rule.PolicyRule, &a)
		})
	}
	return allows(everyName) || len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !allows(name) })
}

func (c *ceiling) describe(a *attributes.Attributes, resource string) string {
	switch {
	case !c.exists:
		return fmt.Sprintf("the team's maxRole, ClusterRole %q, does not exist, so the team can grant nothing", c.name)
	case c.spent > maxComparisons:
		return "the team's rules are too many to compare with its maxRole: use fewer, or shorter lists in them"
	}
	return fmt.Sprintf("it grants %q on %q in the API group %q, which the team's maxRole, ClusterRole %q, does not cover", a.Verb, resource, a.APIGroup, c.name)
}
