package access

import (
	"iter"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Everywhere is the namespace of a row that holds in all of them, and in none.
const Everywhere = "*"

// Row gives some subjects some rules. It is a binding, a Grant, a line of ABAC, a privileged group,
// or a part of what the Node engine allows.
type Row struct {
	// Position is the row's place in the table.
	Position int
	Engine   string
	Source   engines.Source
	Subjects []Subject
	// Namespaces have the empty one for the cluster scope alone. Names, if any, narrow the rules to
	// those objects. Only a Grant's are patterns.
	Namespaces, Names []string
	Rules             *Rules
	// Binding or Grant is what the row was made from, if either. Only a Grant has terms.
	Binding *rbac.Binding
	Grant   *grant.Grant
	// Own is set for what a node may do only where the request names that node.
	Own Ownership
}

// Rules are those of a role, which all its rows share, or those that one row spells out.
type Rules struct {
	// Name is the role's, as in "ClusterRole view". It is empty for a row's own rules.
	Name string
	// Roles hold the rules: all that an aggregating role takes in, or else one. There is none if the role is Missing.
	Roles   []*rbac.Role
	Missing bool
	// WithSubresources is ABAC's way: a resource comes with all its subresources.
	WithSubresources bool
	mask             policyrule.Mask
}

// All yields each rule, with its role.
func (r *Rules) All() iter.Seq2[*rbac.Rule, *rbac.Role] {
	return func(yield func(*rbac.Rule, *rbac.Role) bool) {
		for _, role := range r.Roles {
			for i := range role.Rules {
				if !yield(&role.Rules[i], role) {
					return
				}
			}
		}
	}
}

// SourceOf tells where one of the row's rules is written.
func (r *Row) SourceOf(rule *rbac.Rule, role *rbac.Role) engines.Source {
	at := r.Source
	if r.Rules.Name != "" {
		at = role.Source()
	}
	if role.File != "" {
		at.Line = rule.Line
	}
	return at
}

// Covers tells whether the row allows the question, whoever asks and whatever its terms.
func (r *Row) Covers(a *attributes.Attributes) bool { return r.InScope(a) && r.RulesAllow(a) }

// InScope tells whether the question is within the row's namespaces and names.
func (r *Row) InScope(a *attributes.Attributes) bool {
	return r.InNamespaceOf(a) && r.HasNameOf(a) && r.Own.isMetBy(a) && (!a.WithoutTeams || r.Team() == "")
}

// InNamespaceOf takes a path to need a row that holds Everywhere.
func (r *Row) InNamespaceOf(a *attributes.Attributes) bool {
	switch {
	case r.Grant == nil:
		return r.Namespaces[0] == Everywhere || a.ResourceRequest && r.Namespaces[0] == a.Namespace
	case a.ResourceRequest:
		return r.Grant.InNamespace(a.Namespace)
	}
	return r.Grant.ClusterWide()
}

// HasNameOf is about the row's own Names, and not those of its rules.
func (r *Row) HasNameOf(a *attributes.Attributes) bool {
	if len(r.Names) == 0 || r.Grant == nil {
		return len(r.Names) == 0 || slices.Contains(r.Names, a.Name)
	}
	return a.Name != "" && policyrule.PatternsGrant(r.Names, a.Name)
}

// RulesAllow leaves the row's namespaces and names aside.
func (r *Row) RulesAllow(a *attributes.Attributes) bool {
	for rule := range r.Rules.All() {
		if r.RuleAllows(&rule.PolicyRule, a) {
			return true
		}
	}
	return false
}

// RuleAllows reads one of the row's rules as its engine does.
func (r *Row) RuleAllows(rule *rbacv1.PolicyRule, a *attributes.Attributes) bool {
	switch {
	case r.Binding != nil && r.Binding.Stock:
		return policyrule.StockAllows(rule, a)
	case r.Rules.WithSubresources && a.Subresource != "":
		whole := *a
		whole.Subresource = ""
		return policyrule.Allows(rule, &whole)
	}
	return policyrule.Allows(rule, a)
}

// Conditional tells whether the row depends on the time, the address or a condition.
func (r *Row) Conditional() bool { return r.Grant != nil && r.Grant.Conditional() }

// Terms says when the row holds. It is empty for always.
func (r *Row) Terms() string {
	if r.Grant == nil {
		return string(r.Own)
	}
	return r.Grant.Terms()
}

// Lapsed tells why the row's terms cannot hold at the question's time or address. It is nil if they may.
func (r *Row) Lapsed(a *attributes.Attributes) error {
	if r.Grant == nil {
		return nil
	}
	if unknown, failure := r.Grant.Check(a); !unknown {
		return failure
	}
	return nil
}

// Sample returns a value that one of the row's namespaces or names matches. For a pattern, no narrower one does.
func (r *Row) Sample(value string) string {
	if r.Grant == nil && len(r.Names) > 0 {
		return value
	}
	return SamplePattern(value)
}

// SamplePattern returns any other text as it is.
func SamplePattern(pattern string) string {
	if policyrule.IsPattern(pattern) {
		return strings.TrimRight(pattern, "*") + Other
	}
	return pattern
}

// IsStockRole tells Kubernetes' own roles from those that a policy's author wrote.
func IsStockRole(role *rbac.Role) bool {
	return role.Labels["kubernetes.io/bootstrapping"] == "rbac-defaults" ||
		(strings.HasPrefix(role.Name, "system:") || role.Name == "extension-apiserver-authentication-reader") && strings.HasPrefix(role.Namespace, "kube-")
}

// NamesIn yields the names and patterns to which the row narrows a question, each with a Sample. Not all need be allowed.
func (r *Row) NamesIn(a *attributes.Attributes) iter.Seq2[string, string] {
	return func(yield func(written, sample string) bool) {
		for _, name := range r.Names {
			if !yield(name, r.Sample(name)) {
				return
			}
		}
		for rule := range r.Rules.All() {
			if len(rule.ResourceNames) == 0 || !r.allowsAnyName(rule.PolicyRule, a) {
				continue
			}
			for _, name := range rule.ResourceNames {
				if !yield(name, name) {
					return
				}
			}
		}
	}
}

// AllowsAnyName is RulesAllow, whatever names the rules have.
func (r *Row) AllowsAnyName(a *attributes.Attributes) bool {
	for rule := range r.Rules.All() {
		if r.allowsAnyName(rule.PolicyRule, a) {
			return true
		}
	}
	return false
}

func (r *Row) allowsAnyName(rule rbacv1.PolicyRule, a *attributes.Attributes) bool {
	rule.ResourceNames = nil
	return r.RuleAllows(&rule, a)
}

// CoversSome tells whether the row covers the question for any name.
func (r *Row) CoversSome(a attributes.Attributes) bool {
	r.Own.Meet(&a)
	if covers := r.Covers(&a); covers || a.Name != "" || !a.ResourceRequest {
		return covers
	}
	for _, a.Name = range r.NamesIn(&a) {
		if r.Covers(&a) {
			return true
		}
	}
	return false
}
