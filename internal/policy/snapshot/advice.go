package snapshot

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/abacfile"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/manifest"
	"github.com/kube-extauthz/kube-extauthz/internal/remote/kubeconfig"
)

// Advice is about files that load, but may not mean what their author does. It
// is apart from Problems, which stop a server that runs with --strict.
type Advice struct {
	Spelling, Expiry problem.List
}

// advise reads files again, and leaves their faults to the load.
func (l *load) advise(objects *manifest.Objects) Advice {
	o := &l.options
	advice := Advice{
		Spelling: slices.Concat(objects.Misspellings, l.keyMisspellings),
		Expiry:   l.expiringAPIKeys(),
	}
	check := func(path string, advise func(file string, text []byte, into *problem.List)) {
		if path == "" {
			return
		}
		if text, err := l.reader.Unversioned(path); err == nil {
			advise(path, text, &advice.Spelling)
		}
	}
	check(o.Policy.ABACFile, func(file string, text []byte, into *problem.List) {
		for chunk := range abacfile.Lines(file, text) {
			checkSpelling(chunk.Parse(new(problem.List)), into)
		}
	})
	check(o.Identity.TokenFile, identity.CheckTokenFile)
	check(o.Identity.ClientCAFile, identity.CheckBundle)
	check(o.Identity.FrontProxyCAFile, identity.CheckBundle)
	tokens := &o.Identity.Tokens
	for _, path := range []string{o.Policy.ConfigFile, o.Routes, tokens.ConfigFile} {
		check(path, func(file string, text []byte, into *problem.List) {
			checkSpelling(document.ParseFile(file, text, new(problem.List)), into)
		})
	}
	for _, path := range []string{o.Cluster.Kubeconfig, tokens.Review.ConfigFile, tokens.ServiceAccounts.Kubeconfig} {
		check(path, kubeconfig.Check)
	}
	for _, key := range l.webhookKeys {
		check(key.settings.Kubeconfig, kubeconfig.Check)
	}
	roots := slices.Clip(o.Policy.Paths)
	if o.Identity.APIKeys != "" {
		roots = append(roots, o.Identity.APIKeys)
	}
	for _, root := range roots {
		for _, path := range l.reader.Others(root) {
			if files.IsMisnamed(path) {
				advice.Spelling.Warnf(problem.Position{File: path}, "this file is not loaded: save it as plain text, with a name that ends in .yaml, .yml or .json")
			}
		}
	}
	return advice
}

func checkSpelling(documents []document.Value, into *problem.List) {
	for _, root := range documents {
		root.CheckSpelling(into)
	}
}
