package snapshot

import (
	"errors"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/abac"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/source/abacfile"
)

// registration is one engine that a chain can have.
type registration struct {
	// mode is the value of --authorization-mode, and the type in --authorization-config, that
	// asks for the engine. Engines of the same mode are asked in the order of the registry.
	mode string
	// build reports faults to the load's problems. It returns nil to leave the engine out.
	build func(*load, *authzconfig.Authorizer) inspect.Engine
}

// everyChain is the mode of the engines that come first, whatever is asked for.
const everyChain = ""

// registry is the one list of engines. Flags, their help and the configuration file take their modes from it.
func registry() []registration {
	return []registration{
		{everyChain, func(l *load, _ *authzconfig.Authorizer) inspect.Engine {
			return engines.PrivilegedGroups(l.options.Policy.PrivilegedGroups)
		}},
		{everyChain, (*load).deny},
		{authzconfig.TypeNode, func(l *load, _ *authzconfig.Authorizer) inspect.Engine {
			return node.New(l.objects.Graph).Emulating(l.options.Policy.EmulatedVersion)
		}},
		{authzconfig.TypeRBAC, (*load).rbac},
		{authzconfig.TypeRBAC, (*load).grants},
		{authzconfig.TypeABAC, (*load).abac},
		{authzconfig.TypeWebhook, func(l *load, a *authzconfig.Authorizer) inspect.Engine {
			if engine, ok := l.webhook(a); ok {
				return engine
			}
			return nil
		}},
		{authzconfig.TypeAlwaysAllow, func(*load, *authzconfig.Authorizer) inspect.Engine { return engines.AlwaysAllow{} }},
		{authzconfig.TypeAlwaysDeny, func(*load, *authzconfig.Authorizer) inspect.Engine { return engines.AlwaysDeny{} }},
	}
}

// Modes lists the authorization modes.
func Modes() []string { return modesOf(registry()) }

func modesOf(registry []registration) (modes []string) {
	for _, r := range registry {
		if r.mode != everyChain && !slices.Contains(modes, r.mode) {
			modes = append(modes, r.mode)
		}
	}
	return modes
}

func (l *load) engines(authorizers []authzconfig.Authorizer) (chain engines.Union) {
	for _, a := range slices.Concat([]authzconfig.Authorizer{{Type: everyChain}}, authorizers) {
		for _, r := range l.registry {
			if r.mode != a.Type {
				continue
			}
			if engine := r.build(l, &a); engine != nil {
				chain = append(chain, engine)
			}
		}
	}
	return chain
}

func (l *load) abac(*authzconfig.Authorizer) inspect.Engine {
	text, _ := l.text(l.options.Policy.ABACFile)
	return abac.New(abacfile.Parse(l.options.Policy.ABACFile, text, &l.problems))
}

func (l *load) rbac(*authzconfig.Authorizer) inspect.Engine {
	// Broken objects would only draw a second, vaguer complaint from the engine.
	if len(l.objects.Problems.Errors()) > 0 {
		return engines.AlwaysDeny{}
	}
	policy := rbac.Policy{Roles: objects.Underlay(l.objects.RBAC.Roles, l.builtinRoles), Bindings: l.objects.RBAC.Bindings}
	// With a cluster, the bindings are indexed only after merging. The roles may still fail to aggregate.
	if l.options.Cluster.Enabled() {
		policy.Bindings = nil
	}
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
		objects.CheckReferences(policy, built, &l.problems)
	}
	return built
}
