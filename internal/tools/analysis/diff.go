package analysis

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
)

// Difference is how the answers of two policies differ.
type Difference struct {
	Access []AccessChange `json:"access"`
	Routes []RouteChange  `json:"routes"`
	// Other are changes whose effect cannot be listed, and limits of the comparison.
	Other []string `json:"other"`
}

// Empty tells that no answer changes.
func (d *Difference) Empty() bool { return len(d.Access)+len(d.Routes)+len(d.Other) == 0 }

// Diff compares two policies by their answers.
//
// An answer can change only within a grant that changed, or where a deny rule
// that changed meets any grant. So for those grants it asks both policies one
// question for each value that they name, and one with an unnamed value for
// each wildcard. It asks as the grant's subject, alone and together with the
// subjects that deny rules single out.
func Diff(before, after *Policy) *Difference {
	c := comparison{
		before:    before,
		denyRules: slices.Concat(before.denyRules, after.denyRules),
		found:     map[accessKey]Subject{}, asked: map[accessKey]bool{}, combinations: map[string][]Subject{},
		chains: [][2]engines.Union{{before.enumerable(false), after.enumerable(false)}},
	}
	if slices.ContainsFunc(c.denyRules, func(r *deny.Rule) bool { return r.Condition != nil }) {
		c.chains = append(c.chains, [2]engines.Union{before.enumerable(true), after.enumerable(true)})
	}

	for _, g := range changedGrants(before, after) {
		c.probe(g, nil)
	}
	for _, rule := range unmatched(before.denyRules, after.denyRules, describeDenial) {
		concerns := concernedBy(rule, before, after)
		for _, p := range []*Policy{before, after} {
			for g := range p.grantsNear(rule, concerns) {
				c.probe(g, rule)
			}
		}
	}

	d := &Difference{Access: summarize(c.found), Routes: diffRoutes(before.Routes, after.Routes), Other: diffConditions(before, after)}
	if !slices.Equal(before.Modes, after.Modes) {
		d.Other = append(d.Other, fmt.Sprintf("the engines changed from %v to %v", before.Modes, after.Modes))
	}
	if !before.SameWebhooks(after.Built) {
		d.Other = append(d.Other, "a webhook's configuration changed")
	}
	for _, name := range opaqueEngines(before, after) {
		// Any file may be this engine's. Webhooks read none but those compared above.
		if name != authzconfig.TypeWebhook && before.Revision != after.Revision {
			d.Other = append(d.Other, describeEngine(name)+" does not list its grants, so a change may be hidden")
		}
	}
	if c.truncated && len(d.Access) == 0 && len(c.asked) > 0 {
		d.Other = append(d.Other, "the deny rules name too many subjects to try them all together, so a change may be hidden")
	}
	return d
}

// unmatched returns the items of either list that have no twin in the other.
func unmatched[T any, K comparable](a, b []T, key func(T) K) []T {
	const inA, inB = 1, 2
	sides, first := map[K]int{}, map[K]T{}
	for side, items := range map[int][]T{inA: a, inB: b} {
		for _, item := range items {
			k := key(item)
			sides[k] |= side
			first[k] = item
		}
	}
	maps.DeleteFunc(first, func(k K, _ T) bool { return sides[k] == inA|inB })
	return slices.Collect(maps.Values(first))
}

func describeDenial(r *deny.Rule) string {
	return fmt.Sprintf("%q %q %q %q %t", subjectsOf(r.Subjects, ""), subjectsOf(r.ExceptSubjects, ""), r.Namespaces, r.Rules, r.Condition == nil)
}

// diffConditions names each conditional rule that changed. Taking all conditions
// as true, or as false, cannot show what one does beside another.
func diffConditions(before, after *Policy) []string {
	notes := []string{}
	for _, rule := range unmatched(before.denyRules, after.denyRules, func(r *deny.Rule) string { return describeDenial(r) + conditionOf(r) }) {
		side := "old"
		if slices.Contains(after.denyRules, rule) {
			side = "new"
		}
		if rule.Condition != nil {
			notes = append(notes, fmt.Sprintf("only the %s policy has DenyRule %s as it is there, with the condition %s", side, rule.Name, conditionOf(rule)))
		}
	}
	slices.Sort(notes)
	return notes
}

type comparison struct {
	// chains has the two policies with conditions false and, if there are any, true.
	chains    [][2]engines.Union
	before    *Policy
	denyRules []*deny.Rule
	// combinations caches combine, by the deny rules that reach a question.
	combinations map[string][]Subject
	truncated    bool
	asked        map[accessKey]bool
	found        map[accessKey]Subject
}

// probe asks the questions of a grant: those that a changed deny rule reaches, or without one all.
func (c *comparison) probe(g *grant, changed *deny.Rule) {
	for a := range g.questions(changed) {
		if changed != nil && !changed.Reaches(&a) {
			continue
		}
		if key := keyOf(g.subject, &a); !c.asked[key] {
			c.asked[key] = true
			c.ask(g.subject, &a)
		}
	}
}

func (c *comparison) ask(base Subject, a *attributes.Attributes) {
	combinations := c.combinationsFor(a)
	for _, gained := range []bool{true, false} {
		for pass, chains := range c.chains {
			for _, subject := range narrowest(base, combinations, func(s Subject) bool {
				user := s.member()
				return allows(chains[1], *a, user) == gained && allows(chains[0], *a, user) != gained
			}) {
				key := keyOf(subject, a)
				key.gained = gained
				if _, always := c.found[key]; !always {
					key.conditional = pass == 1
					c.found[key] = subject
				}
			}
		}
	}
}

func (c *comparison) combinationsFor(a *attributes.Attributes) []Subject {
	var reaching []int
	for i, rule := range c.denyRules {
		if rule.Reaches(a) {
			reaching = append(reaching, i)
		}
	}
	key := fmt.Sprint(reaching)
	if c.combinations[key] == nil {
		var subjects []Subject
		for _, i := range reaching {
			subjects = slices.Concat(subjects, subjectsOf(c.denyRules[i].Subjects, ""), c.before.exceptionsOf(c.denyRules[i]))
		}
		var all bool
		c.combinations[key], all = combine(subjects)
		c.truncated = c.truncated || !all
	}
	return c.combinations[key]
}
