package snapshot

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
)

// mergeRBAC lays files over a cluster. The built-in roles take no part: a
// cluster has its own, and deleting one there must not bring ours back.
func mergeRBAC(fromFiles, fromCluster rbac.Policy) (*rbac.Authorizer, problem.List, error) {
	var warnings problem.List
	policy := rbac.Policy{
		Roles:    overlay(fromFiles.Roles, fromCluster.Roles, &warnings),
		Bindings: overlay(fromFiles.Bindings, fromCluster.Bindings, &warnings),
	}
	built, err := rbac.New(policy)
	if err != nil {
		return nil, nil, err
	}
	objects.CheckReferences(policy, built, &warnings)
	for _, binding := range policy.Bindings[len(fromFiles.Bindings):] {
		warnOfBroadPaths(binding, built, &warnings)
	}
	return built, warnings, nil
}

// overlay returns the files' objects, then those of the cluster that they do not redefine.
func overlay[T interface{ Source() engines.Source }](fromFiles, fromCluster []T, warnings *problem.List) []T {
	if len(fromFiles) == 0 {
		return fromCluster
	}
	defined := make(map[string]problem.Position, len(fromFiles))
	for _, object := range fromFiles {
		source := object.Source()
		defined[source.Object] = problem.Position{File: source.File, Line: source.Line}
	}
	all := slices.Grow(slices.Clip(fromFiles), len(fromCluster))
	for _, object := range fromCluster {
		name := object.Source().Object
		if at, hidden := defined[name]; hidden {
			warnings.Warnf(at, "%s hides the cluster's: changes to that one have no effect here", name)
		} else {
			all = append(all, object)
		}
	}
	return all
}

// warnOfBroadPaths is about a cluster's own additions: a path that is harmless on kube-apiserver may be anything on another backend.
func warnOfBroadPaths(binding *rbac.Binding, built *rbac.Authorizer, warnings *problem.List) {
	i := slices.IndexFunc(binding.Subjects, isEveryone)
	if i < 0 || !binding.Cluster {
		return
	}
	var broad []string
	roles, _ := built.Resolve("", binding.RoleRef)
	for _, role := range roles {
		for _, rule := range role.Rules {
			for _, path := range rule.NonResourceURLs {
				if strings.HasSuffix(path, "*") && (!binding.Stock || !policyrule.IsDiscoveryPattern(path)) && !slices.Contains(broad, path) {
					broad = append(broad, path)
				}
			}
		}
	}
	if len(broad) > 0 {
		warnings.Warnf(problem.Position{}, "the cluster's %s opens %s to %s: if that is too wide for this backend, leave it out with --policy-binding-selector",
			binding.Source().Object, strings.Join(broad, ", "), binding.Subjects[i].Name)
	}
}

func isEveryone(s rbacv1.Subject) bool {
	return s.Kind == rbacv1.GroupKind && (s.Name == attributes.AllAuthenticated || s.Name == attributes.AllUnauthenticated) ||
		s.Kind == rbacv1.UserKind && s.Name == attributes.Anonymous
}
