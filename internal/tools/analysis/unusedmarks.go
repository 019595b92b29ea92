package analysis

import (
	"context"
	"iter"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	grantengine "github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// giver is a binding, a Grant, or a line of an engine that lists its grants.
type giver struct {
	source engines.Source
	// what names the role, or spells out the line.
	what  string
	roles []*rbac.Role
	// of is set for a Grant, and listed for a line.
	of       *grantengine.Grant
	listed   []*grant
	holdings []*holding
	// stock is set for a binding that has the name and the role of one of Kubernetes' own.
	stock bool
}

// holding is what one subject has from one giver.
type holding struct {
	*giver
	subject Subject
	// namespace is that of a RoleBinding.
	namespace string
	// stock is set for what Kubernetes itself binds, and would bind again.
	stock bool
	// used tells that it allowed a request, and alone that it may be the only one to allow some.
	used, alone bool
	// beside is another giver that allowed one of its requests.
	beside *giver
	// seen tells that a request in the log shows it in use. Else it is used only by assumption.
	seen bool
	// keptWhole tells that all of its rules are marked.
	keptWhole bool
}

// marks records which parts of a policy allow the questions that it is shown. It marks all
// that allow a question, and not just the first, so whatever stays unmarked can go together.
type marks struct {
	policy *Policy
	givers []*giver
	// bySubject has a subject's holdings in the order of scopes, which numbers the namespaces from 1.
	bySubject map[policyrule.Subject][]maskedHolding
	scopes    map[string]int
	masks     map[*rbac.Role]policyrule.Mask
	rules     map[*rbacv1.PolicyRule]bool
	// found is allowing's buffer.
	found []allowance
}

// maskedHolding spares most holdings from being read at all.
type maskedHolding struct {
	mask  policyrule.Mask
	scope int
	*holding
}

// allowance is a rule by which a holding allows a question. The rule is nil for a listed line.
type allowance struct {
	*holding
	rule *rbacv1.PolicyRule
}

func newMarks(p *Policy, withStock bool) *marks {
	m := &marks{
		policy: p, bySubject: map[policyrule.Subject][]maskedHolding{}, scopes: map[string]int{"": 0},
		masks: map[*rbac.Role]policyrule.Mask{}, rules: map[*rbacv1.PolicyRule]bool{},
	}
	for binding := range p.bindings() {
		g := &giver{source: binding.Source(), what: binding.RoleRef.Kind + " " + binding.RoleRef.Name}
		g.roles, _ = p.rbac.Resolve(binding.Namespace, binding.RoleRef)
		g.stock = !withStock && isStockBinding(binding) && !slices.ContainsFunc(g.roles, func(r *rbac.Role) bool { return r.Name == binding.RoleRef.Name && !isStockRole(r) })
		m.add(g, binding.Namespace, subjectsOf(binding.Subjects, binding.Namespace))
	}
	for _, object := range p.granter.Grants() {
		g := &giver{source: object.Source(), what: "its own rules", of: object}
		if g.roles, _ = p.granter.RolesOf(object); object.ClusterRole != "" {
			g.what = "ClusterRole " + object.ClusterRole
		}
		m.add(g, "", subjectsOf(object.Subjects, ""))
	}
	var line *giver
	for _, g := range p.otherGrants() {
		if g.via.File == "" {
			continue // AlwaysAllow has nothing that one could remove.
		}
		if line == nil || line.source != g.via {
			line = &giver{source: g.via, what: describeRule(g.rule), listed: []*grant{g}}
			m.add(line, "", []Subject{g.subject})
		} else {
			line.listed = append(line.listed, g)
		}
	}
	for _, held := range m.bySubject {
		slices.SortStableFunc(held, func(a, b maskedHolding) int { return a.scope - b.scope })
	}
	return m
}

func (m *marks) add(g *giver, namespace string, subjects []Subject) {
	m.givers = append(m.givers, g)
	mask := m.maskOf(g)
	if _, known := m.scopes[namespace]; !known {
		m.scopes[namespace] = len(m.scopes)
	}
	for _, subject := range subjects {
		key := policyrule.Subject{Name: subject.User}
		if subject.User == "" {
			key = policyrule.Subject{Name: subject.Groups[0], Group: true}
		}
		if held := m.bySubject[key]; len(held) > 0 && held[len(held)-1].giver == g {
			continue
		}
		h := &holding{giver: g, subject: subject, namespace: namespace, stock: g.stock && isStockSubject(g, key)}
		g.holdings, m.bySubject[key] = append(g.holdings, h), append(m.bySubject[key], maskedHolding{mask, m.scopes[namespace], h})
	}
}

func (m *marks) maskOf(g *giver) (mask policyrule.Mask) {
	if len(g.listed) > 0 {
		return ^mask // A line's resources come with their subresources.
	}
	for _, role := range g.roles {
		if _, known := m.masks[role]; !known {
			for i := range role.Rules {
				m.masks[role] |= policyrule.MaskOfRule(&role.Rules[i].PolicyRule)
			}
		}
		mask |= m.masks[role]
	}
	return mask
}

// isStockBinding goes by more than the prefix, so that "system:backup" of cluster-admin is not taken for one.
func isStockBinding(b *rbac.Binding) bool {
	if b.Cluster && b.Name == "cluster-admin" {
		return b.RoleRef.Name == b.Name
	}
	return strings.HasPrefix(b.Name, "system:") && (b.Name == b.RoleRef.Name || b.Name == "system::"+b.RoleRef.Name) &&
		(b.Cluster || b.Namespace == "kube-system" || b.Namespace == "kube-public")
}

// isStockSubject tells Kubernetes' own subjects from those that someone added to its binding.
func isStockSubject(g *giver, s policyrule.Subject) bool {
	if g.what == "ClusterRole cluster-admin" {
		return s == policyrule.Subject{Name: "system:masters", Group: true}
	}
	if namespace, _, ok := builtin.SplitServiceAccount(s.Name); ok {
		return namespace == "kube-system"
	}
	// Kubernetes gives only these few roles to groups that anyone may be in.
	role := strings.TrimPrefix(g.what, "ClusterRole system:")
	switch s.Name {
	case attributes.Anonymous:
		return false
	case attributes.AllUnauthenticated:
		return role == "public-info-viewer"
	case attributes.AllAuthenticated:
		return role == "public-info-viewer" || role == "discovery" || role == "basic-user"
	case accountsGroup:
		return role == "service-account-issuer-discovery" || role == "cluster-trust-bundle-discovery"
	}
	return strings.HasPrefix(s.Name, "system:") && !strings.HasPrefix(s.Name, accountsInGroup)
}

// heldFor yields what the question's user holds cluster-wide, and in its namespace.
func (m *marks) heldFor(a *attributes.Attributes) iter.Seq[maskedHolding] {
	return func(yield func(maskedHolding) bool) {
		scopes := []int{0, m.scopes[a.Namespace]}
		if !a.ResourceRequest || scopes[1] == 0 {
			scopes = scopes[:1]
		}
		for subject := range policyrule.SubjectsOf(&a.User) {
			held := m.bySubject[subject]
			for _, scope := range scopes {
				i, _ := slices.BinarySearchFunc(held, scope, func(h maskedHolding, scope int) int { return h.scope - scope })
				for ; i < len(held) && held[i].scope == scope; i++ {
					if !yield(held[i]) {
						return
					}
				}
			}
		}
	}
}

// allowing returns every way in which the policy allows a question. The list is good until the next call.
func (m *marks) allowing(ctx context.Context, a *attributes.Attributes) []allowance {
	m.found = m.found[:0]
	wanted := policyrule.MaskOfRequest(a)
	for h := range m.heldFor(a) {
		if h.mask.MayAllow(wanted) {
			m.try(ctx, h.holding, a)
		}
	}
	return m.found
}

func (m *marks) try(ctx context.Context, h *holding, a *attributes.Attributes) {
	if h.of != nil && !h.of.Covers(a) {
		return
	}
	before := len(m.found)
	if len(h.listed) > 0 && h.subject.Includes(&a.User) && slices.ContainsFunc(h.listed, func(g *grant) bool { return g.covers(a) }) {
		m.found = append(m.found, allowance{h, nil})
	}
	for _, role := range h.roles {
		for i := range role.Rules {
			if rule := &role.Rules[i].PolicyRule; policyrule.Allows(rule, a) {
				m.found = append(m.found, allowance{h, rule})
			}
		}
	}
	if h.of != nil && len(m.found) > before && h.of.Holds(ctx, a) != nil {
		m.found = m.found[:before]
	}
}

// need marks what allows a question, which that engine has allowed.
func (m *marks) need(ctx context.Context, a *attributes.Attributes, engine string) {
	if m.policy.IsPrivileged(&a.User) {
		return
	}
	found := m.allowing(ctx, a)
	// Everyone reads /api by Kubernetes' own bindings. That is no reason to keep someone's cluster-admin.
	if slices.ContainsFunc(found, func(f allowance) bool { return f.stock }) && engine == m.policy.rbac.EngineName() {
		found = slices.DeleteFunc(found, func(f allowance) bool { return !f.stock })
	}
	for _, f := range found {
		if f.used, f.seen, m.rules[f.rule] = true, true, true; f.alone {
			continue
		}
		// A Grant with terms may be gone tomorrow, so it stands in for nothing.
		i := slices.IndexFunc(found, func(o allowance) bool { return o.giver != f.giver && (o.of == nil || !o.of.Conditional()) })
		if f.alone = i < 0; !f.alone && f.beside == nil {
			f.beside = found[i].giver
		}
	}
}

// keep marks those rules of a holding that may have been needed in a way that the log does not show.
func (m *marks) keep(h *holding, maybeNeeded func(*rbacv1.PolicyRule) bool) {
	kept := slices.ContainsFunc(h.listed, func(g *grant) bool { return maybeNeeded(g.rule) })
	for _, role := range h.roles {
		for i := range role.Rules {
			if rule := &role.Rules[i].PolicyRule; maybeNeeded(rule) {
				m.rules[rule], kept = true, true
			}
		}
	}
	if kept {
		h.used, h.alone = true, true
	}
}

func (m *marks) keepWhole(h *holding) {
	if !h.keptWhole {
		h.keptWhole = true
		m.keep(h, func(*rbacv1.PolicyRule) bool { return true })
	}
}
