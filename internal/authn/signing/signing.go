// Package signing has the keys with which the backend is told who its caller is. It names no caller itself.
package signing

import (
	"errors"
	"net/url"
	"unicode/utf8"

	"github.com/go-jose/go-jose/v4"
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/signed"
)

// Source is an authn.Source.
type Source struct {
	keyFiles []string
	issuer   string
	cache    *signed.Cache
}

// AddFlags implements authn.Source.
func (s *Source) AddFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&s.keyFiles, "identity-token-key", nil, "sign a JWT for the backend with the first key of the first PEM `FILE`, and publish all; repeatable")
	flags.StringVar(&s.issuer, authn.OwnIssuerFlag, "", "the claim iss of that JWT, a `URL`")
}

// Check implements authn.Source.
func (s *Source) Check(*authn.Options) (authn.Use, error) {
	if (len(s.keyFiles) == 0) != (s.issuer == "") {
		return authn.Use{}, errors.New("--identity-token-key and --identity-token-issuer need each other")
	}
	if u, err := url.Parse(s.issuer); s.issuer != "" && (err != nil || !u.IsAbs() || u.User != nil || !utf8.ValidString(s.issuer)) {
		return authn.Use{}, errors.New("--identity-token-issuer must be a URL that names this gateway, such as https://gateway.example.com")
	}
	return authn.Use{}, nil
}

// Load implements authn.Source.
func (s *Source) Load(l *authn.Loading) authn.Loaded {
	var keys []jose.JSONWebKey
	sound := s.issuer != ""
	for _, path := range s.keyFiles {
		var found []jose.JSONWebKey
		if file, ok := l.Read(path, nil); ok {
			found = signed.ParseKeys(file.Path, file.Text, l.Problems)
		}
		keys, sound = append(keys, found...), sound && len(found) > 0
	}
	if !sound {
		return authn.Loaded{}
	}
	if s.cache == nil {
		s.cache = signed.NewCache()
	}
	issuer, err := signed.NewIssuer(s.issuer, keys, s.cache)
	if err != nil {
		l.Problems.Errorf(problem.Position{File: l.Locate(s.keyFiles[0]), Line: 1}, "%v", err)
		return authn.Loaded{}
	}
	return authn.Loaded{
		Signer: issuer, Credentials: func() []authn.Credential { return credentials(issuer) },
		WithSecretsOf: func(newer *authn.Loaded) authn.Loaded { return *newer },
	}
}

// credentials are all the keys, since whoever holds one can tell a backend that it is any user.
func credentials(issuer *signed.Issuer) (all []authn.Credential) {
	for i, key := range issuer.PublicKeys().Keys {
		text := "published"
		if i == 0 {
			text = "published, and signs"
		}
		all = append(all, authn.Credential{Name: "Key of the identity token " + key.KeyID, Text: text})
	}
	return all
}
