package manifest

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/policies"
)

// objectKey has an empty namespace for a cluster-wide object.
type objectKey struct{ namespace, name string }

// checkDuplicates refuses an object that is defined twice: which one kubectl
// would leave standing depends on the order in which it is given the files.
func (o *Objects) checkDuplicates(reader *files.Reader) {
	denyRules := o.DenyRules
	if reader.IsSecondTry() {
		o.RBAC.Roles, o.RBAC.Bindings = WithoutMoved(o.RBAC.Roles, reader, &o.Problems), WithoutMoved(o.RBAC.Bindings, reader, &o.Problems)
		o.Grants, o.Graph = WithoutMoved(o.Grants, reader, &o.Problems), WithoutMoved(o.Graph, reader, &o.Problems)
		o.Teams = WithoutMoved(o.Teams, reader, &o.Problems)
		// Both versions of a deny rule hold.
		denyRules = WithoutMoved(slices.Clone(denyRules), reader, &o.Problems)
	}
	reportDuplicates(o.RBAC.Roles, &o.Problems, func(r *rbac.Role) objectKey { return objectKey{r.Namespace, r.Name} })
	reportDuplicates(o.RBAC.Bindings, &o.Problems, func(b *rbac.Binding) objectKey { return objectKey{b.Namespace, b.Name} })
	reportDuplicates(denyRules, &o.Problems, func(r objects.DenyRule) objectKey { return objectKey{name: r.Name} })
	reportDuplicates(o.Grants, &o.Problems, func(g objects.Grant) objectKey { return objectKey{name: g.Name} })
	reportDuplicates(o.Teams, &o.Problems, func(t *objects.Team) objectKey { return objectKey{name: t.Name} })
	reportDuplicates(o.Graph, &o.Problems, func(g *node.Object) objectKey { return objectKey{name: g.Source().Object} })
}

type sourced interface{ Source() engines.Source }

// WithoutMoved drops each object of a held file that another file has too, with a warning that names
// both. A file that loads must not be blamed for what a broken one only used to say.
func WithoutMoved[T sourced](all []T, reader *files.Reader, problems *problem.List) []T {
	places := map[string]engines.Source{}
	for _, object := range all {
		if source := object.Source(); places[source.Object].File == "" || !reader.Holds(source.File) {
			places[source.Object] = source
		}
	}
	return slices.DeleteFunc(all, func(object T) bool {
		source := object.Source()
		now := places[source.Object]
		if now == source || !reader.Holds(source.File) {
			return false
		}
		*problems = append(*problems, problem.Problem{Position: objects.PositionOf(now), Message: source.Object + " has moved here", Warning: true, Other: source.File})
		return true
	})
}

func reportDuplicates[T sourced](all []T, problems *problem.List, keyOf func(T) objectKey) {
	seen := make(map[objectKey]T, len(all))
	for _, object := range all {
		key := keyOf(object)
		first, twice := seen[key]
		if !twice {
			seen[key] = object
		} else if source := object.Source(); key.name != "" && source.Object == first.Source().Object {
			problems.Conflictf(objects.PositionOf(source), first.Source().File,
				"%s is already defined at %s: remove or rename one", source.Object, objects.PositionOf(first.Source()))
		}
	}
}

// BuiltinRoles returns the ClusterRoles that ship in the binary.
func BuiltinRoles(version engines.KubernetesVersion) []*rbac.Role {
	roles := new(Loader).Parse("", []byte(policies.ForVersion(policies.Roles(), version))).RBAC.Roles
	for _, role := range roles {
		role.Line = 0
	}
	return roles
}
