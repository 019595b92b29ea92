package unused

import (
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// writer is a subject that wrote in a namespace.
type writer struct {
	policyrule.Subject
	namespace string
}

// wrote keeps what kube-apiserver may have asked about a write, in admission or in storage.
func (u *unseen) wrote(ctx context.Context, line *decisionlog.Line) {
	write := line.Attributes(line.User())
	u.admitted(&write)
	if strings.HasPrefix(write.Verb, "delete") {
		return
	}
	// Whoever changes an object's owners must be allowed to delete it.
	if write.Verb != "create" {
		deletion := write
		deletion.Verb = "delete"
		for h := range u.Near(&deletion) {
			if h.InScope(&deletion) {
				u.keep(h, func(rule *rbacv1.PolicyRule) bool { return h.RuleAllows(rule, &deletion) })
			}
		}
	}
	// A node needs a verb of its own for a token's audience or a certificate's signer, which stands in place of the resource.
	if strings.HasPrefix(write.User.Name, "system:node:") && (write.Subresource == "token" || write.Resource == "podcertificaterequests") {
		u.keepHeld(&write.User, func(rule *rbacv1.PolicyRule) bool {
			return slices.Contains(rule.Verbs, "*") && policyrule.Lists(rule.APIGroups, write.APIGroup)
		})
	}
	switch {
	case write.APIGroup == rbacv1.GroupName:
		u.wroteRBAC(ctx, line)
	case write.APIGroup == admissionv1.GroupName && strings.Contains(write.Resource, "admissionpolic") && write.Subresource == "":
		// The writer must be allowed to read the policy's parameters, which may be any object.
		u.keepHeld(&write.User, func(rule *rbacv1.PolicyRule) bool {
			return len(rule.Resources) > 0 && policyrule.Lists(rule.Verbs, "get")
		})
	case write.APIGroup == resourcev1.GroupName && write.Resource == "resourceclaims" && write.Subresource == "status":
		// Allocating a claim, and reporting on its devices, each need a subresource that no request is for.
		u.keepHeld(&write.User, func(rule *rbacv1.PolicyRule) bool {
			lists := func(subresource string) bool {
				return policyrule.ListsResource(rule.Resources, write.Resource, subresource)
			}
			return policyrule.Lists(rule.APIGroups, write.APIGroup) && (lists(resourcev1.SubresourceBinding) || lists(resourcev1.SubresourceDriver))
		})
	case write.Resource == "serviceaccounts" && write.Subresource == "token":
		// It is the account that must be allowed to "attest", and not the caller.
		u.admitted(&attributes.Attributes{User: builtin.Authenticated(builtin.ServiceAccount(write.Namespace, write.Name)), Namespace: write.Namespace, ResourceRequest: true})
	}
}

func (u *unseen) keepHeld(user *attributes.User, maybeNeeded func(*rbacv1.PolicyRule) bool) {
	for _, h := range u.heldBySubjects(user) {
		u.keep(h, maybeNeeded)
	}
}

// admitted keeps what admission may have asked about any write of the user's in that namespace.
func (u *unseen) admitted(write *attributes.Attributes) {
	for subject := range policyrule.SubjectsOf(&write.User) {
		key := writer{subject, write.Namespace}
		if u.writers[key] {
			continue
		}
		if len(u.writers) < maxRemembered {
			u.writers[key] = true
		}
		for h := range u.Naming(subject) {
			u.keep(h, func(rule *rbacv1.PolicyRule) bool {
				// An owner's finalizers may be those of any resource.
				return askedByAdmission(rule) || slices.Contains(rule.Resources, "*") && policyrule.Lists(rule.Verbs, "update") && h.InNamespaceOf(write)
			})
		}
	}
}

// wroteRBAC is for a write to a role or a binding. Without "escalate" or "bind",
// the user had to hold all that the object grants, which may be any of its rules.
func (u *unseen) wroteRBAC(ctx context.Context, line *decisionlog.Line) {
	write := line.Attributes(line.User())
	may := func(verb, resource, name string) bool {
		a := write
		a.Verb, a.Resource, a.Name = verb, resource, name
		return u.ask(ctx, a, line)
	}
	if strings.HasSuffix(write.Resource, "roles") && may("escalate", write.Resource, write.Name) ||
		strings.HasSuffix(write.Resource, "bindings") && may("bind", "clusterroles", "") && (write.Namespace == "" || may("bind", "roles", "")) {
		return
	}
	for _, h := range u.heldBySubjects(&write.User) {
		if h.InNamespaceOf(&write) {
			u.keepWhole(h)
		}
	}
}

// askedByAdmission tells whether a rule names what no request is, such as "bind", "approve", "use" or an object's finalizers.
func askedByAdmission(rule *rbacv1.PolicyRule) bool {
	ofRequests := []string{"*", "get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "proxy"}
	return len(rule.Resources) > 0 && slices.ContainsFunc(rule.Verbs, func(verb string) bool {
		return !slices.Contains(ofRequests, verb) && !strings.HasPrefix(verb, impersonate.Verb)
	}) || slices.ContainsFunc(rule.Resources, func(resource string) bool {
		return resource == "signers" || strings.HasSuffix(resource, "/finalizers")
	})
}
