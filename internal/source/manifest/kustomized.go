package manifest

import (
	"crypto/sha256"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/source/kustomization"
)

// Kustomized is what a tree's kustomizations mean for a load. The first try reports where they differ
// from the files. A second try goes on, since the difference must hold up no revocation.
type Kustomized struct {
	Problems problem.List
	leftOut  map[string]bool
}

// LeavesOut tells whether a file is to grant nothing: to take it out of a kustomization is to revoke it.
func (k Kustomized) LeavesOut(path string) bool { return k.leftOut[path] }

func checkKustomizations(reader *files.Reader, roots []string, parsed []*parsedFile) Kustomized {
	problems := kustomization.Check(reader, roots, reads, func(yield func(kustomization.File) bool) {
		for _, file := range parsed {
			if !yield(describe(file.path, file.batches...)) {
				return
			}
		}
	})
	if !reader.IsSecondTry() {
		return Kustomized{Problems: problems}
	}
	leftOut := map[string]bool{}
	for _, p := range problems {
		if p.LeftOut {
			leftOut[p.File] = true
			// The same bytes now mean less, so they need another revision.
			reader.Include(sha256.Sum256([]byte(p.File)))
		}
	}
	return Kustomized{leftOut: leftOut}
}

// CheckKustomizations is for a tree whose files were each read with Parse. Load checks its own.
func CheckKustomizations(reader *files.Reader, root string, byPath map[string]*Objects) Kustomized {
	var parsed []*parsedFile
	for path, objects := range byPath {
		parsed = append(parsed, &parsedFile{path: path, batches: []*Objects{objects}})
	}
	return checkKustomizations(reader, []string{root}, parsed)
}

func describe(path string, batches ...*Objects) kustomization.File {
	file := kustomization.File{Path: path, Namespaces: sets.New[string]()}
	for _, batch := range batches {
		file.HasPolicy = file.HasPolicy || len(batch.RBAC.Roles)+len(batch.RBAC.Bindings)+len(batch.Graph)+len(batch.DenyRules)+len(batch.Grants)+len(batch.APIKeys)+len(batch.Teams)+len(batch.Maps) > 0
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
