package unused

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// isStock tells what Kubernetes itself binds, and would bind again.
func isStock(h access.Held) bool {
	return isStockBinding(h.Row) && isStockSubject(h.Rules.Name, h.Subject().Key())
}

// isStockBinding goes by more than the prefix, so that "system:backup" of cluster-admin is not taken for one.
func isStockBinding(row *access.Row) bool {
	b := row.Binding
	if b == nil || slices.ContainsFunc(row.Rules.Roles, func(r *rbac.Role) bool { return r.Name == b.RoleRef.Name && !access.IsStockRole(r) }) {
		return false
	}
	if b.Cluster && b.Name == "cluster-admin" {
		return b.RoleRef.Name == b.Name
	}
	return strings.HasPrefix(b.Name, "system:") && (b.Name == b.RoleRef.Name || b.Name == "system::"+b.RoleRef.Name) &&
		(b.Cluster || b.Namespace == "kube-system" || b.Namespace == "kube-public")
}

// isStockSubject tells Kubernetes' own subjects from those that someone added to its binding.
func isStockSubject(roleName string, s policyrule.Subject) bool {
	if roleName == "ClusterRole cluster-admin" {
		return s == policyrule.Subject{Name: "system:masters", Group: true}
	}
	if namespace, _, ok := builtin.SplitServiceAccount(s.Name); ok {
		return namespace == "kube-system"
	}
	// Kubernetes gives only these few roles to groups that anyone may be in.
	role := strings.TrimPrefix(roleName, "ClusterRole system:")
	switch s.Name {
	case attributes.Anonymous:
		return false
	case attributes.AllUnauthenticated:
		return role == "public-info-viewer"
	case attributes.AllAuthenticated:
		return role == "public-info-viewer" || role == "discovery" || role == "basic-user"
	case access.AccountsGroup:
		return role == "service-account-issuer-discovery" || role == "cluster-trust-bundle-discovery"
	}
	return strings.HasPrefix(s.Name, "system:") && !strings.HasPrefix(s.Name, access.AccountsGroup+":")
}
