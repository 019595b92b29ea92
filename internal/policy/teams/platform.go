package teams

import (
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
)

// Platform is the policy that teams are held to.
type Platform struct {
	// Revision covers the platform's files and the flags.
	Revision string
	// Teams and Maps are those of its files, and do not conflict.
	Teams []*objects.Team
	Maps  []*routes.Map
	RBAC  *RBAC
	// Privileged are the subjects that no deny rule applies to.
	Privileged    []rbacv1.Subject
	RootNamespace string
	// Strict makes the warnings about a folder errors.
	Strict bool
	// Parse reads a cluster's object.
	Parse func(*cluster.Object, manifest.Origin) *Part
	// CheckSlips reports the words of deny rules that no request on these routes has.
	CheckSlips func([]objects.DenyRule, []*routes.Map, *problem.List)
}

func (p *Platform) judge(problems problem.List) problem.List {
	for i := range problems {
		problems[i].Warning = problems[i].Warning && !p.Strict
	}
	return problems
}

// RBAC is the roles and bindings of the platform's files and of a cluster.
type RBAC struct {
	*rbac.Authorizer
	bindings func() map[objectName]*rbac.Binding
}

// NewRBAC does no work until a team has a binding.
func NewRBAC(engine *rbac.Authorizer) *RBAC {
	return &RBAC{engine, sync.OnceValue(func() map[objectName]*rbac.Binding {
		byName := map[objectName]*rbac.Binding{}
		for _, b := range engine.Policy().Bindings {
			if !b.Cluster {
				byName[objectName{b.Namespace, b.Name}] = b
			}
		}
		return byName
	})}
}

// resolve warns if the role is missing.
func (r *RBAC) resolve(giver func() engines.Source, namespace string, ref rbacv1.RoleRef, problems *problem.List) []*rbac.Role {
	roles, exists := r.Resolve(namespace, ref)
	if !exists {
		problems.Warnf(objects.PositionOf(giver()), "%s: %s %q does not exist, so it grants nothing", giver().Object, ref.Kind, ref.Name)
	}
	return roles
}
