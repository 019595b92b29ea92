// Package kustomization finds where a directory means something else to
// kustomize than to us, who load every manifest in it as it is written.
package kustomization

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/manifest"
)

const fix = "render it with kubectl kustomize, and load the output"

// kustomization is one such file. Its paths are absolute.
type kustomization struct {
	path   string
	fields document.Fields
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
	loaded      map[string]manifest.File
	problems    problem.List
}

// Check warns of each kustomization under the roots that leaves out, adds to or
// changes the manifests that were loaded from there.
func Check(reader *files.Reader, roots []string, loaded []manifest.File) problem.List {
	c := &checker{byDirectory: map[string]*kustomization{}, loaded: map[string]manifest.File{}}
	for _, file := range loaded {
		c.loaded[absolute(file.Path)] = file
	}
	for _, root := range roots {
		for _, dir := range reader.Directories(root) {
			c.read(reader, dir.Path)
		}
	}
	for dir, k := range c.byDirectory {
		applied, packed := map[string]bool{}, map[string]bool{}
		c.reach(dir, applied, packed)
		var changeable []manifest.File
		for path, file := range c.loaded {
			switch {
			case !file.HasPolicy:
			case applied[path]:
				changeable = append(changeable, file)
			case !packed[path] && strings.HasPrefix(path, dir+string(filepath.Separator)):
				c.problems.Warnf(problem.Position{File: file.Path}, "%s leaves this file out, but --policy loads it: %s", k.path, fix)
			}
		}
		c.checkResources(k)
		if len(changeable) > 0 {
			k.checkChanges(changeable, &c.problems)
		}
	}
	return c.problems.Sorted()
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

func (c *checker) read(reader *files.Reader, dir string) {
	for _, name := range []string{"kustomization.yaml", "kustomization.yml", "Kustomization"} {
		k := &kustomization{path: filepath.Join(dir, name)}
		text, err := reader.Unversioned(k.path)
		documents := document.ParseFile(k.path, text, new(problem.List))
		if err != nil || len(documents) == 0 {
			continue
		}
		dir = absolute(dir)
		k.fields, c.byDirectory[dir] = documents[0].Fields(), k
		for _, item := range k.items("resources", "bases", "components") {
			k.resources = append(k.resources, resource{filepath.Join(dir, item.Text()), item})
		}
		for _, generator := range k.items("configMapGenerator", "secretGenerator") {
			for _, entry := range generator.Fields().Get("files").Texts() {
				// An entry is PATH or KEY=PATH.
				k.packed = append(k.packed, filepath.Join(dir, entry[strings.Index(entry, "=")+1:]))
			}
		}
		return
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
			c.problems.Warnf(r.written.Position(), "--policy does not load %q, which the kustomization takes in: %s", r.written.Text(), fix)
		}
	}
}

func (k *kustomization) checkChanges(applied []manifest.File, problems *problem.List) {
	for _, field := range k.fields.All {
		changes := false
		switch field.Name {
		case "namespace":
			changes = slices.ContainsFunc(applied, func(file manifest.File) bool {
				return slices.ContainsFunc(file.Namespaces, func(namespace string) bool { return namespace != field.Value.Text() })
			})
		case "commonLabels", "labels":
			changes = !field.Value.Empty() && slices.ContainsFunc(applied, func(file manifest.File) bool { return file.HasClusterRole })
		case "patches", "patchesJson6902":
			changes = slices.ContainsFunc(field.Value.Items(), mayTargetPolicy)
		case "patchesStrategicMerge", "replacements", "transformers", "components", "namePrefix", "nameSuffix":
			changes = !field.Value.Empty()
		}
		if changes {
			problems.Warnf(field.Key.Position(), "%s can change the policy, but --policy loads the files as they are: %s", field.Name, fix)
		}
	}
}

// mayTargetPolicy is false only for a patch that names another kind. That name may be a regular expression.
func mayTargetPolicy(patch document.Value) bool {
	kind := patch.Fields().Get("target").Fields().Get("kind").Text()
	return kind == "" || kind != regexp.QuoteMeta(kind) || manifest.Reads(kind)
}
