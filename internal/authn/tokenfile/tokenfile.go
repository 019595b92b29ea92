// Package tokenfile takes identity from kube-apiserver's file of static tokens.
package tokenfile

import (
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
)

// Source is an authn.Source.
type Source struct {
	path string
}

// AddFlags implements authn.Source.
func (s *Source) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.path, "token-auth-file", "", "static bearer tokens, a CSV `FILE` of token,user,uid,\"groups\"")
}

// Check implements authn.Source.
func (s *Source) Check(*authn.Options) (authn.Use, error) {
	return authn.Use{Tokens: s.path != ""}, nil
}

// Load implements authn.Source.
func (s *Source) Load(l *authn.Loading) authn.Loaded {
	if s.path == "" {
		return authn.Loaded{}
	}
	file, _ := l.Read(s.path, identity.CheckTokenFile)
	tokens := identity.ParseTokenFile(file.Path, file.Text, l.Problems)
	return authn.OfSecrets(tokens, func() (all []authn.Credential) {
		for hash, token := range tokens {
			all = append(all, authn.Credential{Name: "Token of " + token.User.Name, Text: authn.Describe(&token.User), Secret: hash})
		}
		return all
	})
}
