package analysis

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
)

// Audience is who may do something: the users of any of Allowed, less those
// whom any of Denied takes. No deny rule takes a privileged group's members.
type Audience struct {
	Allowed []Holder `json:"allowed"`
	Denied  []Denial `json:"denied,omitempty"`
	// Inactive hold a Grant that has expired, has not started, or is for other addresses than the one asked about.
	Inactive []Holder `json:"inactive,omitempty"`
	// Partial are allowed for some names only. They are given for a question without a name.
	Partial []Holder `json:"partial,omitempty"`
	// Incomplete gives the reasons why the list may not be exact.
	Incomplete []string `json:"incomplete,omitempty"`
}

// Holder is a subject with what allows it.
type Holder struct {
	Subject
	Name   string         `json:"subject"`
	Engine string         `json:"engine"`
	Source engines.Source `json:"source"`
	// Condition is set if the subject is allowed only on a Grant's terms.
	Condition string `json:"condition,omitempty"`
	inactive  bool
}

// Denial is a deny rule that reaches the question.
type Denial struct {
	Source    engines.Source `json:"source"`
	Subjects  []Subject      `json:"subjects"`
	Except    []Subject      `json:"except,omitempty"`
	Condition string         `json:"condition,omitempty"`
	// InForce is the rule's window and ranges, if they are known to hold.
	InForce string `json:"inForce,omitempty"`
	// Namespaces is empty for all.
	Namespaces []string `json:"namespaces,omitempty"`
	Rules      []string `json:"rules"`
}

func (p *Policy) denialOf(rule *deny.Rule) Denial {
	denial := Denial{rule.Source(), subjectsOf(rule.Subjects, ""), p.exceptionsOf(rule), denialCondition(rule), p.settled[rule], rule.Namespaces, nil}
	for i := range rule.Rules {
		denial.Rules = append(denial.Rules, describeRule(&rule.Rules[i]))
	}
	return denial
}

// WhoCan lists the subjects that may do what a asks.
func (p *Policy) WhoCan(a attributes.Attributes) Audience {
	p = p.on(p.Occasion.orNow())
	audience := Audience{Allowed: []Holder{}, Incomplete: p.caveats("others, or deny these")}
	var exceptions []Subject
	for _, rule := range p.denyRules {
		if !rule.Reaches(&a) {
			continue
		}
		denial := p.denialOf(rule)
		audience.Denied, exceptions = append(audience.Denied, denial), append(exceptions, denial.Except...)
		if denial.Condition != "" {
			audience.Incomplete = append(audience.Incomplete, fmt.Sprintf("%s denies some of these when its condition holds", denial.Source.Object))
		}
	}

	hopeful := p.hopeful()
	combinations, all := combine(exceptions)
	if !all {
		audience.Incomplete = append(audience.Incomplete, "the deny rules have too many exceptions to try them all together")
	}
	listed := map[string]bool{}
	for _, holder := range p.holders(&a) {
		// A subject that a deny rule takes may still have members whom it excepts.
		for _, subject := range narrowest(holder.Subject, combinations, func(s Subject) bool { return hopeful.allow(a, s.member()) }) {
			key := subject.String() + "\x00" + Place(holder.Source)
			holder.Subject, holder.Name = subject, subject.String()
			switch {
			case listed[key]:
			case holder.inactive:
				audience.Inactive = append(audience.Inactive, holder)
			default:
				audience.Allowed = append(audience.Allowed, holder)
			}
			listed[key] = true
		}
	}
	audience.Partial = p.partialHolders(a, hopeful)
	slices.SortStableFunc(audience.Allowed, func(a, b Holder) int { return strings.Compare(a.Name, b.Name) })
	return audience
}

// partialHolders finds whom the question would miss for want of a name.
func (p *Policy) partialHolders(a attributes.Attributes, hopeful chains) (holders []Holder) {
	if a.Name != "" || !a.ResourceRequest {
		return nil
	}
	listed := map[string]bool{}
	for g := range p.grants(anySubject) {
		if len(g.someNames()) == 0 {
			continue
		}
		a.User = g.subject.member()
		holder, ok := p.partialHolder(g, a, hopeful)
		if !ok {
			continue
		}
		if key := holder.Name + "\x00" + Place(holder.Source) + holder.Condition; !listed[key] {
			listed[key], holders = true, append(holders, holder)
		}
	}
	return holders
}

