// Package clientcert takes identity from client certificates.
package clientcert

import (
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
)

// Source is an authn.Source.
type Source struct {
	caFile string
}

// AddFlags implements authn.Source.
func (s *Source) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.caFile, "client-ca-file", "", "take identity from client certificates that verify against this PEM `FILE`")
}

// Check implements authn.Source.
func (s *Source) Check(*authn.Options) (authn.Use, error) {
	return authn.Use{}, nil
}

// Load implements authn.Source.
func (s *Source) Load(l *authn.Loading) authn.Loaded {
	if s.caFile == "" {
		return authn.Loaded{}
	}
	verifier, credentials := l.Authority(s.caFile, "Client CA")
	return authn.Loaded{Credentials: credentials, Identifier: &identity.ClientCertificates{Verifier: verifier, Proxies: l.Proxies()}}
}
