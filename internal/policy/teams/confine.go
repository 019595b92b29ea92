package teams

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// content is what counts of some parts.
type content struct {
	Policy
	maps []*routes.Map
}

// confiner holds a team's objects to what the Team owns. What reaches further is reported, and cut or left out.
type confiner struct {
	content
	team     *objects.Team
	platform *Platform
	ceiling  *ceiling
	routes   *routes.Group
	// roles has nil for one that is left out.
	roles map[objectName]*rbac.Role
	// problems are those of the part that is being looked at.
	problems *problem.List
}

type objectName struct{ namespace, name string }

func newConfiner(team *objects.Team, platform *Platform, own *routes.Group) *confiner {
	return &confiner{
		team: team, platform: platform, ceiling: newCeiling(team.MaxRole, platform.RBAC.Authorizer),
		routes: own.For(&team.Owner), roles: map[objectName]*rbac.Role{},
	}
}

// confine returns the problems of each part, its own among them. Of two objects that conflict, the first counts.
func (c *confiner) confine(parts []*Part) []problem.List {
	found := make([]problem.List, len(parts))
	each := func(look func(*Part)) {
		for i, part := range parts {
			if c.problems = &found[i]; !hasError(part.Problems) {
				look(part)
			}
		}
	}
	for i, part := range parts {
		found[i] = slices.Clone(part.Problems)
	}
	each(func(part *Part) {
		for _, role := range part.RBAC.Roles {
			c.role(role)
		}
		for _, m := range part.Maps {
			c.routes.Add(c.routes.Check(m, c.problems))
		}
	})
	c.maps = c.routes.Maps()
	each(func(part *Part) {
		for _, binding := range part.RBAC.Bindings {
			c.binding(binding)
		}
		for _, g := range part.Grants {
			c.grant(g)
		}
		for _, rule := range part.DenyRules {
			c.denyRule(rule)
		}
	})
	return found
}

func (c *confiner) errorf(object engines.Source, format string, args ...any) {
	c.problems.Errorf(objects.PositionOf(object), "%s: %s", object.Object, fmt.Sprintf(format, args...))
}

func (c *confiner) refuseNamespace(object engines.Source, namespace string) {
	c.errorf(object, "it reaches for the namespace %q, and the team has only %s", namespace, strings.Join(c.team.Namespaces, ", "))
}

func (c *confiner) refuseTwin(object, platforms engines.Source) {
	c.errorf(object, "the platform has one of that name, %s: rename this one", placeOf(platforms))
}

// placeOf reads like "at policy/teams.yaml:3:1".
func placeOf(object engines.Source) string {
	if object.File == "" {
		return "in the cluster"
	}
	return "at " + objects.PositionOf(object).String()
}

func (c *confiner) role(role *rbac.Role) {
	name := objectName{role.Namespace, role.Name}
	if _, twice := c.roles[name]; twice {
		return
	}
	c.roles[name] = nil
	if !policyrule.Within(role.Namespace, c.team.Namespaces) {
		c.refuseNamespace(role.Source(), role.Namespace)
	} else if twin, taken := c.platform.RBAC.Resolve(role.Namespace, rbacv1.RoleRef{Kind: "Role", Name: role.Name}); taken {
		c.refuseTwin(role.Source(), twin[0].Source())
	} else if excess := c.ceiling.excessOf(role); excess != "" {
		// Even a Role that the team does not bind may be bound by the platform.
		c.errorf(role.Source(), "%s", excess)
	} else {
		c.roles[name], c.RBAC.Roles = role, append(c.RBAC.Roles, role)
	}
}

func (c *confiner) binding(b *rbac.Binding) {
	if !policyrule.Within(b.Namespace, c.team.Namespaces) {
		c.refuseNamespace(b.Source(), b.Namespace)
		return
	}
	if twin := c.platform.RBAC.bindings()[objectName{b.Namespace, b.Name}]; twin != nil {
		c.refuseTwin(b.Source(), twin.Source())
		return
	}
	if own, written := c.roles[objectName{b.Namespace, b.RoleRef.Name}]; written && b.RoleRef.Kind == "Role" {
		if own != nil {
			c.RBAC.Bindings = append(c.RBAC.Bindings, b)
		}
	} else if c.mayGive(b.Source, b.Namespace, b.RoleRef) {
		c.RBAC.Bindings = append(c.RBAC.Bindings, b)
	}
}

// mayGive is for a role of the platform's. One that is missing grants nothing, and is looked at when it comes.
func (c *confiner) mayGive(giver func() engines.Source, namespace string, ref rbacv1.RoleRef) bool {
	excess := c.ceiling.excessOf(c.platform.RBAC.resolve(giver, namespace, ref, c.problems)...)
	if excess != "" {
		c.errorf(giver(), "through %s %q, %s", ref.Kind, ref.Name, excess)
	}
	return excess == ""
}

func (c *confiner) grant(g *grant.Grant) {
	if namespaces, cut := c.owned(g.Source, g.Namespaces); cut {
		g = new(*g)
		g.Namespaces = namespaces
	}
	if g.ClusterRole != "" && !c.mayGive(g.Source, "", clusterRole(g.ClusterRole)) {
		return
	}
	if excess := c.ceiling.excessOfRules(g.Rules); excess != "" {
		c.errorf(g.Source(), "%s", excess)
	} else if len(g.Namespaces) > 0 {
		c.Grants = append(c.Grants, g)
	}
}

// denyRule keeps all of a rule that is within the team's namespaces, since to leave one out lets requests through.
func (c *confiner) denyRule(rule *deny.Rule) {
	if len(rule.Namespaces) == 0 {
		c.errorf(rule.Source(), "it reaches for every namespace: list some of the team's in spec.namespaces, from %s", strings.Join(c.team.Namespaces, ", "))
		rule = new(*rule)
		rule.Namespaces = c.team.Namespaces
	} else if namespaces, cut := c.owned(rule.Source, rule.Namespaces); cut {
		rule = new(*rule)
		rule.Namespaces = namespaces
	}
	if len(rule.Namespaces) > 0 {
		c.DenyRules = append(c.DenyRules, rule)
	}
}

// owned returns what the team has of the namespaces, if that is not all of them.
func (c *confiner) owned(object func() engines.Source, namespaces []string) (common []string, cut bool) {
	i := slices.IndexFunc(namespaces, func(pattern string) bool { return !policyrule.Within(pattern, c.team.Namespaces) })
	if i < 0 {
		return nil, false
	}
	c.refuseNamespace(object(), namespaces[i])
	return policyrule.Common(namespaces, c.team.Namespaces), true
}
