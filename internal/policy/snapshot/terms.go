package snapshot

import (
	"slices"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/condition"
)

// maxTeamConditions counts the different texts in one team's folder. Each takes about a millisecond to compile.
const maxTeamConditions = 1000

// ruleCompiler is safe for concurrent use: a cluster's objects come in beside the files.
type ruleCompiler struct {
	mu       sync.Mutex
	compiler condition.Compiler
}

// compile takes an empty payer for the platform.
func (c *ruleCompiler) compile(text, payer string) (*condition.Rule, error) {
	if payer != "" {
		if err := condition.CheckSize(text); err != nil {
			return nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	rule, err := c.compiler.CompileRule(text)
	if err != nil {
		return nil, err
	}
	return rule.PaidBy(payer), nil
}

// compiledTerms has each text once, for as long as the files have it: many grants share one, and a reload changes few.
type compiledTerms map[string]*condition.Rule

// terms gives Grants and deny rules their conditions.
type terms struct {
	options  *Options
	compiler *ruleCompiler
	// payer is empty for the platform, whose conditions have no budget and no limit.
	payer          string
	compiled, last compiledTerms
	problems       *problem.List
}

// privileged never get as far as a deny rule; their rule lists should say the same.
func (o *Options) privileged() (subjects []rbacv1.Subject) {
	for _, group := range o.Policy.PrivilegedGroups {
		subjects = append(subjects, rbacv1.Subject{Kind: rbacv1.GroupKind, Name: group})
	}
	return subjects
}

func (t *terms) denyRules(written []objects.DenyRule) []*deny.Rule {
	rules, privileged := make([]*deny.Rule, len(written)), t.options.privileged()
	for i, w := range written {
		rules[i] = new(*w.Rule)
		rules[i].ExceptSubjects = slices.Concat(w.ExceptSubjects, privileged)
		if compiled := t.condition(w.Source, &w.Bounds, w.Expression); compiled != nil {
			rules[i].Condition = compiled
		}
	}
	return rules
}

func (t *terms) grants(written []objects.Grant) []*grant.Grant {
	grants := make([]*grant.Grant, len(written))
	for i, w := range written {
		grants[i] = w.Grant
		if compiled := t.condition(w.Source, &w.Bounds, w.Expression); compiled != nil {
			grants[i] = new(*w.Grant)
			grants[i].Condition = compiled
		}
	}
	return grants
}

// condition returns nil if there is none, and after an error.
func (t *terms) condition(of func() engines.Source, bounds *engines.Bounds, expression objects.Expression) (compiled *condition.Rule) {
	if expression.Text != "" {
		compiled = t.compile(of, expression)
	}
	// Behind a load balancer the proxy's peer is that balancer, so a private
	// range would admit everyone, and a deny rule for a public one would stop nobody.
	o := t.options
	if (len(bounds.SourceRanges) > 0 || compiled != nil && compiled.ReadsAddress()) && o.Serves && !o.Identity.AddressPeer && o.Identity.AddressHeader == "" {
		t.problems.Errorf(objects.PositionOf(of()), "%s depends on the client's address, and the server has not been told where that is: "+
			"give --client-address-peer if clients connect straight to the proxy, or --client-address-header if a load balancer stands in between", of().Object)
	}
	return compiled
}

func (t *terms) compile(of func() engines.Source, expression objects.Expression) *condition.Rule {
	compiled, known := t.compiled[expression.Text]
	if !known && t.payer != "" && len(t.compiled) >= maxTeamConditions {
		t.problems.Errorf(expression.At, "%s: a team may have %d different conditions: let more of them share one", of().Object, maxTeamConditions)
		return nil
	}
	if compiled == nil {
		compiled = t.last[expression.Text]
	}
	if compiled == nil {
		var err error
		if compiled, err = t.compiler.compile(expression.Text, t.payer); err != nil {
			t.problems.Errorf(expression.At, "%s: condition: %v", of().Object, err)
		}
	}
	t.compiled[expression.Text] = compiled
	return compiled
}
