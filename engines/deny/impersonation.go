package deny

import (
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
)

// A rule that forbids acting as someone must hold whichever way the caller asks. So a check
// of constrained impersonation is also tried in the forms in which a rule may have named it.

// reachesAnotherForm is false for any other check.
func (r *Rule) reachesAnotherForm(a *attributes.Attributes) bool {
	return slices.ContainsFunc(r.forms(a), func(form attributes.Attributes) bool { return r.reachesAsAsked(&form) })
}

// forms returns nil unless a has a verb such as "impersonate:user-info". A form without a name stands for several.
func (r *Rule) forms(a *attributes.Attributes) []attributes.Attributes {
	if _, constrained := impersonate.ModeOf(a.Verb); !constrained || !a.ResourceRequest {
		return nil
	}
	asked := *a
	if asked.Name == impersonate.Any {
		asked.Name = ""
	}
	objects := []attributes.Attributes{asked}
	if a.Resource == "nodes" {
		objects = append(objects, r.nodeAsUser(asked)...)
	}
	var forms []attributes.Attributes
	for _, form := range objects {
		groups := []string{authenticationv1.GroupName, ""}
		if form.Resource == "uids" || form.Resource == "userextras" {
			groups = groups[:1] // The old verb has these there too.
		}
		for _, form.APIGroup = range groups {
			for _, form.Verb = range []string{a.Verb, impersonate.Verb} {
				forms = append(forms, form)
			}
		}
	}
	return forms
}

// nodeAsUser returns what the old verb needs in order to act as a node: its user and its group.
func (r *Rule) nodeAsUser(node attributes.Attributes) []attributes.Attributes {
	users := []string{impersonate.NodePrefix + node.Name}
	if node.Name == "" {
		// It may be any node that the rule names, but no other user.
		for _, rule := range r.Rules {
			users = append(users, rule.ResourceNames...)
		}
		users = slices.DeleteFunc(users, func(name string) bool { return !strings.HasPrefix(name, impersonate.NodePrefix) })
	}
	group, user := node, node
	group.Resource, group.Name, user.Resource = "groups", impersonate.NodesGroup, "users"
	objects := []attributes.Attributes{group}
	for _, user.Name = range users {
		objects = append(objects, user)
	}
	return objects
}
