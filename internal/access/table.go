// Package access is one table of all that a policy grants, and of all that its deny rules take away.
// The tools and the console answer by queries on it. It judges a rule, a pattern and a deny rule by the
// engines' own functions, and a test holds its answers to those of a running server.
package access

import (
	"slices"
	"strings"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
)

// Table is a snapshot's access. It is safe for concurrent use, and works out its rows and its index when first asked.
type Table struct {
	*snapshot.Built
	// Occasion is that of every question, unless a test or a recorded decision has its own.
	Occasion Occasion
	// Rows are in the order of the engines.
	Rows     func() []*Row
	DenyRows []*DenyRow
	// RBAC is nil if that engine is not in use.
	RBAC   *rbac.Authorizer
	Grants []*grant.Grant
	// Opaque names the engines that do not list what they allow.
	Opaque []string
	// OnlyTeam, if set, is the one team whose folder has been read.
	OnlyTeam string

	privileged engines.PrivilegedGroups
	listed     []*Row
	index      func() *index
	// newer is set while a reload fails or a team is held, and must allow too.
	newer *Table
}

// New returns the table of a snapshot.
func New(s *snapshot.Built) *Table {
	t := &Table{Built: s, Grants: s.Granter().Grants()}
	var parts []func(*builder)
	for _, engine := range s.Engines {
		switch engine := engine.(type) {
		case engines.PrivilegedGroups:
			t.privileged = engine
			parts = append(parts, func(b *builder) { b.privileged(engine) })
		case *deny.Authorizer:
			t.DenyRows = denyRows(engine.Rules(), t.privileged)
		case *rbac.Authorizer:
			t.RBAC = engine
			parts = append(parts, func(b *builder) { b.bindings(engine) })
		case *grant.Authorizer:
			parts = append(parts, func(b *builder) { b.grants(engine) })
		case *node.Authorizer:
			parts = append(parts, func(b *builder) { b.nodes(engine) })
		default:
			rows, lists := listedRows(engine)
			if !lists {
				t.Opaque = append(t.Opaque, inspect.Name(engine))
			}
			t.listed = append(t.listed, rows...)
			parts = append(parts, func(b *builder) { b.rows = append(b.rows, rows...) })
		}
	}
	t.Rows = sync.OnceValue(func() []*Row { return build(parts) })
	t.index = sync.OnceValue(func() *index { return newIndex(t.Rows()) })
	if newer := s.Newer(); newer != nil {
		t.newer = New(newer)
	}
	return t
}

// Build works out the rows and the index now.
func (t *Table) Build() { t.index() }

// On returns the same table, asked on another occasion.
func (t *Table) On(o Occasion) *Table {
	then := *t
	then.Occasion = o
	return &then
}

// InForce returns the tables that must all allow: two while a reload fails.
func (t *Table) InForce() []*Table {
	if t.newer != nil {
		return []*Table{t, t.newer}
	}
	return []*Table{t}
}

// Caveats says why a list may not be exact. more is what an engine that we cannot see into may allow.
func (t *Table) Caveats(more string) (reasons []string) {
	if held := t.HeldTeams(); len(held) > 0 {
		reasons = append(reasons, "a team's folder has an error ("+strings.Join(held, ", ")+"), so this has its last good version, of which its newer files may refuse a part")
	} else if t.newer != nil {
		reasons = append(reasons, "a reload has failed, so this is the last good policy, of which the newer files may refuse a part")
	}
	for _, name := range OpaqueEngines(t.InForce()...) {
		reasons = append(reasons, DescribeEngine(name)+" may allow "+more)
	}
	return reasons
}

// OpaqueEngines names each engine once that any of the tables cannot see into.
func OpaqueEngines(tables ...*Table) (names []string) {
	for _, t := range tables {
		names = append(names, t.Opaque...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// DescribeEngine names an engine in a sentence.
func DescribeEngine(name string) string {
	if name == authzconfig.TypeWebhook {
		return "a webhook"
	}
	return "the engine " + name
}

// IsPrivileged tells whether the user is in a privileged group.
func (t *Table) IsPrivileged(user *attributes.User) bool {
	return slices.ContainsFunc(t.privileged, func(group string) bool { return slices.Contains(user.Groups, group) })
}

// Roles returns all roles, bound or not.
func (t *Table) Roles() []*rbac.Role {
	if t.RBAC == nil {
		return nil
	}
	return t.RBAC.Policy().Roles
}

// Listed returns the rows of the engines that list their own grants, as ABAC does.
func (t *Table) Listed() []*Row { return t.listed }

// Written is a rule where it stands in the policy.
type Written struct {
	*rbacv1.PolicyRule
	Source           engines.Source
	WithSubresources bool
}

// WrittenRules returns each rule of each role, bound or not, of each Grant, and of the engines that list their own.
func (t *Table) WrittenRules() (all []Written) {
	add := func(at engines.Source, rules []rbac.Rule, withSubresources bool) {
		for i := range rules {
			at.Line = rules[i].Line
			all = append(all, Written{&rules[i].PolicyRule, at, withSubresources})
		}
	}
	for _, role := range t.Roles() {
		add(role.Source(), role.Rules, false)
	}
	for _, row := range t.listed {
		add(row.Source, row.Rules.Roles[0].Rules, row.Rules.WithSubresources)
	}
	for _, g := range t.Grants {
		add(g.Source(), g.Rules, false)
	}
	return all
}

// Namespaces returns those that the policy names, in order. Some may be patterns.
func (t *Table) Namespaces() []string {
	all := sets.New[string]()
	for _, row := range t.Rows() {
		if !row.IsNodes() {
			all.Insert(row.Namespaces...)
		}
	}
	for _, d := range t.DenyRows {
		for _, namespace := range d.Namespaces {
			// The check of a closed team's routes is in a namespace that is made up for it.
			if d.Team == "" || d.Team == t.Owner(namespace) {
				all.Insert(namespace)
			}
		}
	}
	return sets.List(all.Delete("", Everywhere))
}
