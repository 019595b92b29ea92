package access

import (
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/teams"
)

// Owner returns the team that owns a namespace, or all that a pattern matches, or else nothing.
func (t *Table) Owner(namespace string) string {
	if t.TeamOf == nil {
		return ""
	}
	return t.TeamOf(SamplePattern(namespace))
}

// Team returns nil if no Team has the name.
func (t *Table) Team(name string) *objects.Team {
	all := t.Teams.All()
	if i, found := slices.BinarySearchFunc(all, name, func(s teams.Status, name string) int { return strings.Compare(s.Name, name) }); found {
		return all[i].Team
	}
	return nil
}

// MaxRules returns those of a team's maxRole.
func (t *Table) MaxRules(team *objects.Team) *Rules {
	rules := &Rules{Name: "ClusterRole " + team.MaxRole}
	if t.RBAC != nil {
		rules.Roles, _ = t.RBAC.Resolve("", rbacv1.RoleRef{Kind: "ClusterRole", Name: team.MaxRole})
	}
	return rules
}

// Grantor returns the team that may grant a question by itself, or nothing if only the platform can.
func (t *Table) Grantor(a *attributes.Attributes) string {
	team := t.Team(t.Owner(a.Namespace))
	if team == nil || !a.ResourceRequest || a.WithoutTeams || team.MaxRole != "" && !(&Row{Rules: t.MaxRules(team)}).RulesAllow(a) {
		return ""
	}
	return team.Name
}

// HeldTeams are those whose errors are why there are newer files. With none, a reload of the platform's has failed.
func (t *Table) HeldTeams() []string {
	if t.newer == nil {
		return nil
	}
	return t.Candidate.Teams
}

// In returns the table for questions in one namespace, on which another team's newer files have no bearing.
func (t *Table) In(namespace string) *Table {
	if t.newerIn(namespace) == t.newer {
		return t
	}
	alone := *t
	alone.newer = nil
	return &alone
}

func (t *Table) newerIn(namespace string) *Table {
	if held := t.HeldTeams(); len(held) > 0 && !slices.Contains(held, t.Owner(namespace)) {
		return nil
	}
	return t.newer
}

// Team returns the one that has a say in the row, as it has in the platform's binding of its Role, or nothing.
func (r *Row) Team() string {
	if i := slices.IndexFunc(r.Rules.Roles, func(role *rbac.Role) bool { return role.Team != "" }); i >= 0 {
		return r.Rules.Roles[i].Team
	}
	return r.Source.Team
}

// LimitsImpersonation tells that the question is about someone to act as, which the row allows only within its team.
func (r *Row) LimitsImpersonation(a *attributes.Attributes) bool {
	return impersonate.NamesIdentity(a.Verb) && r.Team() != ""
}

// ImpersonationLimit puts in words how far the impersonation holds that a team's row grants. It is empty if there is none.
func (r *Row) ImpersonationLimit() string {
	if r.Team() == "" {
		return ""
	}
	// No one else to act as is in a namespace.
	old := attributes.Attributes{ResourceRequest: true, Verb: impersonate.Verb, Resource: "serviceaccounts"}
	constrained := old
	constrained.Verb, constrained.APIGroup = impersonate.ServiceAccount.Verb(), authenticationv1.GroupName
	if !r.AllowsAnyName(&old) && !r.AllowsAnyName(&constrained) {
		return ""
	}
	return WithinTeam(r.Team())
}

// WithinTeam is the limit of the impersonation that a team grants.
func WithinTeam(team string) string {
	return "for requests within the namespaces of the team " + team
}

// ReachesSome is Reaches, but takes a question across namespaces for those in each one. A team's rule spares the former, and not the latter.
func (d *DenyRow) ReachesSome(a *attributes.Attributes) bool {
	if !d.Confined || a.Namespace != "" && a.Namespace != Everywhere {
		return d.Reaches(a)
	}
	one := *a
	return slices.ContainsFunc(d.Namespaces, func(namespace string) bool {
		one.Namespace = SamplePattern(namespace)
		return d.Reaches(&one)
	})
}

// AppliesIn tells whether the rule may reach a question in a namespace. The empty one is for those that have none.
func (d *DenyRow) AppliesIn(namespace string) bool {
	return len(d.Namespaces) == 0 || namespace == "" && !d.Confined || policyrule.PatternsDeny(d.Namespaces, namespace)
}
