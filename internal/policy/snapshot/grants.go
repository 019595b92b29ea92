package snapshot

import (
	"time"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/condition"
)

// grants comes after rbac, which has its ClusterRoles.
func (l *load) grants(*authzconfig.Authorizer) inspect.Engine {
	if len(l.objects.Grants) == 0 {
		return nil
	}
	grants := make([]*grant.Grant, len(l.objects.Grants))
	for i, written := range l.objects.Grants {
		if grants[i] = written.Grant; written.Expression.Text != "" {
			grants[i] = new(*written.Grant)
			grants[i].Condition = l.condition(written.Source(), written.Expression)
		}
		l.checkAddressKnown(written.Source(), &written.Bounds, written.Expression)
	}
	// Broken objects would only draw a second, vaguer complaint from the engine.
	if len(l.objects.Problems.Errors()) > 0 {
		return nil
	}
	built, err := grant.New(grants, l.lastRBAC)
	if err != nil {
		l.problems.Errorf(problem.Position{}, "%v", err)
		return nil
	}
	if !l.options.Cluster.Enabled() {
		checkGrantedRoles(built, &l.problems)
	}
	return built
}

func checkGrantedRoles(built *grant.Authorizer, problems *problem.List) {
	for _, g := range built.Grants() {
		if _, exists := built.RolesOf(g); !exists {
			problems.Warnf(problem.Position{File: g.File, Line: g.Line}, "%s: ClusterRole %q does not exist, so it grants nothing", g.Source().Object, g.ClusterRole)
		}
	}
}

// condition compiles each text once, for as long as the files have it: many grants share one, and a reload changes few.
func (l *load) condition(of engines.Source, expression objects.Expression) *condition.Rule {
	compiled := l.compiled[expression.Text]
	if compiled == nil {
		compiled = l.lastCompiled[expression.Text]
	}
	if compiled == nil {
		var err error
		if compiled, err = l.conditions.CompileRule(expression.Text); err != nil {
			l.problems.Errorf(expression.At, "%s: condition: %v", of.Object, err)
		}
	}
	l.compiled[expression.Text] = compiled
	return compiled
}

// checkAddressKnown follows condition. Behind a load balancer the proxy's peer is that balancer,
// so a private range would admit everyone, and a deny rule for a public one would stop nobody.
func (l *load) checkAddressKnown(of engines.Source, bounds *engines.Bounds, expression objects.Expression) {
	if o := &l.options; !o.Serves || o.Identity.AddressPeer || o.Identity.AddressHeader != "" {
		return
	}
	if compiled := l.compiled[expression.Text]; len(bounds.SourceRanges) > 0 || compiled != nil && compiled.ReadsAddress() {
		l.problems.Errorf(problem.Position{File: of.File, Line: of.Line}, "%s depends on the client's address, and the server has not been told where that is: "+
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
	for _, rule := range s.denyRules() {
		note(deny.Name, rule.Expires)
	}
	for _, g := range s.Granter().Grants() {
		note(grant.Name, g.Expires)
	}
	return next
}

// Granter returns the engine of the Grants, which is empty if there are none.
func (s *Built) Granter() *grant.Authorizer {
	for _, engine := range s.Engines {
		if granter, ok := engine.(*grant.Authorizer); ok {
			return granter
		}
	}
	return new(grant.Authorizer)
}
