package manifest

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// notMeantToLoad matches backups, and documentation with examples.
var notMeantToLoad = regexp.MustCompile(`(?i)(~|#|\.(bak|backup|bk|bck|orig|old|save|sw[a-p]|tmp|rej|rpm\w+|dpkg-\w+|md|mdx|markdown|rst|adoc)(\.?\d+)?)$`)

// refuseUnreadDenyRules looks into the files that a directory's search leaves out for their names.
func (l *Loader) refuseUnreadDenyRules(reader *files.Reader, loaded map[string]bool, problems *problem.List) {
	for _, root := range l.Paths {
		for _, path := range reader.Others(root) {
			if notMeantToLoad.MatchString(path) {
				continue
			}
			// A first look is not watched, or a log in the directory would hold up every reload.
			file := files.Find(path)
			isCopy := loaded[strings.TrimSuffix(file.Real, filepath.Ext(path))] && !files.IsMisnamed(path)
			if loaded[file.Real] || isCopy || file.Size() > files.MaxSearchedBytes {
				continue
			}
			if text, err := file.Text(); err != nil || !l.holdsDenyRule(path, text) {
				continue
			}
			if text, err := reader.Unversioned(path); err == nil && l.holdsDenyRule(path, text) {
				problems.Errorf(problem.Position{File: path}, "this file has a DenyRule, but is not loaded: save it as plain text, "+
					`with a name that ends in .yaml, .yml or .json, or start its name with "." to keep it out of use`)
			}
		}
	}
}

func (l *Loader) holdsDenyRule(path string, text []byte) bool {
	// Without an Origin, no route map is compiled.
	plain := Loader{EmulatedVersion: l.EmulatedVersion}
	return bytes.Contains(text, []byte("DenyRule")) && (files.IsMisnamed(path) || len(plain.Parse(path, text).DenyRules) > 0)
}

// WarnOfMisnamed finds the files of a tree that look like manifests, and are not loaded.
func WarnOfMisnamed(reader *files.Reader, root string, advice *problem.List) {
	for _, path := range reader.Others(root) {
		if files.IsMisnamed(path) {
			advice.Warnf(problem.Position{File: path}, "this file is not loaded: save it as plain text, with a name that ends in .yaml, .yml or .json")
		}
	}
}
