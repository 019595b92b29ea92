// Package teams decides what counts of the policy that others than the platform have written: the
// teams' folders, and a cluster's Teams, Grants, DenyRules and RouteMaps. Whatever one team
// writes, what comes out bears only on its own namespaces and hosts.
package teams

import (
	"crypto/sha256"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// Policy is objects that are ready for the engines.
type Policy struct {
	RBAC      rbac.Policy
	Grants    []*grant.Grant
	DenyRules []*deny.Rule
}

func (p *Policy) add(more *Policy) {
	p.RBAC.Roles = append(p.RBAC.Roles, more.RBAC.Roles...)
	p.RBAC.Bindings = append(p.RBAC.Bindings, more.RBAC.Bindings...)
	p.Grants = append(p.Grants, more.Grants...)
	p.DenyRules = append(p.DenyRules, more.DenyRules...)
}

// Part is one file of a folder, or one object of a cluster.
type Part struct {
	// Path is a directory's if that could not be read, and empty in a cluster.
	Path   string
	Digest [sha256.Size]byte
	Policy
	// Written are the DenyRules, with what is checked against routes.
	Written []objects.DenyRule
	Maps    []*routes.Map
	Teams   []*objects.Team
	// Loaded counts its objects.
	Loaded int
	// Cost is toward budget.ReadingLimit.
	Cost int64
	// Problems are those that show without the platform's policy. With an error, the part is not fit for use.
	Problems problem.List
}

func hasError(problems problem.List) bool {
	return slices.ContainsFunc(problems, func(p problem.Problem) bool { return !p.Warning })
}

// Folder is one team's files. It keeps its identity for as long as they do not change.
type Folder struct {
	Name, Path string
	// Digest covers the files' paths, contents and problems.
	Digest [sha256.Size]byte
	Parts  []*Part
	// Spelling is advice, which only lint asks for.
	Spelling problem.List
}

// State says how much of what a team wrote is in force.
type State string

// The states of a team.
const (
	// Whole is a folder without errors. A cluster's objects may still have some.
	Whole State = "whole"
	// Held is the last whole folder, less what the files that load take away.
	Held State = "held"
	// Closed refuses everyone in the team's namespaces and on its hosts, since it has no good version.
	Closed State = "closed"
	// Unknown is a folder that no Team is named like. Nothing in it counts.
	Unknown State = "unknown"
)

// Status is how one team stands.
type Status struct {
	Name string
	// Team is nil if the State is Unknown.
	Team *objects.Team
	// Folder is nil if it has none.
	Folder *Folder
	State  State
	// Problems are those of its folder, and then of the cluster's objects in its namespaces, which have no file.
	Problems problem.List
}

// Version is all that the teams and a cluster add to the platform's policy, with the platform's own routes among the Routes.
type Version struct {
	Policy
	Routes *routes.Map
}
