package access

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// builder turns engines into rows.
type builder struct {
	rows     []*Row
	subjects subjectLists
	shared   map[roleKey]*Rules
	masks    map[*rbac.Role]policyrule.Mask
}

// roleKey has an empty namespace for a ClusterRole.
type roleKey struct{ namespace, name string }

func build(parts []func(*builder)) []*Row {
	b := &builder{shared: map[roleKey]*Rules{}, masks: map[*rbac.Role]policyrule.Mask{}}
	for _, add := range parts {
		add(b)
	}
	for i, row := range b.rows {
		row.Position = i
	}
	return b.rows
}

func (b *builder) privileged(groups engines.PrivilegedGroups) {
	all := []string{"*"}
	rules := spelt(false, rbacv1.PolicyRule{Verbs: all, APIGroups: all, Resources: all}, rbacv1.PolicyRule{Verbs: all, NonResourceURLs: all})
	for _, group := range groups {
		b.rows = append(b.rows, &Row{
			Engine: groups.EngineName(), Source: engines.Source{Object: "--privileged-groups"},
			Subjects: []Subject{{Groups: []string{group}}}, Namespaces: all, Rules: rules,
		})
	}
}

func (b *builder) bindings(z *rbac.Authorizer) {
	rows, namespaces := make([]Row, len(z.Policy().Bindings)), map[string][]string{}
	for i, binding := range z.Policy().Bindings {
		namespace := binding.Namespace
		if binding.Cluster {
			namespace = Everywhere
		}
		if namespaces[namespace] == nil {
			namespaces[namespace] = []string{namespace}
		}
		row := &rows[i]
		*row = Row{Engine: z.EngineName(), Source: binding.Source(), Subjects: b.subjects.of(binding.Subjects, binding.Namespace), Namespaces: namespaces[namespace], Binding: binding}
		key := roleKey{name: binding.RoleRef.Name}
		if binding.RoleRef.Kind != "ClusterRole" {
			key.namespace = binding.Namespace
		}
		if b.shared[key] == nil {
			roles, exists := z.Resolve(binding.Namespace, binding.RoleRef)
			b.shared[key] = b.rulesOf(binding.RoleRef.Kind+" "+key.name, roles, exists)
		}
		row.Rules = b.shared[key]
		b.rows = append(b.rows, row)
	}
}

func (b *builder) grants(z *grant.Authorizer) {
	for _, g := range z.Grants() {
		row := &Row{Engine: grant.Name, Source: g.Source(), Subjects: b.subjects.of(g.Subjects, ""), Namespaces: g.Namespaces, Names: g.Names, Grant: g}
		roles, exists := z.RolesOf(g)
		if key := (roleKey{name: g.ClusterRole}); key.name == "" {
			row.Rules = b.rulesOf("", roles, exists)
		} else if row.Rules = b.shared[key]; row.Rules == nil {
			row.Rules = b.rulesOf("ClusterRole "+key.name, roles, exists)
			b.shared[key] = row.Rules
		}
		b.rows = append(b.rows, row)
	}
}

func (b *builder) rulesOf(name string, roles []*rbac.Role, exists bool) *Rules {
	rules := &Rules{Name: name, Roles: roles, Missing: !exists}
	for _, role := range roles {
		if _, known := b.masks[role]; !known {
			for i := range role.Rules {
				b.masks[role] |= policyrule.MaskOfRule(&role.Rules[i].PolicyRule)
			}
		}
		rules.mask |= b.masks[role]
	}
	return rules
}

// spelt returns rules that are in no role.
func spelt(withSubresources bool, list ...rbacv1.PolicyRule) *Rules {
	role := new(rbac.Role)
	rules := &Rules{Roles: []*rbac.Role{role}, WithSubresources: withSubresources}
	for _, rule := range list {
		role.Rules = append(role.Rules, rbac.Rule{PolicyRule: rule})
		rules.mask |= policyrule.MaskOfRule(&rule)
	}
	if withSubresources {
		rules.mask = ^policyrule.Mask(0)
	}
	return rules
}

// listedRows returns false for an engine that does not list its grants.
func listedRows(engine engines.Engine) (rows []*Row, lists bool) {
	grants := inspect.Of(engine).Grants
	if grants == nil {
		return nil, false
	}
	for g := range grants {
		row := &Row{Engine: inspect.Name(engine), Source: g.Source, Namespaces: []string{g.Namespace}, Rules: spelt(g.WithSubresources, g.Rule)}
		row.Rules.Roles[0].Rules[0].Line = g.Source.Line
		switch {
		case g.Group != "":
			row.Subjects = []Subject{{g.User, []string{g.Group}}}
		case g.User != "":
			row.Subjects = []Subject{{User: g.User}}
		default:
			continue
		}
		rows = append(rows, row)
	}
	return rows, true
}
