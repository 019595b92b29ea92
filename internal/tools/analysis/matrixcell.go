package analysis

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
)

// someNames is empty if the grant is for every name. It has a sample of each pattern.
func (g *grant) someNames() []string {
	if len(g.rule.ResourceNames) > 0 || g.of == nil {
		return g.rule.ResourceNames
	}
	return patternSamples(g.of.Names, nil)
}

type matrixJudge struct {
	// policies start with the one that is served.
	policies []*Policy
	// These are without deny rules, with the unconditional ones, and with all. None has a conditional Grant.
	granting, lenient, strict chains
	// promised and hopeful are granting and lenient, with every Grant.
	promised, hopeful chains
}

func newMatrixJudge(policies []*Policy) (j matrixJudge) {
	for _, p := range policies {
		undenied := *p
		undenied.denyRules = nil
		j.granting, j.hopeful = append(j.granting, undenied.enumerable(noDenialHolds, noGrantHolds)), append(j.hopeful, p.enumerable(noDenialHolds, everyGrantHolds))
		j.lenient, j.strict = append(j.lenient, p.enumerable(noDenialHolds, noGrantHolds)), append(j.strict, p.enumerable(everyDenialHolds, noGrantHolds))
		j.promised = append(j.promised, undenied.enumerable(noDenialHolds, everyGrantHolds))
	}
	j.policies = policies
	return j
}

// chains has one chain for each policy that must allow: two while a reload fails.
type chains []engines.Union

func (c chains) allow(a attributes.Attributes, user attributes.User) bool {
	return !slices.ContainsFunc(c, func(chain engines.Union) bool { return !allows(chain, a, user) })
}

// explainedCell answers for a's user, who stands for the subject.
func (j matrixJudge) explainedCell(a attributes.Attributes, subject Subject, partial []*grant) MatrixCell {
	cell := j.cell(a, a.User, partial)
	promised := cell.Access != AccessAllowed && j.promised.allow(a, a.User)
	if cell.Access == "" && promised {
		cell.Access = AccessDenied // A Grant with terms, which a deny rule takes.
	}
	if cell.Access == "" || cell.Access == AccessAllowed {
		return cell
	}
	var exceptions []Subject
	for _, p := range j.policies {
		for _, rule := range p.denyRules {
			if !rule.Reaches(&a) {
				continue
			}
			exceptions = append(exceptions, p.exceptionsOf(rule)...)
			if p.appliesTo(rule, &a.User) {
				cell.addLimit(rule.Source(), whatItDenies(p.denialOf(rule)))
			}
		}
	}
	if promised && len(exceptions) > 0 && !j.hopeful.allow(a, a.User) {
		combinations, _ := combine(exceptions)
		cell.Except = narrowest(subject, combinations, func(s Subject) bool { return j.hopeful.allow(a, s.member()) })
	}
	for _, g := range partial {
		if g.coversSome(a) {
			cell.addLimit(g.via, "grants this only "+j.policies[0].limitsOf(g))
		}
	}
	return cell
}

func (c *MatrixCell) addLimit(source engines.Source, text string) {
	if limit := (Limit{source, text}); len(c.Limits) < matrixNames && !slices.Contains(c.Limits, limit) {
		c.Limits = append(c.Limits, limit)
	}
}

func whatItDenies(d Denial) string {
	text := strings.TrimSpace("denies " + strings.Join(d.Rules, " and ") + " " + d.InForce)
	if d.Condition != "" {
		text += " when " + d.Condition
	}
	return text
}

// coversSome tells whether the grant covers the question for any object.
func (g *grant) coversSome(a attributes.Attributes) bool {
	return g.covers(&a) || a.ResourceRequest && slices.ContainsFunc(g.someNames(), func(name string) bool {
		a.Name = name
		return g.covers(&a)
	})
}

func (j matrixJudge) cell(a attributes.Attributes, user attributes.User, named []*grant) MatrixCell {
	cell, served := j.plainCell(a, user, named), j.policies[0]
	if len(served.granter.Grants()) == 0 || cell.Access == AccessAllowed || cell.Access == AccessConditional {
		return cell
	}
	for _, a.Name = range append([]string{""}, namesToTry(a, named)...) {
		if !j.hopeful.allow(a, user) || j.lenient.allow(a, user) {
			continue
		}
		var terms []string
		for g := range served.granter.Matching(&a) {
			if g.Conditional() && len(terms) < matrixNames {
				terms = append(terms, served.termsOf(g))
			}
		}
		if cell.Access != AccessNamed {
			cell = MatrixCell{Access: AccessOnTerms, Name: a.Name}
		}
		cell.Terms = strings.Join(terms, "; or ")
		break
	}
	return cell
}

func (j matrixJudge) plainCell(a attributes.Attributes, user attributes.User, named []*grant) MatrixCell {
	var cell MatrixCell
	if j.granting.allow(a, user) {
		switch {
		case j.strict.allow(a, user):
			return MatrixCell{Access: AccessAllowed}
		case j.lenient.allow(a, user):
			return MatrixCell{Access: AccessConditional}
		}
		cell.Access = AccessDenied
	}
	for _, name := range namesToTry(a, named) {
		if a.Name = name; j.strict.allow(a, user) {
			return MatrixCell{Access: AccessNamed, Name: name}
		} else if j.lenient.allow(a, user) {
			cell = MatrixCell{Access: AccessConditional, Name: name}
		}
	}
	return cell
}

// namesToTry starts with one that no rule has: a deny rule for one object refuses a question without a name.
func namesToTry(a attributes.Attributes, named []*grant) []string {
	if !a.ResourceRequest {
		return nil
	}
	var names []string
	if slices.Contains([]string{"get", "update", "patch", "delete"}, a.Verb) {
		names = append(names, other)
	}
	for _, g := range named {
		some := g.someNames()
		for _, a.Name = range some[:min(len(some), matrixNames)] {
			if len(names) < matrixNames && g.covers(&a) {
				names = append(names, a.Name)
			}
		}
	}
	return names
}
