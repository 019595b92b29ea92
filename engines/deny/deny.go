// Package deny refuses requests whatever a later engine would grant.
//
// A grant must cover a request to allow it. A deny rule need only overlap it:
// it matches every request that could reach what it names.
package deny

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Name is the engine's name in decisions.
const Name = "DenyRule"

// Condition narrows a rule. An error makes the rule deny.
type Condition interface {
	Matches(ctx context.Context, a *attributes.Attributes) (bool, error)
}

// Rule is a DenyRule.
type Rule struct {
	Name string
	// A ServiceAccount among these needs its namespace.
	Subjects, ExceptSubjects []rbacv1.Subject
	// AnySubject also takes in a user who is in none of the Subjects' groups, as a review may name.
	AnySubject bool
	// Namespaces is empty for all. With any, the rule covers no path. One that ends in "*" is a pattern.
	Namespaces []string
	// Confined keeps the rule from a check that names none of its Namespaces, such as a list across all of them.
	Confined bool
	Rules    []rbacv1.PolicyRule
	engines.Bounds
	// Condition may be nil.
	Condition Condition
	// Message is shown to the caller.
	Message string
	// File and Line tell where the rule was written, if in a file, and Team by whom.
	File, Team string
	Line       int
}

// Source names the rule and its place.
func (r *Rule) Source() engines.Source {
	return engines.Source{Object: Name + " " + r.Name, File: r.File, Line: r.Line, Team: r.Team}
}

// Conditional tells whether the rule depends on the time, the address or a Condition.
func (r *Rule) Conditional() bool { return r.Narrow() || r.Condition != nil }

// Terms describes the bounds and the condition, as in "until 2027-01-04T13:00:00Z, if request.user == 'ann'".
func (r *Rule) Terms() string { return policyrule.Terms(&r.Bounds, r.Condition) }

// Authorizer denies by an immutable list of rules, indexed by subject.
type Authorizer struct {
	written []*Rule
	rules   []readRule
	// denied and excepted hold ascending positions in rules.
	denied, excepted map[policyrule.Subject][]int
	// Confined rules are found by namespace first, so that they cost nothing in any other.
	confined         policyrule.Namespaces[int]
	deniedIfConfined map[policyrule.Subject][]int
	// forAnyone are the rules with AnySubject that are not confined.
	forAnyone []int
	faults    []error
	// refusal, if a rule has a fault, is the answer to every request.
	refusal *engines.Decision
}

// readRule is a Rule with what its condition's text says.
type readRule struct {
	*Rule
	wording
}

// New indexes the rules, which must not be changed afterwards.
//
// If a part of a rule would match nothing, such as a subject of the kind "group" or an
// empty list of verbs, the Authorizer denies every request, and Err tells why.
func New(rules []*Rule) *Authorizer {
	z := &Authorizer{written: rules}
	z.denied, z.excepted, z.deniedIfConfined = map[policyrule.Subject][]int{}, map[policyrule.Subject][]int{}, map[policyrule.Subject][]int{}
	for i, rule := range rules {
		z.rules = append(z.rules, readRule{rule, wordingOf(rule.Condition)})
		if rule.Confined {
			index(z.deniedIfConfined, rule.Subjects, i)
			z.confined.Add(rule.Namespaces, i)
		} else {
			if index(z.denied, rule.Subjects, i); rule.AnySubject {
				z.forAnyone = append(z.forAnyone, i)
			}
		}
		index(z.excepted, rule.ExceptSubjects, i)

		fault := rule.fault()
		if fault != "" && z.refusal == nil {
			z.refusal = &engines.Decision{Verdict: engines.Deny, Engine: Name, Reason: "a deny rule has a fault", Detail: fault, Source: rule.Source()}
		}
		// An exception that is nobody lets nobody through, so it is only reported.
		if fault = cmp.Or(fault, nobodyAmong(rule.ExceptSubjects)); fault != "" {
			z.faults = append(z.faults, errors.New(rule.Source().Object+": "+fault))
		}
	}
	return z
}

func index(positions map[policyrule.Subject][]int, subjects []rbacv1.Subject, position int) {
	for _, written := range subjects {
		if subject, ok := policyrule.SubjectOf(&written, ""); ok && written.Name != "*" {
			positions[subject] = append(positions[subject], position)
		}
	}
}

