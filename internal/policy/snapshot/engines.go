package snapshot

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/abac"
	"github.com/kube-extauthz/kube-extauthz/engines/webhook"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/source/abacfile"
)

// registration is one engine that a chain can have.
type registration struct {
	// mode is the value of --authorization-mode, and the type in --authorization-config, that
	// asks for the engine. Engines of the same mode are asked in the order of the registry.
	mode string
	// read is for an engine that only files bear on, and merge for one that a cluster's objects or the teams' do too.
	// An engine has one of the two. Each reports faults to its argument, and returns nil to leave the engine out.
	read  func(*load, *authzconfig.Authorizer) inspect.Engine
	merge func(*merge) inspect.Engine
}

// link is a place in a chain. It has its engine, or else what makes that once a cluster's objects are known.
type link struct {
	engine inspect.Engine
	merge  func(*merge) inspect.Engine
}

// everyChain is the mode of the engines that come first, whatever is asked for.
const everyChain = ""

// registry is the one list of engines. Flags, their help and the configuration file take their modes from it.
func registry() []registration {
	return []registration{
		{mode: everyChain, read: func(l *load, _ *authzconfig.Authorizer) inspect.Engine {
			return engines.PrivilegedGroups(l.options.Policy.PrivilegedGroups)
		}},
		{mode: everyChain, merge: (*merge).denyEngine},
		{mode: authzconfig.TypeNode, merge: (*merge).nodeEngine},
		{mode: authzconfig.TypeRBAC, merge: (*merge).rbacEngine},
		{mode: authzconfig.TypeRBAC, merge: (*merge).grantEngine},
		{mode: authzconfig.TypeABAC, read: (*load).abac},
		{mode: authzconfig.TypeWebhook, read: func(l *load, a *authzconfig.Authorizer) inspect.Engine {
			if engine, ok := l.webhook(a); ok {
				return engine
			}
			return nil
		}},
		{mode: authzconfig.TypeAlwaysAllow, read: func(*load, *authzconfig.Authorizer) inspect.Engine { return engines.AlwaysAllow{} }},
		{mode: authzconfig.TypeAlwaysDeny, read: func(*load, *authzconfig.Authorizer) inspect.Engine { return engines.AlwaysDeny{} }},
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

// authorizers says what the chain is to hold: by the configuration file if
// there is one, else by the flags.
func (l *load) authorizers() []authzconfig.Authorizer {
	o := &l.options.Policy
	if o.ConfigFile == "" {
		return o.flagAuthorizers()
	}
	text, ok := l.Text(o.ConfigFile, document.CheckFileSpelling)
	if !ok {
		return nil
	}
	before := len(l.problems)
	list := authzconfig.Parse(o.ConfigFile, text, modesOf(l.builder.registry), &l.builder.conditions, &l.problems)
	whole := len(l.problems[before:].Errors()) == 0

	switch i := slices.IndexFunc(list, func(a authzconfig.Authorizer) bool { return a.Type == authzconfig.TypeABAC }); {
	case i >= 0 && o.ABACFile == "":
		l.problems.Errorf(list[i].Position, "authorizer %s: ABAC needs --authorization-policy-file", list[i].Name)
		return slices.Delete(list, i, i+1)
	case i < 0 && o.ABACFile != "" && whole:
		l.problems.Errorf(problem.Position{File: o.ConfigFile}, "--authorization-policy-file needs an authorizer of type ABAC")
	}
	return list
}

func (o *PolicyOptions) flagAuthorizers() []authzconfig.Authorizer {
	list := make([]authzconfig.Authorizer, len(o.Modes))
	for i, mode := range o.Modes {
		list[i].Type = mode
		if w := o.Webhook; mode == authzconfig.TypeWebhook {
			list[i].Name = "default"
			list[i].Position.File = w.ConfigFile
			list[i].Webhook = &authzconfig.Webhook{Settings: authzconfig.Settings{
				Kubeconfig: w.ConfigFile, Version: w.Version, Timeout: webhook.DefaultTimeout,
				AuthorizedTTL: w.AuthorizedTTL, UnauthorizedTTL: w.UnauthorizedTTL,
			}}
		}
	}
	return list
}

func (l *load) readChain(authorizers []authzconfig.Authorizer) {
	for _, a := range authorizers {
		l.modes = append(l.modes, a.Type)
	}
	for _, a := range slices.Concat([]authzconfig.Authorizer{{Type: everyChain}}, authorizers) {
		for _, r := range l.builder.registry {
			switch {
			case r.mode != a.Type:
			case r.read != nil:
				l.chain = append(l.chain, link{engine: r.read(l, &a)})
			default:
				l.chain = append(l.chain, link{merge: r.merge})
			}
		}
	}
}

func (l *load) abac(*authzconfig.Authorizer) inspect.Engine {
	text, _ := l.Text(l.options.Policy.ABACFile, abacfile.CheckSpelling)
	return abac.New(abacfile.Parse(l.options.Policy.ABACFile, text, &l.problems))
}
