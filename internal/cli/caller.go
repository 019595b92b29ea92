package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/hint"
)

// caller is whom a command asks about: kubectl's --as and --as-group, or its --token.
type caller struct {
	name, token string
	groups      []string
	identity    authn.Options
}

func (c *caller) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.name, "as", "", "the `USER` to ask about, such as system:serviceaccount:NAMESPACE:NAME or system:anonymous")
	flags.StringArrayVar(&c.groups, "as-group", nil, "a `GROUP` of that user; repeatable")
	flags.StringVar(&c.token, "token", "", "in place of --as, ask about the user of this bearer `TOKEN`, by the identity flags of serve; "+
		"set "+settings.EnvironmentPrefix+"TOKEN to keep it out of the process list")
}

func (c *caller) addIdentityFlags(flags *pflag.FlagSet) { settings.AddIdentity(flags, &c.identity) }

// load returns the policy, and the user as the server would see it.
func (c *caller) load(cmd *cobra.Command, o *offline) (*access.Table, attributes.User, error) {
	token := strings.TrimPrefix(strings.TrimSpace(c.token), "Bearer ")
	switch {
	case token != "" && (c.name != "" || len(c.groups) > 0):
		return nil, attributes.User{}, errors.New("a token, from --token or " + settings.EnvironmentPrefix + "TOKEN, names the user and its groups: unset it, or leave out --as and --as-group")
	case token == "" && c.name == "":
		return nil, attributes.User{}, errors.New("say whom to ask about: --as USER, or --token TOKEN")
	case token == "":
		// The identity flags may be in the environment for the server's sake, and name files that only it can read.
		policy, err := o.load(cmd)
		if err == nil {
			for _, text := range hint.Subject(policy, access.Subject{User: c.name, Groups: c.groups}) {
				cmd.PrintErrln("warning: " + quote.Printable(text))
			}
		}
		return policy, builtin.Impersonated(attributes.User{Name: c.name, Groups: c.groups}), err
	}
	o.options.Identity = c.identity
	policy, err := o.load(cmd)
	if err != nil {
		return nil, attributes.User{}, err
	}
	request := attributes.Request{Target: "/", Headers: attributes.Headers{{Name: "authorization", Value: "Bearer " + token}}}
	switch user, err := policy.Authenticator.Authenticate(cmd.Context(), &request); {
	case !policy.Identity.TakesTokens():
		return nil, user, errors.New("--token needs the server's flags for tokens, such as --token-auth-file, --api-keys or --authentication-config")
	case err != nil:
		return nil, user, fmt.Errorf("the server would not accept this token: %w", err)
	default:
		return policy, user, nil
	}
}
