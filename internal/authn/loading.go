package authn

import (
	"crypto/sha256"
	"fmt"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
	"github.com/kube-extauthz/kube-extauthz/internal/remote/kubeconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
)

// Loading is what one load gives a source.
type Loading struct {
	*Options
	Reader   *files.Reader
	Problems *problem.List
	// Spelling and Expiry take advice. They are nil unless that is wanted.
	Spelling, Expiry *problem.List
	// Pool keeps a client of another server, with its cache, from load to load.
	Pool *remote.Pool
	// Policy is what Manifests found in the policy's own files.
	Policy    *manifest.Objects
	Manifests *manifest.Loader
	// Connect reads a kubeconfig or, without one, the pod's own credentials. It returns nil after reporting an error.
	Connect func(kubeconfig string) *kubeconfig.Connection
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
func (l *Loading) Read(path string, advise func(file string, text []byte, into *problem.List)) (File, bool) {
	path = l.Locate(path)
	text, err := l.Reader.Text(path)
	if err != nil {
		l.Problems.Errorf(problem.Position{File: path}, "%v", err)
	} else if advise != nil && l.Spelling != nil {
		advise(path, text, l.Spelling)
	}
	return File{path, text}, err == nil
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
