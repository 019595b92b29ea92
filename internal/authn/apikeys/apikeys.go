// Package apikeys takes identity from APIKey manifests.
package apikeys

import (
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
)

// Source is an authn.Source.
type Source struct {
	path string
}

// AddFlags implements authn.Source.
func (s *Source) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.path, "api-keys", "", "APIKey manifests: a file, or a directory tree (`PATH`)")
}

// Check implements authn.Source.
func (s *Source) Check(*authn.Options) (authn.Use, error) {
	return authn.Use{Tokens: s.path != ""}, nil
}

// Load implements authn.Source.
func (s *Source) Load(l *authn.Loading) authn.Loaded {
	root := l.Locate(s.path)
	warnOfUnused(l, root)
	if root == "" {
		// diff compares the keys among the manifests, even without the flag.
		keys := l.Policy.APIKeys
		return authn.Loaded{Credentials: func() []authn.Credential { return describe(manifest.IndexAPIKeys(keys, new(problem.List))) }}
	}
	keys := read(l, root)
	if l.Spelling != nil {
		adviseOfExpiry(keys, l.Expiry)
		manifest.WarnOfMisnamed(l.Reader, root, l.Spelling)
	}
	index := manifest.IndexAPIKeys(keys, l.Problems)
	return authn.OfSecrets(index, func() []authn.Credential { return describe(index) })
}

// expiryNotice is how long before a key expires lint warns of it.
const expiryNotice = 14 * 24 * time.Hour

func read(l *authn.Loading, root string) (keys []*manifest.APIKey) {
	isPolicy, reached := realPaths(l.Reader, l.Manifests.Paths...), map[string]bool{}
	byPath := map[string]*manifest.Objects{}
	for _, file := range l.Reader.Tree(root) {
		if !reached[file.Real] {
			byPath[file.Path] = readFile(l, file, root, isPolicy[file.Real])
			keys = append(keys, byPath[file.Path].APIKeys...)
		}
		reached[file.Real] = true
	}
	kustomized := manifest.CheckKustomizations(l.Reader, root, byPath)
	*l.Problems = append(*l.Problems, kustomized.Problems...)
	if !l.Reader.IsSecondTry() {
		return keys
	}
	keys = slices.DeleteFunc(keys, func(key *manifest.APIKey) bool { return kustomized.LeavesOut(key.At.File) })
	return manifest.WithoutMoved(keys, l.Reader, l.Problems)
}

func readFile(l *authn.Loading, file files.File, root string, isPolicy bool) *manifest.Objects {
	at := problem.Position{File: file.Path}
	text, digest, err := l.Reader.Read(file)
	if err != nil {
		l.Problems.Errorf(at, "%v", err)
		return new(manifest.Objects)
	}
	l.Reader.Include(digest)
	objects := l.Manifests.Parse(file.Path, text)
	if *l.Problems = append(*l.Problems, objects.Problems...); l.Spelling != nil {
		*l.Spelling = append(*l.Spelling, objects.Misspellings...)
	}
	switch {
	case isPolicy:
	case objects.Loaded > len(objects.APIKeys):
		// A deny rule that is passed over would let requests through.
		l.Problems.Errorf(at, "--api-keys reads only APIKeys: move this file's other objects to --policy")
	case objects.Skipped > 0 && len(objects.APIKeys) == 0 && file.Path == root:
		l.Problems.Errorf(at, "this file has no APIKey, only objects of other kinds")
	}
	return objects
}

// warnOfUnused is for those among the manifests: only --api-keys puts a key to use.
func warnOfUnused(l *authn.Loading, root string) {
	if len(l.Policy.APIKeys) == 0 || l.InTree != nil {
		return
	}
	inUse, unused := realPaths(l.Reader, root), map[string]bool{}
	for _, root := range l.Manifests.Paths {
		for _, file := range l.Reader.Tree(root) {
			unused[file.Path] = !inUse[file.Real]
		}
	}
	for _, key := range l.Policy.APIKeys {
		if unused[key.At.File] {
			l.Problems.Warnf(key.At, "APIKey %s is not in use: name its file or directory with --api-keys", key.Name)
		}
	}
}

// realPaths is the set of the files in some trees.
func realPaths(reader *files.Reader, roots ...string) map[string]bool {
	paths := map[string]bool{}
	for _, root := range roots {
		if root != "" {
			for _, file := range reader.Tree(root) {
				paths[file.Real] = true
			}
		}
	}
	return paths
}

// adviseOfExpiry is no warning: the passing of time must not make a reload fail under --strict.
func adviseOfExpiry(keys []*manifest.APIKey, advice *problem.List) {
	for _, key := range keys {
		switch {
		case key.Expires == nil || key.Expires.IsZero(): // The load reports a time that it cannot read.
		case time.Until(*key.Expires) <= 0:
			advice.Warnf(key.At, "APIKey %s: it expired at %s: remove it", key.Name, key.Expires.Format(time.RFC3339))
		case time.Until(*key.Expires) <= expiryNotice:
			advice.Warnf(key.At, "APIKey %s: it expires at %s: give its user a new key", key.Name, key.Expires.Format(time.RFC3339))
		}
	}
}

func describe(keys identity.Secrets) (all []authn.Credential) {
	for hash, key := range keys {
		end := ", and never expires"
		if key.Expires != nil {
			end = ", until " + key.Expires.UTC().Format(time.RFC3339)
		}
		all = append(all, authn.Credential{Name: "APIKey " + key.Name, Text: authn.Describe(&key.User) + end, Secret: hash})
	}
	return all
}
