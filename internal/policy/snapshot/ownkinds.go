package snapshot

import (
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/condition"
)

func (l *load) deny(*authzconfig.Authorizer) inspect.Engine {
	written := l.objects.DenyRules
	if len(written) == 0 {
		return nil
	}
	// The privileged groups never get as far as a deny rule; their rule lists should say the same.
	var privileged []rbacv1.Subject
	for _, group := range l.options.Policy.PrivilegedGroups {
		privileged = append(privileged, rbacv1.Subject{Kind: rbacv1.GroupKind, Name: group})
	}
	rules := make([]*deny.Rule, len(written))
	for i, w := range written {
		rule := *w.Rule
		rule.ExceptSubjects = slices.Concat(rule.ExceptSubjects, privileged)
		if w.Expression.Text != "" {
			if compiled := l.condition(rule.Source(), w.Expression); compiled != nil {
				rule.Condition = compiled
			}
		}
		l.checkAddressKnown(rule.Source(), &rule.Bounds, w.Expression)
		rules[i] = &rule
	}
	return deny.New(rules)
}

func (l *load) readGrants() {
	written := l.objects.Grants
	if !slices.Contains(l.modes, authzconfig.TypeRBAC) {
		if len(written) > 0 && len(l.modes) > 0 {
			l.problems.Warnf(objects.PositionOf(written[0].Source()), "Grants are asked only where RBAC is: add it to the authorization modes")
		}
		return
	}
	l.grants = make([]*grant.Grant, len(written))
	for i, w := range written {
		if l.grants[i] = w.Grant; w.Expression.Text != "" {
			l.grants[i] = new(*w.Grant)
			l.grants[i].Condition = l.condition(w.Source(), w.Expression)
		}
		l.checkAddressKnown(w.Source(), &w.Bounds, w.Expression)
	}
}

// condition compiles each text once, for as long as the files have it: many grants share one, and a reload changes few.
func (l *load) condition(of engines.Source, expression objects.Expression) *condition.Rule {
	compiled := l.compiled[expression.Text]
	if compiled == nil {
		compiled = l.builder.lastCompiled[expression.Text]
	}
	if compiled == nil {
		var err error
		if compiled, err = l.builder.conditions.CompileRule(expression.Text); err != nil {
			l.problems.Errorf(expression.At, "%s: condition: %v", of.Object, err)
		}
	}
	l.compiled[expression.Text] = compiled
	return compiled
}

// checkAddressKnown follows condition. Behind a load balancer the proxy's peer is that balancer,
// so a private range would admit everyone, and a deny rule for a public one would stop nobody.
func (l *load) checkAddressKnown(of engines.Source, bounds *engines.Bounds, expression objects.Expression) {
	if o := l.options; !o.Serves || o.Identity.AddressPeer || o.Identity.AddressHeader != "" {
		return
	}
	if compiled := l.compiled[expression.Text]; len(bounds.SourceRanges) > 0 || compiled != nil && compiled.ReadsAddress() {
		l.problems.Errorf(objects.PositionOf(of), "%s depends on the client's address, and the server has not been told where that is: "+
			"give --client-address-peer if clients connect straight to the proxy, or --client-address-header if a load balancer stands in between", of.Object)
	}
}

// NextExpiries returns, by kind, when the next Grant and the next DenyRule expire. It leaves out a kind of which none will.
func (s *Built) NextExpiries(after time.Time) map[string]time.Time {
	next := map[string]time.Time{}
	note := func(kind string, expires time.Time) {
		if expires.After(after) && (next[kind].IsZero() || expires.Before(next[kind])) {
			next[kind] = expires
		}
	}
	for _, rule := range engineIn[deny.Authorizer](s.Engines).Rules() {
		note(deny.Name, rule.Expires)
	}
	for _, g := range s.Granter().Grants() {
		note(grant.Name, g.Expires)
	}
	return next
}

// Granter returns the engine of the Grants, which is empty if there are none.
func (s *Built) Granter() *grant.Authorizer { return engineIn[grant.Authorizer](s.Engines) }

// engineIn returns the chain's engine of a type, or else an empty one.
func engineIn[E deny.Authorizer | grant.Authorizer](chain engines.Union) *E {
	for _, engine := range chain {
		if found, ok := any(engine).(*E); ok {
			return found
		}
	}
	return new(E)
}
