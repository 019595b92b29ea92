package rbac

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/engines"
)

// Policy is the objects that an Authorizer is built from. They must not be
// changed afterwards.
type Policy struct {
	Roles    []*Role
	Bindings []*Binding
}

// Role is a Role or a ClusterRole.
type Role struct {
	// Cluster marks a ClusterRole. Any other role needs a Namespace.
	Cluster   bool
	Namespace string
	Name      string
	Labels    map[string]string
	Rules     []Rule
	// Aggregates, if not empty, replaces Rules with those of the ClusterRoles
	// that match any of these selectors.
	Aggregates []metav1.LabelSelector
	// File and Line tell where the role was written, if in a file, and Team by whom.
	File, Team string
	Line       int
}

// Rule is one rule of a role.
type Rule struct {
	rbacv1.PolicyRule
	// Line is in the file of the role that the rule was written in.
	Line int
}

// Binding is a RoleBinding or a ClusterRoleBinding.
type Binding struct {
	// Cluster marks a ClusterRoleBinding. Any other binding needs a Namespace.
	Cluster   bool
	Namespace string
	Name      string
	RoleRef   rbacv1.RoleRef
	Subjects  []rbacv1.Subject
	// Stock marks one that a cluster makes for itself. Outside a review, its "/api/*", "/apis/*"
	// and "/openapi/*" cover only Kubernetes' discovery, since on a backend they may be anything.
	Stock bool
	// File and Line tell where the binding was written, if in a file, and Team by whom.
	File, Team string
	Line       int
}

// Source names the role and its place.
func (r *Role) Source() engines.Source {
	if r.Cluster {
		return engines.Source{Object: "ClusterRole " + r.Name, File: r.File, Line: r.Line}
	}
	return engines.Source{Object: "Role " + r.Namespace + "/" + r.Name, File: r.File, Line: r.Line, Team: r.Team}
}

// Source names the binding and its place.
func (b *Binding) Source() engines.Source {
	if b.Cluster {
		return engines.Source{Object: "ClusterRoleBinding " + b.Name, File: b.File, Line: b.Line}
	}
	return engines.Source{Object: "RoleBinding " + b.Namespace + "/" + b.Name, File: b.File, Line: b.Line, Team: b.Team}
}

// roleKey has an empty namespace for a ClusterRole.
type roleKey struct{ namespace, name string }

func (r *Role) key() roleKey {
	if r.Cluster {
		return roleKey{name: r.Name}
	}
	return roleKey{r.Namespace, r.Name}
}

// scope is the namespace that the binding grants in, or empty for all.
func (b *Binding) scope() string {
	if b.Cluster {
		return ""
	}
	return b.Namespace
}
