package unused

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
)

// use is what the log shows of what one subject has from one row.
type use struct {
	stock bool
	// used tells that it allowed a request, and alone that it may be the only one to allow some.
	used, alone bool
	// beside is another row that allowed one of its requests.
	beside *access.Row
	// seen tells that a request in the log shows it in use. Else it is used only by assumption.
	seen bool
	// keptWhole tells that all of its rules are marked.
	keptWhole bool
}

// marks records which parts of a policy allow the questions that it is shown. It marks all
// that allow a question, and not just the first, so whatever stays unmarked can go together.
type marks struct {
	*access.Table
	// uses are by the position of a row and of its subject. Rows that come from one line share theirs.
	uses  [][]use
	rules map[*rbacv1.PolicyRule]bool
	// found is need's buffer.
	found []allowance
}

// allowance is a rule by which a subject's row allows a question.
type allowance struct {
	access.Held
	*use
	rule *rbacv1.PolicyRule
}

// isRemovable leaves out what no author wrote: the privileged groups, AlwaysAllow, and a node's access.
func isRemovable(row *access.Row) bool {
	return row.Binding != nil || row.Grant != nil || row.Source.File != "" && !row.IsNodes()
}

// continuesLine tells whether a row comes from the same line as the one before it.
func continuesLine(rows []*access.Row, i int) bool {
	return i > 0 && rows[i].Binding == nil && rows[i].Grant == nil && isRemovable(rows[i]) && rows[i].Source == rows[i-1].Source
}

func newMarks(t *access.Table, withStock bool) *marks {
	rows := t.Rows()
	m := &marks{Table: t, uses: make([][]use, len(rows)), rules: map[*rbacv1.PolicyRule]bool{}}
	for i, row := range rows {
		if continuesLine(rows, i) {
			m.uses[i] = m.uses[i-1]
			continue
		}
		m.uses[i] = make([]use, len(row.Subjects))
		for which := range row.Subjects {
			m.uses[i][which].stock = !withStock && isStock(access.Held{Row: row, Which: which})
		}
	}
	return m
}

func (m *marks) useOf(h access.Held) *use { return &m.uses[h.Position][h.Which] }

// need marks what allows a question, which that engine has allowed.
func (m *marks) need(ctx context.Context, a *attributes.Attributes, engine string) {
	if m.found = m.found[:0]; m.IsPrivileged(&a.User) {
		return
	}
	for h := range m.Near(a) {
		if isRemovable(h.Row) && h.InScope(a) {
			m.try(ctx, h, a)
		}
	}
	found := m.found
	// Everyone reads /api by Kubernetes' own bindings. That is no reason to keep someone's cluster-admin.
	if slices.ContainsFunc(found, func(f allowance) bool { return f.stock && f.Engine == engine }) {
		found = slices.DeleteFunc(found, func(f allowance) bool { return !f.stock })
	}
	for _, f := range found {
		if f.used, f.seen, m.rules[f.rule] = true, true, true; f.alone {
			continue
		}
		// A Grant with terms may be gone tomorrow, so it stands in for nothing.
		i := slices.IndexFunc(found, func(other allowance) bool { return other.Source != f.Source && !other.Conditional() })
		if f.alone = i < 0; !f.alone && f.beside == nil {
			f.beside = found[i].Row
		}
	}
}

func (m *marks) try(ctx context.Context, h access.Held, a *attributes.Attributes) {
	before := len(m.found)
	for rule := range h.Rules.All() {
		if h.RuleAllows(&rule.PolicyRule, a) {
			m.found = append(m.found, allowance{h, m.useOf(h), &rule.PolicyRule})
		}
	}
	if h.Grant != nil && len(m.found) > before && h.Grant.Holds(ctx, a) != nil {
		m.found = m.found[:before]
	}
}

// keep marks those of a subject's rules that may have been needed in a way that the log does not show.
func (m *marks) keep(h access.Held, maybeNeeded func(*rbacv1.PolicyRule) bool) {
	for rule := range h.Rules.All() {
		if u := m.useOf(h); maybeNeeded(&rule.PolicyRule) {
			m.rules[&rule.PolicyRule], u.used, u.alone = true, true, true
		}
	}
}

func (m *marks) keepWhole(h access.Held) {
	if u := m.useOf(h); !u.keptWhole {
		u.keptWhole = h.Binding != nil || h.Grant != nil // A line may have another row.
		m.keep(h, func(*rbacv1.PolicyRule) bool { return true })
	}
}
