package diff

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
)

// shape is what decides a row's questions, beside its subjects and its namespace.
type shape struct {
	frame
	rules int
}

// frame is how a row narrows or widens its rules.
type frame struct {
	names                     string
	own                       access.Ownership
	withSubresources, isGrant bool
	// everywhere tells that "*" takes in the cluster scope and paths too.
	everywhere bool
	// stock is a cluster's own binding, whose patterns cover fewer paths.
	stock bool
	// teams is a row that a team has a say in, whose impersonation holds only within the team.
	teams bool
}

func (c *comparison) shapeOf(row *access.Row) shape {
	if c.numbered[row.Rules] == 0 {
		var text []byte
		for rule := range row.Rules.All() {
			text = append(append(text, access.RuleKey(&rule.PolicyRule)...), '\n')
		}
		if c.ruleSets[string(text)] == 0 {
			c.ruleSets[string(text)] = len(c.ruleSets) + 1
		}
		c.numbered[row.Rules] = c.ruleSets[string(text)]
	}
	f := frame{own: row.Own, withSubresources: row.Rules.WithSubresources, everywhere: row.InNamespaceOf(new(attributes.Attributes))}
	f.stock, f.teams = row.Binding != nil && row.Binding.Stock, row.Team() != ""
	if len(row.Names) > 0 {
		f.names, f.isGrant = fmt.Sprintf("%q", row.Names), row.Grant != nil
	}
	return shape{f, c.numbered[row.Rules]}
}

// content is all of a row but its name, so renaming one is no change.
type content struct {
	shape
	subjectsAndNamespaces, terms string
}

func (c *comparison) contentOf(row *access.Row) content {
	text := make([]byte, 0, 256)
	add := func(mark byte, words ...string) {
		for _, word := range words {
			text = append(append(strconv.AppendInt(text, int64(len(word)), 10), mark), word...)
		}
	}
	for _, subject := range row.Subjects {
		add('u', subject.User)
		add('g', subject.Groups...)
	}
	add('n', row.Namespaces...)
	return content{c.shapeOf(row), string(text), row.Terms()}
}

// changedRows returns the rows of each table that have no twin in the other.
func (c *comparison) changedRows() (gone, come []*access.Row) {
	// Most rows keep their order, and comparing two costs far less than looking one up.
	before, after := c.before.Rows(), c.after.Rows()
	for len(before) > 0 && len(after) > 0 {
		switch {
		case c.areTwins(before[0], after[0]):
			before, after = before[1:], after[1:]
		case len(before) > len(after):
			gone, before = append(gone, before[0]), before[1:]
		case len(before) < len(after):
			come, after = append(come, after[0]), after[1:]
		default:
			gone, come, before, after = append(gone, before[0]), append(come, after[0]), before[1:], after[1:]
		}
	}
	return changed(append(gone, before...), append(come, after...), c.contentOf)
}

// areTwins takes two roles for the same if they allow the same, however they are written.
func (c *comparison) areTwins(a, b *access.Row) bool {
	sameSubject := func(a, b access.Subject) bool { return a.User == b.User && slices.Equal(a.Groups, b.Groups) }
	if !slices.EqualFunc(a.Subjects, b.Subjects, sameSubject) || !slices.Equal(a.Namespaces, b.Namespaces) || a.Terms() != b.Terms() {
		return false
	}
	one, other := c.shapeOf(a), c.shapeOf(b)
	return one == other || one.frame == other.frame && len(c.beyond(a, access.Other, b))+len(c.beyond(b, access.Other, a)) == 0
}
