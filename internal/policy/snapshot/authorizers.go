package snapshot

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines/webhook"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
)

// authorizers says what the chain is to hold: by the configuration file if
// there is one, else by the flags.
func (l *load) authorizers() []authzconfig.Authorizer {
	o := &l.options.Policy
	if o.ConfigFile == "" {
		return o.flagAuthorizers()
	}
	text, ok := l.text(o.ConfigFile)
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
