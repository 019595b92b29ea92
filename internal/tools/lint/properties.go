package lint

import (
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/condition"
)

// properties warns of a condition that fails on every request, since it reads what no route gives.
func (l *linter) properties() {
	if l.Routes == nil {
		return
	}
	declared := map[string]bool{}
	for _, route := range l.Routes.Routes {
		for _, q := range route.Requirements {
			for _, p := range q.Properties {
				declared[p.Name] = true
			}
		}
	}
	check := func(of engines.Source, c policyrule.Condition, outcome string) {
		rule, compiled := c.(*condition.Rule)
		if !compiled {
			return
		}
		for _, name := range rule.Properties() {
			if !declared[name] {
				l.warn(of, checkRoute, "no route declares the property %s, and a condition that reads it %s: add it to a check's properties", name, outcome)
			}
		}
	}
	for _, g := range l.Granter().Grants() {
		check(g.Source(), g.Condition, "grants nothing")
	}
	for _, d := range l.DenyRows {
		check(d.Source(), d.Condition, "always denies")
	}
}
