// Package kustomization finds where a directory means something else to
// kustomize than to us, who load every manifest in it as it is written.
package kustomization

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

const fix = "render it first with kubectl kustomize, and load the output"

// File is a manifest file that was loaded.
type File struct {
	Path string
	// HasPolicy tells that it has objects that bear on a decision.
	HasPolicy bool
	// Namespaces are those that a kustomization's own would replace.
	Namespaces sets.Set[string]
	// Aggregation selects ClusterRoles by the keys in SelectedLabels.
	HasClusterRole bool
	SelectedLabels []string
}

// Names tells whether kustomize would take the file for a kustomization.
func Names(path string) bool {
	name := filepath.Base(path)
	return name == "kustomization.yaml" || name == "kustomization.yml" || name == "Kustomization"
}

// kustomization is one such file. Its paths are absolute.
type kustomization struct {
	path, dir string
	fields    document.Fields
	// resources are applied, and packed only go into a ConfigMap or a Secret.
	resources []resource
	packed    []string
}

type resource struct {
	path    string
	written document.Value
}

type checker struct {
	// byDirectory and loaded are keyed by absolute paths.
	byDirectory map[string]*kustomization
	loaded      map[string]File
	isPolicy    func(kind string) bool
	problems    problem.List
}

// Check reports each kustomization under the roots that leaves out, adds to or changes
// the policy that was loaded from there. isPolicy knows the kinds of which that consists.
func Check(reader *files.Reader, roots []string, isPolicy func(kind string) bool, loaded iter.Seq[File]) problem.List {
	c := &checker{byDirectory: map[string]*kustomization{}, loaded: map[string]File{}, isPolicy: isPolicy}
	for _, root := range roots {
		paths := slices.Clone(reader.Others(root))
		for _, file := range reader.Tree(root) {
			paths = append(paths, file.Path)
		}
		for _, path := range paths {
			if Names(path) {
				c.read(reader, path)
			}
		}
	}
	if len(c.byDirectory) == 0 {
		return nil
	}
	for file := range loaded {
		c.loaded[absolute(file.Path)] = file
	}
	for _, k := range c.byDirectory {
		c.check(k)
	}
	return c.problems.Sorted()
}

func (c *checker) check(k *kustomization) {
	applied, packed := map[string]bool{}, map[string]bool{}
	c.reach(k.dir, applied, packed)
	var changeable []File
	for path, file := range c.loaded {
		if applied[path] {
			changeable = append(changeable, file)
		} else if file.HasPolicy && !packed[path] && strings.HasPrefix(path, k.dir+string(filepath.Separator)) {
			message := k.path + " leaves this file out, but here it would count: remove the file, or list it there, or " + fix
			c.problems = append(c.problems, problem.Problem{Position: problem.Position{File: file.Path}, Message: message, LeftOut: true})
		}
	}
	c.checkResources(k)
	for _, field := range k.fields.All {
		if !field.Value.Empty() && c.changesPolicy(k, field, changeable) {
			c.problems.Errorf(field.Key.Position(), "%s can change the policy, but the files are loaded as they are: %s", field.Name, fix)
		}
	}
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

func (c *checker) read(reader *files.Reader, path string) {
	text, err := reader.Unversioned(path)
	if err != nil {
		c.problems.Errorf(problem.Position{File: path}, "%v", err)
	}
	documents := document.ParseFile(path, text, &c.problems)
	if len(documents) == 0 {
		return
	}
	k := &kustomization{path: path, dir: absolute(filepath.Dir(path)), fields: documents[0].Quietly().Fields()}
	c.byDirectory[k.dir] = k
	for _, item := range k.items("resources", "bases", "components") {
		k.resources = append(k.resources, resource{filepath.Join(k.dir, item.Text()), item})
	}
	for _, generator := range k.items("configMapGenerator", "secretGenerator") {
		for _, entry := range generator.Fields().Get("files").Texts() {
			// An entry is PATH or KEY=PATH.
			k.packed = append(k.packed, filepath.Join(k.dir, entry[strings.Index(entry, "=")+1:]))
		}
	}
}

func (k *kustomization) items(keys ...string) (all []document.Value) {
	for _, key := range keys {
		all = append(all, k.fields.Get(key).Items()...)
	}
	return all
}

// reach collects the files that a directory's kustomization takes in, at any depth.
func (c *checker) reach(dir string, applied, packed map[string]bool) {
	k := c.byDirectory[dir]
	if k == nil {
		return
	}
	for _, path := range k.packed {
		packed[path] = true
	}
	for _, r := range k.resources {
		if !applied[r.path] {
			applied[r.path] = true
			c.reach(r.path, applied, packed)
		}
	}
}

// checkResources finds what we miss, which may hold deny rules.
func (c *checker) checkResources(k *kustomization) {
	for _, r := range k.resources {
		if _, loaded := c.loaded[r.path]; !loaded && c.byDirectory[r.path] == nil {
			c.problems.Errorf(r.written.Position(), "the kustomization takes in %q, which is not loaded: %s", r.written.Text(), fix)
		}
	}
}