// Err returns the first fault of each rule, or nil if each denies just what it says.
func (z *Authorizer) Err() error { return errors.Join(z.faults...) }

// Rules returns what the Authorizer was built from. It must not be changed.
func (z *Authorizer) Rules() []*Rule { return z.written }

// EngineName is Name.
func (*Authorizer) EngineName() string { return Name }

// Authorize denies by the first rule that matches, and else has no opinion.
// If the context ends before it has evaluated every rule, it denies with an error.
func (z *Authorizer) Authorize(ctx context.Context, a *attributes.Attributes) (engines.Decision, error) {
	if z.refusal != nil {
		return *z.refusal, nil
	}
	positions := z.positionsFor(&a.User, namespaceOf(a))
	decision, err := z.authorize(ctx, a, positions)
	if decision.Verdict == engines.NoOpinion && len(positions) > 0 {
		if respelt := inLowerCase(a); respelt != nil {
			until := decision.Until
			decision, err = z.authorize(ctx, respelt, positions)
			decision.Until = engines.Earlier(until, decision.Until)
		}
	}
	return decision, err
}

func (z *Authorizer) authorize(ctx context.Context, a *attributes.Attributes, positions []int) (engines.Decision, error) {
	var until time.Time
	for _, i := range positions {
		rule := &z.rules[i]
		if !rule.reaches(a) || policyrule.AwaitsProperties(rule.Condition, a) {
			continue
		}
		var detail string
		if unknown, failure := rule.Check(a); unknown {
			detail = failure.Error()
		} else if failure != nil {
			until = engines.Earlier(until, z.opensOn(ctx, a, i))
			continue
		}
		if rule.Condition != nil {
			matches, err := rule.conditionHolds(ctx, a)
			if ended := ctx.Err(); ended != nil && (err != nil || !matches) {
				return engines.Decision{Verdict: engines.Deny, Engine: Name}, fmt.Errorf("not all deny rules were evaluated: %w", ended)
			}
			if err != nil {
				detail = "the condition failed: " + err.Error()
			} else if !matches {
				continue
			}
		}
		reason := cmp.Or(rule.Message, "denied by a deny rule")
		return engines.Decision{Verdict: engines.Deny, Engine: Name, Reason: reason, Detail: detail, Source: rule.Source()}, nil
	}
	return engines.Decision{Verdict: engines.NoOpinion, Until: until}, nil
}

// opensOn returns when a rule that has yet to start will deny the request, and else the zero time.
func (z *Authorizer) opensOn(ctx context.Context, a *attributes.Attributes, position int) time.Time {
	start := z.rules[position].NotBefore
	if a.Time.IsZero() || !a.Time.Before(start) {
		return time.Time{}
	}
	then := *a
	then.Time = start
	if decision, _ := z.authorize(ctx, &then, []int{position}); decision.Verdict != engines.Deny { //nolint:errcheck // An error comes with Deny.
		return time.Time{}
	}
	return start
}

func namespaceOf(a *attributes.Attributes) string {
	if a.ResourceRequest {
		return a.Namespace
	}
	return ""
}

// positionsFor returns, in order, the rules that apply to the user and are not confined to other namespaces.
func (z *Authorizer) positionsFor(user *attributes.User, namespace string) []int {
	positions := slices.Clone(z.forAnyone)
	confined := z.confined.Matching(namespace)
	for subject := range policyrule.SubjectsOf(user) {
		positions = append(positions, z.denied[subject]...)
		for _, i := range confined {
			if _, found := slices.BinarySearch(z.deniedIfConfined[subject], i); found || z.rules[i].AnySubject {
				positions = append(positions, i)
			}
		}
	}
	slices.Sort(positions)
	positions = slices.Compact(positions)
	for subject := range policyrule.SubjectsOf(user) {
		if excepted := z.excepted[subject]; len(excepted) > 0 {
			positions = slices.DeleteFunc(positions, func(i int) bool {
				_, found := slices.BinarySearch(excepted, i)
				return found
			})
		}
	}
	return positions
}
