package snapshot

import (
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/source/abacfile"
	"github.com/kube-extauthz/kube-extauthz/internal/source/document"
	"github.com/kube-extauthz/kube-extauthz/internal/source/kustomization"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
)

// Advice is about files that load, but may not mean what their author does. It
// is apart from Problems, which stop a server that runs with --strict.
type Advice struct {
	Spelling, Kustomizations problem.List
}

// advise reads files again, and leaves their faults to the load.
func (l *load) advise(objects *manifest.Objects) Advice {
	o := &l.options
	advice := Advice{Spelling: objects.Misspellings, Kustomizations: kustomization.Check(l.reader, o.Policy.Paths, objects.Files)}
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
	paths := []string{o.Policy.ConfigFile, o.Routes, o.Cluster.Kubeconfig, tokens.ConfigFile, tokens.Review.ConfigFile, tokens.ServiceAccounts.Kubeconfig}
	for _, key := range l.webhookKeys {
		paths = append(paths, key.settings.Kubeconfig)
	}
	for _, path := range paths {
		check(path, func(file string, text []byte, into *problem.List) {
			checkSpelling(document.ParseFile(file, text, new(problem.List)), into)
		})
	}
	return advice
}

func checkSpelling(documents []document.Value, into *problem.List) {
	for _, root := range documents {
		root.CheckSpelling(into)
	}
}
