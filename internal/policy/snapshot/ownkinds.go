package snapshot

import (
	"slices"
	"time"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/teams"
)

func (l *load) readOwnKinds() {
	t := terms{options: l.options, compiler: l.rules, compiled: compiledTerms{}, last: l.builder.lastCompiled, problems: &l.problems}
	l.denyRules = t.denyRules(l.objects.DenyRules)
	if written := l.objects.Grants; slices.Contains(l.modes, authzconfig.TypeRBAC) {
		l.grants = t.grants(written)
	} else if len(written) > 0 && len(l.modes) > 0 {
		l.problems.Warnf(objects.PositionOf(written[0].Source()), "Grants are asked only where RBAC is: add it to the authorization modes")
	}
	l.builder.lastCompiled = t.compiled

	teams.NewDirectory(l.objects.Teams, l.options.Cluster.RootNamespace, &l.problems)
	if o := l.options; len(l.objects.Teams) > 0 && o.Serves && !o.Teams.Enabled() && !o.Cluster.CRDs {
		l.problems.Errorf(objects.PositionOf(l.objects.Teams[0].Source()), "the teams' own policy is not read, so their deny rules would be missing: give --teams or --policy-crds")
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
