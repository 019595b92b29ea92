package grant

import (
	"context"
	"fmt"
	"iter"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Authorizer decides by an immutable list of grants, indexed by subject and namespace.
type Authorizer struct {
	grants []*Grant
	index  index
	roles  *rbac.Authorizer
	// masks has one for each of the index's rule sets.
	masks []policyrule.Mask
}

// New indexes the grants, which must not be changed afterwards. roles has the ClusterRoles that they
// name, and may be nil if they name none. A grant of a missing role grants nothing, as a binding would.
func New(grants []*Grant, roles *rbac.Authorizer) (*Authorizer, error) {
	for _, g := range grants {
		if err := g.validate(); err != nil {
			return nil, fmt.Errorf("%s: %w", g.Source().Object, err)
		}
	}
	z := &Authorizer{grants: grants, index: newIndex(grants), roles: roles}
	z.masks = make([]policyrule.Mask, len(z.index.ruleSets))
	for i, rules := range z.index.ruleSets {
		z.masks[i] = rules.own
		resolved, _ := z.RolesOf(&Grant{ClusterRole: rules.clusterRole})
		for _, role := range resolved {
			z.masks[i] |= maskOf(role.Rules)
		}
	}
	return z, nil
}

// Grants returns what the Authorizer was built from. It must not be changed.
func (z *Authorizer) Grants() []*Grant { return z.grants }

// RolesOf returns the roles whose rules a grant gives: its ClusterRole, or all that this aggregates.
// A grant's own rules come as one role of its name. They must not be changed.
func (z *Authorizer) RolesOf(g *Grant) (roles []*rbac.Role, exists bool) {
	switch {
	case g.ClusterRole == "":
		return []*rbac.Role{{Cluster: true, Name: g.Name, Rules: g.Rules, File: g.File, Line: g.Line}}, true
	case z.roles == nil:
		return nil, false
	}
	return z.roles.Resolve("", rbacv1.RoleRef{Kind: "ClusterRole", Name: g.ClusterRole})
}

// EngineName is Name.
func (*Authorizer) EngineName() string { return Name }

// Inspect describes the engine to this module's tools. Other modules cannot use it.
func (z *Authorizer) Inspect(f *inspect.Facts) {
	f.Matches = func(a attributes.Attributes) bool {
		for range z.Matching(&a) {
			return true
		}
		return false
	}
	f.Rules = func(yield func(*rbacv1.PolicyRule) bool) {
		for _, g := range z.grants {
			for i := range g.Rules {
				if !yield(&g.Rules[i].PolicyRule) {
					return
				}
			}
		}
	}
}

// Authorize allows by the first grant that holds. Else it has no opinion, and its Detail
// names the first that only its bounds or its condition kept from allowing.
func (z *Authorizer) Authorize(ctx context.Context, a *attributes.Attributes) (engines.Decision, error) {
	refusal := engines.Decision{Verdict: engines.NoOpinion}
	object := objectOf(a)
	for g := range z.matching(a, &object) {
		err := g.holds(ctx, a, &object)
		if err == nil {
			reason := fmt.Sprintf("allowed by Grant %q", g.Name)
			return engines.Decision{Verdict: engines.Allow, Engine: Name, Reason: reason, Source: g.Source(), Until: g.Expires}, nil
		}
		if ended := ctx.Err(); ended != nil {
			return engines.Decision{Verdict: engines.NoOpinion}, fmt.Errorf("not all Grants were evaluated: %w", ended)
		}
		if refusal.Detail == "" {
			refusal.Detail = fmt.Sprintf("Grant %s does not apply: %v", g.Name, err)
		}
	}
	return refusal, nil
}

// Matching yields, in order, the grants that allow the request if their bounds and condition hold.
func (z *Authorizer) Matching(a *attributes.Attributes) iter.Seq[*Grant] {
	return z.matching(a, new(objectOf(a)))
}

func (z *Authorizer) matching(a *attributes.Attributes, o *object) iter.Seq[*Grant] {
	return func(yield func(*Grant) bool) {
		namespace := a.Namespace
		if !a.ResourceRequest {
			namespace = ""
		}
		var usual [16]int32
		for _, position := range z.find(&a.User, namespace, policyrule.MaskOfRequest(a), usual[:0]) {
			if g := z.grants[position]; g.covers(o) && z.rulesAllow(g, a) && (!a.WithoutTeams || g.Team == "") && !yield(g) {
				return
			}
		}
	}
}

func (z *Authorizer) rulesAllow(g *Grant, a *attributes.Attributes) bool {
	allow := func(rules []rbac.Rule) bool {
		for i := range rules {
			if policyrule.Allows(&rules[i].PolicyRule, a) {
				return true
			}
		}
		return false
	}
	if g.ClusterRole == "" {
		return allow(g.Rules)
	}
	roles, _ := z.RolesOf(g)
	return slices.ContainsFunc(roles, func(role *rbac.Role) bool { return allow(role.Rules) })
}
