package snapshot

import (
	"slices"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/manifest"
)

// expiryNotice is how long before a key expires lint warns of it.
const expiryNotice = 14 * 24 * time.Hour

// apiKeys returns nil without the flag.
func (l *load) apiKeys() identity.Secrets {
	root := l.options.Identity.APIKeys
	if root == "" {
		return nil
	}
	isPolicy, reached := l.realPaths(l.options.Policy.Paths...), map[string]bool{}
	byPath := map[string]*manifest.Objects{}
	for _, file := range l.reader.Tree(root) {
		if !reached[file.Real] {
			byPath[file.Path] = l.readAPIKeys(file, isPolicy[file.Real])
			l.keys = append(l.keys, byPath[file.Path].APIKeys...)
		}
		reached[file.Real] = true
	}
	kustomized := manifest.CheckKustomizations(l.reader, root, byPath)
	l.problems = append(l.problems, kustomized.Problems...)
	if l.reader.IsSecondTry() {
		l.keys = slices.DeleteFunc(l.keys, func(key *manifest.APIKey) bool { return kustomized.LeavesOut(key.At.File) })
		l.keys = manifest.WithoutMoved(l.keys, l.reader, &l.problems)
	}
	return manifest.IndexAPIKeys(l.keys, &l.problems)
}

func (l *load) readAPIKeys(file files.File, isPolicy bool) *manifest.Objects {
	at := problem.Position{File: file.Path}
	text, digest, err := l.reader.Read(file)
	if err != nil {
		l.problems.Errorf(at, "%v", err)
		return new(manifest.Objects)
	}
	l.reader.Include(digest)
	objects := l.manifests.Parse(file.Path, text)
	l.problems, l.keyMisspellings = append(l.problems, objects.Problems...), append(l.keyMisspellings, objects.Misspellings...)
	switch {
	case isPolicy:
	case objects.Loaded > len(objects.APIKeys):
		// A deny rule that is passed over would let requests through.
		l.problems.Errorf(at, "--api-keys reads only APIKeys: move this file's other objects to --policy")
	case objects.Skipped > 0 && len(objects.APIKeys) == 0 && file.Path == l.options.Identity.APIKeys:
		l.problems.Errorf(at, "this file has no APIKey, only objects of other kinds")
	}
	return objects
}

// warnOfUnusedAPIKeys is for those among the manifests: only --api-keys puts a key to use.
func (l *load) warnOfUnusedAPIKeys() {
	if len(l.objects.APIKeys) == 0 || !l.options.Identity.Offered {
		return
	}
	inUse, unused := l.realPaths(l.options.Identity.APIKeys), map[string]bool{}
	for _, root := range l.options.Policy.Paths {
		for _, file := range l.reader.Tree(root) {
			unused[file.Path] = !inUse[file.Real]
		}
	}
	for _, key := range l.objects.APIKeys {
		if unused[key.At.File] {
			l.problems.Warnf(key.At, "APIKey %s is not in use: name its file or directory with --api-keys", key.Name)
		}
	}
}

// realPaths is the set of the files in some trees.
func (l *load) realPaths(roots ...string) map[string]bool {
	paths := map[string]bool{}
	for _, root := range roots {
		if root != "" {
			for _, file := range l.reader.Tree(root) {
				paths[file.Real] = true
			}
		}
	}
	return paths
}

// expiringAPIKeys is advice only: the passing of time must not make a reload fail under --strict.
func (l *load) expiringAPIKeys() (advice problem.List) {
	for _, key := range l.keys {
		switch {
		case key.Expires == nil || key.Expires.IsZero(): // The load reports a time that it cannot read.
		case time.Until(*key.Expires) <= 0:
			advice.Warnf(key.At, "APIKey %s: it expired at %s: remove it", key.Name, key.Expires.Format(time.RFC3339))
		case time.Until(*key.Expires) <= expiryNotice:
			advice.Warnf(key.At, "APIKey %s: it expires at %s: give its user a new key", key.Name, key.Expires.Format(time.RFC3339))
		}
	}
	return advice
}
