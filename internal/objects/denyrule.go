package objects

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// DenyRule is a rule whose condition is not compiled yet.
type DenyRule struct {
	*deny.Rule
	Expression Expression
	Slips      []Slip
}

// Check refuses whatever could deny less than its author meant: unlike a grant that matches nothing,
// that fails open. decoded is false if the source has already found an error in the rule.
func (d *DenyRule) Check(decoded bool, at At) {
	before, spec := len(*at.problems), at.Key("spec")
	if len(d.Subjects) == 0 {
		spec.Key("subjects").errorf("spec.subjects is empty, so the rule would deny nothing")
	}
	if len(d.Rules) == 0 {
		spec.Key("rules").errorf("spec.rules is empty, so the rule would deny nothing")
	}
	checkOwnSubjects(d.Subjects, spec.Key("subjects"))
	checkFavouredSubjects(d.ExceptSubjects, spec.Key("exceptSubjects"))
	checkPatterns(d.Namespaces, "namespaces", spec)
	checkBounds(&d.Bounds, spec)
	if len(d.Namespaces) == 0 || slices.Contains(d.Namespaces, "*") {
		d.Namespaces = nil // As in a Grant, "*" takes in paths and the cluster scope.
	}
	for i := range d.Rules {
		rule, item := &d.Rules[i], spec.Key("rules").Item(i)
		checkRule(rule, true, item)
		if len(rule.NonResourceURLs) > 0 && len(d.Namespaces) > 0 {
			item.errorf("nonResourceURLs are in no namespace: move them to a DenyRule without spec.namespaces")
		}
		for j, path := range rule.NonResourceURLs {
			if policyrule.MatchesNoPath(path) && !slices.Contains(rule.NonResourceURLs, "*") {
				item.Key("nonResourceURLs").Item(j).errorf(`nonResourceURLs: %q would deny nothing: start it with "/", and use "*" only at the end`, path)
			}
		}
	}
	if decoded && len((*at.problems)[before:].Errors()) == 0 {
		d.refuseNobody(spec.Key("subjects"))
		d.findSlips(spec)
	}
}
