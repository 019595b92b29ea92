package snapshot

import (
	"errors"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/abac"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/abacfile"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/manifest"
)

func (l *load) engines(authorizers []authzconfig.Authorizer, objects *manifest.Objects) engines.Union {
	chain := engines.Union{engines.PrivilegedGroups(l.options.Policy.PrivilegedGroups)}
	if len(objects.DenyRules) > 0 {
		chain = append(chain, l.deny(objects.DenyRules))
	}
	for _, a := range authorizers {
		switch a.Type {
		case authzconfig.TypeNode:
			chain = append(chain, node.New(objects.Graph))
		case authzconfig.TypeRBAC:
			chain = append(chain, l.rbac(objects))
		case authzconfig.TypeABAC:
			text, _ := l.text(l.options.Policy.ABACFile)
			chain = append(chain, abac.New(abacfile.Parse(l.options.Policy.ABACFile, text, &l.problems)))
		case authzconfig.TypeWebhook:
			if engine, ok := l.webhook(&a); ok {
				chain = append(chain, engine)
			}
		case authzconfig.TypeAlwaysAllow:
			chain = append(chain, engines.AlwaysAllow{})
		case authzconfig.TypeAlwaysDeny:
			chain = append(chain, engines.AlwaysDeny{})
		}
	}
	return chain
}

func (l *load) rbac(objects *manifest.Objects) engines.Engine {
	// Broken objects would only draw a second, vaguer complaint from the engine.
	if len(objects.Problems.Errors()) > 0 {
		return engines.AlwaysDeny{}
	}
	policy := rbac.Policy{Roles: manifest.Underlay(objects.RBAC.Roles, l.builtinRoles), Bindings: objects.RBAC.Bindings}
	// The objects of unchanged files keep their identity, so equal lists mean that the index still holds.
	built := l.lastRBAC
	if built == nil || !slices.Equal(built.Policy().Roles, policy.Roles) || !slices.Equal(built.Policy().Bindings, policy.Bindings) {
		var err error
		if built, err = rbac.New(policy); err != nil {
			located := problem.List{{Message: err.Error()}}
			errors.As(err, &located)
			l.problems = append(l.problems, located...)
			return engines.AlwaysDeny{}
		}
		l.lastRBAC = built
	}
	// With a cluster, what a reference leads to is known only after merging.
	if !l.options.Cluster.Enabled() {
		manifest.CheckReferences(policy, built, &l.problems)
	}
	return built
}
