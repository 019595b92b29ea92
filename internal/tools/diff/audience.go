package diff

import (
	"fmt"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
)

// question is a sample of a row, with whom to ask it as.
type question struct {
	attributes.Attributes
	audience *audience
}

// audience is whom the deny rules that reach a question tell apart.
type audience struct {
	// combinations are the ways to be among their subjects and exceptions.
	combinations []access.Subject
	// assumptions start with no deny rule's terms holding. Were all taken to hold at once, any one could hide a change in another.
	assumptions []func(*access.DenyRow) bool
	// anyone tells that the answer may change for a user of any name. Else it can only for these users.
	anyone bool
	users  map[string]bool
}

// audienceOf takes the deny rule that changed, or nil where a row did.
func (c *comparison) audienceOf(a *attributes.Attributes, changed *access.DenyRow) *audience {
	var reaching []*access.DenyRow
	key := ""
	for i, d := range c.denyRows {
		if d.InForce(a) != access.No && d.Reaches(a) {
			reaching, key = append(reaching, d), fmt.Sprint(key, " ", i)
		}
	}
	if changed != nil {
		key += fmt.Sprintf(" %p", changed)
	}
	if c.audiences[key] == nil {
		c.audiences[key] = c.newAudience(*a, reaching, changed)
	}
	return c.audiences[key]
}

func (c *comparison) newAudience(a attributes.Attributes, reaching []*access.DenyRow, changed *access.DenyRow) *audience {
	whom := &audience{anyone: changed == nil, users: map[string]bool{}}
	whom.assumptions = append(whom.assumptions, func(*access.DenyRow) bool { return false })
	var subjects []access.Subject
	if changed != nil {
		subjects = slices.Clone(changed.Denied)
		if changed.InForce(&a) == access.If {
			whom.assumptions = append(whom.assumptions, func(d *access.DenyRow) bool { return d.Name == changed.Name || d.Terms() == changed.Terms() })
		}
	}
	for _, d := range reaching {
		subjects = append(subjects, d.Except...)
	}
	var all bool
	whom.combinations, all = access.Combine(subjects)
	c.truncated = c.truncated || !all

	for _, combination := range whom.combinations {
		a.User = combination.Member()
		if slices.ContainsFunc(whom.assumptions, func(denies func(*access.DenyRow) bool) bool {
			assume := access.Assumption{Denies: denies}
			return c.before.Denies(&a, assume) != c.after.Denies(&a, assume)
		}) {
			whom.anyone, whom.users[combination.User] = whom.anyone || combination.User == "", true
		}
	}
	return whom
}