// partialHolder returns false unless the grant allows a's user the question for one of its names.
func (p *Policy) partialHolder(g *grant, a attributes.Attributes, hopeful chains) (Holder, bool) {
	if !slices.ContainsFunc(g.someNames(), func(name string) bool {
		a.Name = name
		return g.covers(&a) && hopeful.allow(a, a.User)
	}) {
		return Holder{}, false
	}
	holder := p.holderOf(g)
	holder.Condition = p.limitsOf(g)
	return holder, true
}

// limitsOf says for which names, and on what terms, a grant holds.
func (p *Policy) limitsOf(g *grant) string {
	held := Holding{Holder: p.holderOf(g), Names: g.rule.ResourceNames}
	if len(held.Names) == 0 && g.of != nil {
		held.Names = g.of.Names
	}
	return held.Only()
}

// holders returns whom some engine grants the question, deny rules aside.
func (p *Policy) holders(a *attributes.Attributes) []Holder {
	var holders []Holder
	for _, group := range p.privileged {
		holders = append(holders, p.privilegedHolder(group))
	}
	for g := range p.grants(anySubject) {
		if g.covers(a) {
			holders = append(holders, p.holderOf(g))
		}
	}
	if p.node == nil {
		return holders
	}
	// A node may be allowed for an object that it is related to, or for its own name in the request.
	names := map[string]bool{a.Name: true}
	for _, requirement := range a.FieldSelector {
		names[strings.Join(requirement.Values, ",")] = true
	}
	for relation := range p.node.Relations() {
		names[relation.Node] = true
	}
	for _, name := range append([]string{other}, slices.Sorted(maps.Keys(names))...) {
		subject, question := nodeSubject(name), *a
		question.User = subject.member()
		if decision, _ := p.node.Authorize(context.Background(), &question); decision.Verdict == engines.Allow {
			if holders = append(holders, nodeHolder(subject, decision)); name == other {
				break
			}
		}
	}
	return holders
}

func (p *Policy) privilegedHolder(group string) Holder {
	subject := Subject{Groups: []string{group}}
	return Holder{Subject: subject, Name: subject.String(), Engine: p.privileged.EngineName(), Source: engines.Source{Object: "--privileged-groups"}}
}

func (p *Policy) holderOf(g *grant) Holder {
	holder := Holder{Subject: g.subject, Name: g.subject.String(), Engine: g.engine, Source: g.via}
	if g.of != nil {
		holder.Condition, holder.inactive = p.termsOf(g.of), p.Occasion.outside(&g.of.Bounds) != nil
	}
	return holder
}

func nodeSubject(name string) Subject {
	return Subject{User: nodePrefix + name, Groups: []string{nodesGroup}}
}

// exceptionsOf leaves out the privileged groups, which every rule excepts.
func (p *Policy) exceptionsOf(rule *deny.Rule) []Subject {
	return slices.DeleteFunc(subjectsOf(rule.ExceptSubjects, ""), func(s Subject) bool {
		return s.User == "" && slices.Contains(p.privileged, s.Groups[0])
	})
}

// denialCondition is a lone expression as it was written, or else all of the rule's terms.
func denialCondition(rule *deny.Rule) string {
	if rule.Narrow() {
		return "it is in force: " + rule.Terms()
	}
	return conditionOf(rule)
}

func conditionOf(rule *deny.Rule) string {
	if rule.Condition == nil {
		return ""
	}
	return fmt.Sprint(rule.Condition)
}

// maxCombinations bounds how many ways of being in several subjects at once are tried.
const maxCombinations = 512

// combine returns the ways to be in any number of the subjects, fewest first, and whether those are all.
func combine(subjects []Subject) (combinations []Subject, all bool) {
	combinations = []Subject{{}}
	seen := map[string]bool{"": true}
	for i := 0; i < len(combinations); i++ {
		for _, subject := range subjects {
			both, possible := combinations[i].and(subject)
			slices.Sort(both.Groups)
			if !possible || seen[both.String()] {
				continue
			}
			if len(combinations) > max(maxCombinations, len(subjects)) {
				return combinations, false
			}
			seen[both.String()] = true
			combinations = append(combinations, both)
		}
	}
	return combinations, true
}

// narrowest returns base if it passes the test, and else base narrowed by each
// combination that passes and holds no smaller one that does.
func narrowest(base Subject, combinations []Subject, passes func(Subject) bool) []Subject {
	var found []Subject
	for _, combination := range combinations {
		subject, possible := base.and(combination)
		if combination.String() == "" {
			if passes(base) {
				return []Subject{base}
			}
		} else if possible {
			member := subject.member()
			if !slices.ContainsFunc(found, func(s Subject) bool { return s.Includes(&member) }) && passes(subject) {
				found = append(found, subject)
			}
		}
	}
	return found
}
