package diff

import (
	"fmt"
	"strconv"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
)

// batch is samples of a row, with whom to ask them as.
type batch struct {
	questions []attributes.Attributes
	audience  *audience
}

// withQuestion adds to the last batch where it can, so that one test rules out many questions for a subject.
func withQuestion(batches []batch, a *attributes.Attributes, whom *audience) []batch {
	if len(batches) == 0 || batches[len(batches)-1].audience != whom {
		batches = append(batches, batch{audience: whom})
	}
	last := &batches[len(batches)-1]
	last.questions = append(last.questions, *a)
	return batches
}

// audience is whom the deny rules that reach a question tell apart.
type audience struct {
	// combinations are the ways to be among their subjects and exceptions, in which an answer can change.
	combinations []access.Subject
	// assumptions start with no deny rule's terms holding. Were all taken to hold at once, any one could hide a change in another.
	assumptions []func(*access.DenyRow) bool
	// changing has the users for whom the deny rules can change the answer, and which way.
	changing map[direction]bool
}

// direction has no user for one of any name.
type direction struct {
	user   string
	gained bool
}

func (whom *audience) mayChange(subject access.Subject, gained bool) bool {
	if subject.User != "" && !subject.IsEveryNode() {
		return whom.changing[direction{"", gained}] || whom.changing[direction{subject.User, gained}]
	}
	for d := range whom.changing {
		if d.gained == gained {
			return true
		}
	}
	return false
}

// audienceOf takes the deny rule that changed, or nil where a row did.
func (c *comparison) audienceOf(a *attributes.Attributes, changed *access.DenyRow) *audience {
	var reaching []*access.DenyRow
	key := fmt.Appendf(nil, "%p", changed)
	for i, d := range c.denyRows {
		if d.InForce(a) != access.No && d.Reaches(a) {
			reaching, key = append(reaching, d), strconv.AppendInt(append(key, ' '), int64(i), 10)
		}
	}
	if c.audiences[string(key)] == nil {
		c.audiences[string(key)] = c.newAudience(*a, reaching, changed)
	}
	return c.audiences[string(key)]
}

func (c *comparison) newAudience(a attributes.Attributes, reaching []*access.DenyRow, changed *access.DenyRow) *audience {
	whom := &audience{changing: map[direction]bool{}}
	whom.assumptions = append(whom.assumptions, func(*access.DenyRow) bool { return false })
	var subjects [][]access.Subject
	if changed != nil {
		subjects = append(subjects, changed.Denied)
		if changed.InForce(&a) == access.If {
			whom.assumptions = append(whom.assumptions, func(d *access.DenyRow) bool { return d.Name == changed.Name || d.Terms() == changed.Terms() })
		}
	}
	for _, d := range reaching {
		subjects = append(subjects, d.Except)
	}
	combinations, all := access.Combine(subjects)
	c.truncated = c.truncated || !all

	if changed == nil {
		whom.combinations = combinations
		whom.changing = map[direction]bool{{gained: true}: true, {gained: false}: true}
		return whom
	}
	for _, combination := range combinations {
		a.User = combination.Member()
		matters := false
		for _, denies := range whom.assumptions {
			assume := access.Assumption{Denies: denies}
			if was := c.before.Denies(&a, assume); was != c.after.Denies(&a, assume) {
				whom.changing[direction{combination.User, was}] = true
				matters = true
			}
		}
		if matters {
			whom.combinations = append(whom.combinations, combination)
		}
	}
	return whom
}
