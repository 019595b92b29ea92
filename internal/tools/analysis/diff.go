package analysis

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	grantengine "github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
)

// Difference is how the answers of two policies differ.
type Difference struct {
	Access      []AccessChange     `json:"access"`
	Routes      []RouteChange      `json:"routes"`
	Terms       []TermsChange      `json:"terms,omitempty"`
	Credentials []CredentialChange `json:"credentials,omitempty"`
	// Other are changes whose effect cannot be listed, and limits of the comparison.
	Other []string `json:"other"`
}

// Empty tells that no answer changes.
func (d *Difference) Empty() bool {
	return len(d.Access)+len(d.Routes)+len(d.Terms)+len(d.Credentials)+len(d.Other) == 0
}

// Diff compares two policies by their answers.
//
// An answer can change only within a grant that changed, or where a deny rule
// that changed meets any grant. So for those grants it asks both policies one
// question for each value that they name, and one with an unnamed value for
// each wildcard. It asks as the grant's subject, alone and together with the
// subjects that deny rules single out. An open occasion stands for every time and address.
func Diff(before, after *Policy) *Difference {
	oldDenials, newDenials := changed(before.denyRules, after.denyRules, denialKey, denialKey)
	oldGrants, newGrants := changedGrantObjects(before, after)
	before, after = before.on(before.Occasion), after.on(after.Occasion)
	c := comparison{
		before:    before,
		denyRules: slices.Concat(before.denyRules, after.denyRules),
		found:     map[accessKey]Subject{}, asked: map[probed]bool{}, combinations: map[string][]Subject{},
		edges: edgesOf(before, after), changedGrants: map[*grantengine.Grant]bool{},
	}
	c.chains = [][2]engines.Union{{before.enumerable(noDenialHolds, c.holds), after.enumerable(noDenialHolds, c.holds)}}
	for _, g := range slices.Concat(oldGrants, newGrants) {
		c.changedGrants[g] = true
	}

	for _, g := range changedGrants(before, after) {
		c.probe(g, nil, true, false)
	}
	// A change is shown with the terms of the Grant that makes it: an old one can only be lost, and a new one gained.
	before.yieldGrants(beyondNamesakes(before, after, oldGrants, newGrants), anySubject, func(g *grant) bool { c.probe(g, nil, false); return true })
	after.yieldGrants(beyondNamesakes(after, before, newGrants, oldGrants), anySubject, func(g *grant) bool { c.probe(g, nil, true); return true })
	for _, rule := range changedDenials(before, after) {
		// Were all conditional rules taken to hold at once, any one of them could hide a change in another.
		c.chains, c.denial = c.chains[:1], ""
		if rule.Conditional() {
			same := func(r *deny.Rule) bool { return r.Name == rule.Name || r.Terms() == rule.Terms() }
			c.chains, c.denial = append(c.chains, [2]engines.Union{before.enumerable(same, c.holds), after.enumerable(same, c.holds)}), rule.Name
		}
		concerns := concernedBy(rule, before, after)
		for _, p := range []*Policy{before, after} {
			for g := range p.grantsNear(rule, concerns) {
				c.probe(g, rule, true, false)
			}
		}
	}

	d := &Difference{Access: summarize(c.found), Routes: diffRoutes(before.Routes, after.Routes), Other: diffConditions(before, after)}
	d.Credentials = diffCredentials(before, after)
	d.Terms = slices.Concat(diffTerms(oldGrants, newGrants, grantTerms), diffTerms(oldDenials, newDenials, denialTerms))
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

// changedDenials is in order, so that the same policies always give the same words.
func changedDenials(before, after *Policy) []*deny.Rule {
	gone, come := changed(before.denyRules, after.denyRules, denialKey, denialKey)
	// diffTerms tells of a rule that keeps its name and differs only in its terms.
	named := func(r *deny.Rule) string { return describeDenial(r) + r.Name }
	gone, come = changed(gone, come, named, named)
	return slices.Concat(gone, come)
}

func denialKey(r *deny.Rule) string { return describeDenial(r) + r.Terms() }

func describeDenial(r *deny.Rule) string {
	return fmt.Sprintf("%q %q %q %q %t", subjectsOf(r.Subjects, ""), subjectsOf(r.ExceptSubjects, ""), r.Namespaces, r.Rules, r.Conditional())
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
	// chains has the two policies with no conditional deny rule and, while denial is probed, with that one.
	chains    [][2]engines.Union
	before    *Policy
	denyRules []*deny.Rule
	edges     named
	// probing is the Grant whose questions are being asked, if any, and terms are its terms.
	probing       *grantengine.Grant
	terms         string
	denial        string
	changedGrants map[*grantengine.Grant]bool
	// combinations caches combine, by the deny rules that reach a question.
	combinations map[string][]Subject
	truncated    bool
	asked        map[probed]bool
	found        map[accessKey]Subject
}

// probed is a question that was asked, with the names of the Grant and the conditional deny rule that it was asked for.
type probed struct {
	accessKey
	grant, denial string
}

// holds takes the Grant being probed to hold, and so those with the same terms. So does its
// namesake in the other policy: how their terms differ is told once, and not for each verb.
func (c *comparison) holds(g *grantengine.Grant) bool {
	return c.probing != nil && c.before.Occasion.outside(&g.Bounds) == nil && (g.Name == c.probing.Name && c.changedGrants[g] || g.Terms() == c.terms)
}

// probe asks the questions of a grant: those that a changed deny rule reaches, or without one all.
// Of gains and losses, it looks for those that gained lists.
func (c *comparison) probe(g *grant, changed *deny.Rule, gained ...bool) {
	key := probed{denial: c.denial}
	if c.probing, c.terms = g.of, g.terms(); g.of != nil {
		if key.grant = g.of.Name; c.before.Occasion.outside(&g.of.Bounds) != nil {
			return
		}
	}
	for a := range g.questions(changed, c.edges) {
		if changed != nil && !changed.Reaches(&a) {
			continue
		}
		key.accessKey = keyOf(g.subject, &a)
		key.terms = c.terms
		for _, key.gained = range gained {
			if !c.asked[key] {
				c.asked[key] = true
				c.ask(g.subject, &a, key.gained)
			}
		}
	}
}

func (c *comparison) ask(base Subject, a *attributes.Attributes, gained bool) {
	combinations := c.combinationsFor(a)
	for pass, chains := range c.chains {
		for _, subject := range narrowest(base, combinations, func(s Subject) bool {
			user := s.member()
			return allows(chains[1], *a, user) == gained && allows(chains[0], *a, user) != gained
		}) {
			key := keyOf(subject, a)
			key.gained, key.terms = gained, c.terms
			if _, always := c.found[key]; !always {
				key.conditional = pass == 1
				c.found[key] = subject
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
