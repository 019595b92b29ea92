package manifest

import (
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/kustomization"
)

func checkKustomizations(reader *files.Reader, roots []string, parsed []*parsedFile) problem.List {
	return kustomization.Check(reader, roots, reads, func(yield func(kustomization.File) bool) {
		for _, file := range parsed {
			if !yield(describe(file.path, file.batches...)) {
				return
			}
		}
	})
}

// CheckKustomizations is for a tree whose files were each read with Parse. Load checks its own.
func CheckKustomizations(reader *files.Reader, root string, byPath map[string]*Objects) problem.List {
	var parsed []*parsedFile
	for path, objects := range byPath {
		parsed = append(parsed, &parsedFile{path: path, batches: []*Objects{objects}})
	}
	return checkKustomizations(reader, []string{root}, parsed)
}

func describe(path string, batches ...*Objects) kustomization.File {
	file := kustomization.File{Path: path, Namespaces: sets.New[string]()}
	for _, batch := range batches {
		file.HasPolicy = file.HasPolicy || len(batch.RBAC.Roles)+len(batch.RBAC.Bindings)+len(batch.Graph)+len(batch.DenyRules)+len(batch.Grants)+len(batch.APIKeys) > 0
		file.Namespaces.Insert(batch.accountNamespaces...)
		for _, role := range batch.RBAC.Roles {
			file.Namespaces.Insert(role.Namespace)
			file.HasClusterRole = file.HasClusterRole || role.Cluster
			file.SelectedLabels = append(file.SelectedLabels, selectedLabels(role)...)
		}
		for _, binding := range batch.RBAC.Bindings {
			file.Namespaces.Insert(binding.Namespace)
			for _, subject := range binding.Subjects {
				// Kustomize moves a subject of this name, though no manifest defines it.
				if subject.Kind == rbacv1.ServiceAccountKind && subject.Name == "default" {
					file.Namespaces.Insert(subject.Namespace)
				}
			}
		}
	}
	file.Namespaces.Delete("")
	return file
}

func selectedLabels(role *rbac.Role) (keys []string) {
	for _, selector := range role.Aggregates {
		keys = slices.AppendSeq(keys, maps.Keys(selector.MatchLabels))
		for _, expression := range selector.MatchExpressions {
			keys = append(keys, expression.Key)
		}
	}
	return keys
}
