package authn

import (
	"crypto/sha256"
	"fmt"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
	"github.com/kube-extauthz/kube-extauthz/internal/source"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
)

// Loading is what one load gives a source.
type Loading struct {
	*Options
	*source.Reading
	// Expiry takes advice. Like Spelling, it is nil unless that is wanted.
	Expiry *problem.List
	// Pool keeps a client of another server, with its cache, from load to load.
	Pool *remote.Pool
	// Policy is what Manifests found in the policy's own files.
	Policy    *manifest.Objects
	Manifests *manifest.Loader
	// IsLastForTokens tells that no later source reads tokens.
	IsLastForTokens bool
}

// File is a file that a flag names.
type File struct {
	Path string
	Text []byte
}

// Locate returns where a flag's path leads.
func (l *Loading) Locate(path string) string {
	if l.InTree == nil {
		return path
	}
	return l.InTree(path)
}

// Read has the file watched, and its last good bytes stand in while it is broken. It returns
// false after reporting an error. advise, if set, looks for what only lint reports.
func (l *Loading) Read(path string, advise source.Adviser) (File, bool) {
	path = l.Locate(path)
	text, ok := l.Text(path, advise)
	return File{path, text}, ok
}

// Authority reads a bundle of CAs, which diff calls by that name. It returns nil without a file, and after reporting an error.
func (l *Loading) Authority(path, name string) (*identity.Verifier, func() []Credential) {
	if path == "" {
		return nil, nil
	}
	bundle, ok := l.Read(path, identity.CheckBundle)
	if !ok {
		return nil, nil
	}
	verifier, err := identity.NewVerifier(bundle.Text)
	if err != nil {
		l.Problems.Errorf(problem.Position{File: bundle.Path}, "%v", err)
	}
	return verifier, func() (all []Credential) {
		for _, authority := range verifier.Authorities() {
			all = append(all, Credential{Name: name + " " + authority.Subject.String(), Text: fmt.Sprintf("the certificate with the SHA-256 %x", sha256.Sum256(authority.Raw))})
		}
		return all
	}
}

// OfSecrets is a source that knows its tokens' hashes, and lets their users rotate them.
func OfSecrets(secrets identity.Secrets, credentials func() []Credential) Loaded {
	return Loaded{Tokens: secrets, Credentials: credentials, WithSecretsOf: func(newer *Loaded) Loaded {
		rotated, _ := newer.Tokens.(identity.Secrets) //nolint:errcheck // With none, no secret is new.
		return OfSecrets(secrets.WithNewSecrets(rotated), credentials)
	}}
}
