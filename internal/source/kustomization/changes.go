package kustomization

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// changesPolicy tells whether one field of a kustomization may add policy, or change that in the files which it applies.
func (c *checker) changesPolicy(k *kustomization, field document.Field, applied []File) bool {
	switch field.Name {
	case "helmCharts", "helmChartInflationGenerator", "generators":
		return true
	}
	if !slices.ContainsFunc(applied, func(file File) bool { return file.HasPolicy }) {
		return false
	}
	switch value := field.Value; field.Name {
	case "namespace":
		return value.Text() != "" && slices.ContainsFunc(applied, func(file File) bool { return file.Namespaces.Clone().Delete(value.Text()).Len() > 0 })
	case "commonLabels":
		return c.changesAggregation(value, applied)
	case "labels":
		return slices.ContainsFunc(value.Items(), func(item document.Value) bool { return c.changesAggregation(item.Fields().Get("pairs"), applied) })
	case "patches", "patchesJson6902", "patchesStrategicMerge":
		return slices.ContainsFunc(value.Items(), func(patch document.Value) bool { return c.patchesPolicy(k, patch) })
	case "replacements":
		return slices.ContainsFunc(value.Items(), func(item document.Value) bool {
			targets := item.Fields().Get("targets").Items()
			return len(targets) == 0 || slices.ContainsFunc(targets, func(target document.Value) bool { return c.maySelectPolicy(target.Fields().Get("select")) })
		})
	case "namePrefix", "nameSuffix":
		return value.Text() != ""
	case "transformers", "components", "vars":
		return true
	}
	return false
}

// changesAggregation knows the selectors of built-in roles, and of a cluster's, by their usual name.
func (c *checker) changesAggregation(labels document.Value, applied []File) bool {
	return slices.ContainsFunc(applied, func(file File) bool { return file.HasClusterRole }) &&
		slices.ContainsFunc(labels.Fields().All, func(label document.Field) bool {
			for _, file := range c.loaded {
				if slices.Contains(file.SelectedLabels, label.Name) {
					return true
				}
			}
			return strings.Contains(label.Name, "aggregate")
		})
}

// patchesPolicy is false only for a patch that is plainly for another kind, by its target or else by its own text.
func (c *checker) patchesPolicy(k *kustomization, patch document.Value) bool {
	path, text := patch.Text(), patch.Text()
	if fields := patch.Fields(); fields.Get("target").Present() {
		return c.maySelectPolicy(fields.Get("target"))
	} else if patch.IsMapping() {
		path, text = fields.Get("path").Text(), fields.Get("patch").Text()
	}
	if file, loaded := c.loaded[filepath.Join(k.dir, path)]; loaded {
		return file.HasPolicy
	}
	objects := document.ParseFile("", []byte(text), new(problem.List))
	return len(objects) == 0 || slices.ContainsFunc(objects, c.maySelectPolicy)
}

// maySelectPolicy knows that a selector's kind may be a regular expression.
func (c *checker) maySelectPolicy(selector document.Value) bool {
	kind := selector.Fields().Get("kind").Text()
	return kind == "" || kind != regexp.QuoteMeta(kind) || c.isPolicy(kind)
}
