package snapshot

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/teams"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
)

// Cluster is a cluster's objects at one moment. The zero value has none.
type Cluster struct {
	// Refusal, if set, is why the objects must not be relied on.
	Refusal error

	rbac     rbac.Policy
	warnings problem.List
	own      []*cluster.Object
	graph    node.Authorizer
	digest   [sha256.Size]byte
}

// With returns the cluster after its next update.
func (c Cluster) With(update cluster.Update) Cluster {
	if update.RBAC != nil {
		c.rbac, c.warnings = *update.RBAC, update.Warnings
	}
	if update.Own != nil {
		c.own = update.Own
	}
	c.graph, c.digest = *c.graph.With(update.Removed, update.Added), update.Digest
	return c
}

// merged has the engines that take objects from the files, the teams and a cluster. Each is nil unless it is in the chain.
type merged struct {
	cluster Cluster
	graph   *node.Authorizer
	// base is RBAC without the teams' objects, and rbac with them.
	base   *mergedRBAC
	rbac   *rbac.Authorizer
	grants *grant.Authorizer
	denier *deny.Authorizer
	added  *teams.Version
}

// mergedRBAC has either an engine or an error.
type mergedRBAC struct {
	*teams.RBAC
	warnings problem.List
	err      error
}

// merge is one run of Compile. An object that has not changed keeps its identity, in a file and in
// a cluster. So if an earlier snapshot had equal lists of them, its engine still holds.
type merge struct {
	merged
	files   *Files
	earlier []*Built
	// served is what the snapshot in use made of the teams, and admitted what this one does.
	served, admitted *teams.Admission

	problems, clusterWarnings problem.List
	refusal                   error
}

func newMerge(f *Files, cluster Cluster, earlier []*Built) *merge {
	m := &merge{merged: merged{cluster: cluster}, files: f}
	if len(earlier) > 0 && earlier[0] != nil {
		m.served = earlier[0].Teams
	}
	for _, s := range earlier {
		for ; s != nil; s = s.newer {
			m.earlier = append(m.earlier, s)
		}
	}
	return m
}

func (m *merge) engines() (chain engines.Union) {
	for _, link := range m.files.chain {
		engine := link.engine
		if link.merge != nil {
			engine = link.merge(m)
		}
		if engine != nil {
			chain = append(chain, engine)
		}
	}
	return chain
}

// warn is for what a cluster has a say in, such as whether a role exists.
func (m *merge) warn(warnings problem.List) {
	if m.files.options.Cluster.Enabled() {
		m.clusterWarnings = append(m.clusterWarnings, warnings...)
	} else {
		m.problems = append(m.problems, warnings...)
	}
}

func (m *merge) nodeEngine() inspect.Engine {
	own := m.files.objects.Graph
	for _, s := range m.earlier {
		if s.merged.graph != nil && s.merged.cluster.digest == m.cluster.digest && slices.Equal(s.Files.objects.Graph, own) {
			m.graph = s.merged.graph
			return m.graph
		}
	}
	m.graph = m.cluster.graph.With(nil, own).Emulating(m.files.options.Policy.EmulatedVersion)
	return m.graph
}

// mergeBase leaves base nil after an error.
func (m *merge) mergeBase() {
	// Broken objects would only draw a second, vaguer complaint from the engine.
	if len(m.files.objects.Problems.Errors()) > 0 {
		return
	}
	base := m.earlierBase()
	if base == nil {
		base = mergeRBAC(m.files.rbac(), m.cluster.rbac)
	}
	if base.err != nil {
		m.blame(base.err)
		return
	}
	if m.base = base; slices.Contains(m.files.modes, authzconfig.TypeRBAC) {
		m.warn(m.cluster.warnings)
		m.warn(base.warnings)
	}
}

func samePolicy(a, b rbac.Policy) bool {
	return slices.Equal(a.Roles, b.Roles) && slices.Equal(a.Bindings, b.Bindings)
}

func (m *merge) earlierBase() *mergedRBAC {
	for _, s := range m.earlier {
		if s.merged.base != nil && samePolicy(s.Files.rbac(), m.files.rbac()) && samePolicy(s.merged.cluster.rbac, m.cluster.rbac) {
			return s.merged.base
		}
	}
	return nil
}

// admit comes before any engine, since the teams add to several.
func (m *merge) admit(newest bool) {
	f := m.files
	m.added = &teams.Version{Routes: f.routes}
	if f.hasTeams() || slices.Contains(f.modes, authzconfig.TypeRBAC) {
		m.mergeBase()
	}
	switch {
	case !f.hasTeams():
		return
	case m.base == nil:
		// This snapshot allows nothing, and the next one needs the last good versions.
		m.admitted = m.served
		// Without the teams' routes, a public route of the platform's would serve their hosts.
		if m.refusal != nil {
			m.added.Routes = nil
		}
		return
	case m.admitted == nil:
		others := make([]*teams.Admission, len(m.earlier))
		for i, s := range m.earlier {
			others[i] = s.Teams
		}
		m.admitted = teams.Admit(f.platform(m.base.RBAC), f.folders.all, m.cluster.own, m.served, others...)
	}
	if m.added = m.admitted.Served; newest {
		m.added = m.admitted.Newest
	}
}

func (m *merge) denyEngine() inspect.Engine {
	rules := slices.Concat(m.files.denyRules, m.added.DenyRules)
	if len(rules) == 0 {
		return nil
	}
	for _, s := range m.earlier {
		if s.merged.denier != nil && slices.Equal(s.merged.denier.Rules(), rules) {
			m.denier = s.merged.denier
			return m.denier
		}
	}
	m.denier = deny.New(rules)
	return m.denier
}

func (m *merge) rbacEngine() inspect.Engine {
	if m.base == nil {
		return engines.AlwaysDeny{}
	}
	added := m.added.RBAC
	if m.rbac = m.base.Authorizer; len(added.Roles)+len(added.Bindings) == 0 {
		return m.rbac
	}
	for _, s := range m.earlier {
		if s.merged.base == m.base && s.merged.rbac != nil && samePolicy(s.merged.added.RBAC, added) {
			m.rbac = s.merged.rbac
			return m.rbac
		}
	}
	own := m.base.Policy()
	var err error
	if m.rbac, err = rbac.New(rbac.Policy{Roles: slices.Concat(own.Roles, added.Roles), Bindings: slices.Concat(own.Bindings, added.Bindings)}); err != nil {
		m.refusal = fmt.Errorf("merge the teams' RBAC objects: %w", err)
		return engines.AlwaysDeny{}
	}
	return m.rbac
}

// grantEngine comes after rbacEngine. Grants name only ClusterRoles, which no team has.
func (m *merge) grantEngine() inspect.Engine {
	all := m.files.grants
	if len(m.added.Grants) > 0 {
		all = slices.Concat(all, m.added.Grants)
	}
	if len(all) == 0 || m.base == nil {
		return nil
	}
	for _, s := range m.earlier {
		if s.merged.base == m.base && s.merged.grants != nil && slices.Equal(s.merged.grants.Grants(), all) {
			m.grants = s.merged.grants
		}
	}
	if m.grants == nil {
		var err error
		if m.grants, err = grant.New(all, m.base.Authorizer); err != nil {
			m.problems.Errorf(problem.Position{}, "%v", err)
			return nil
		}
	}
	m.warn(objects.CheckGrantedRoles(m.files.grants, m.grants))
	return m.grants
}

func (f *Files) rbac() rbac.Policy {
	return rbac.Policy{Roles: f.roles, Bindings: f.objects.RBAC.Bindings}
}

// blame makes an error the files' only if their roles draw it alone. Files that a cluster's
// roles had put in the wrong would be held back, along with what they revoke.
func (m *merge) blame(err error) {
	if m.files.options.Cluster.Enabled() {
		m.refusal = fmt.Errorf("merge the cluster's RBAC objects: %w", err)
		if _, err = rbac.New(rbac.Policy{Roles: m.files.roles}); err == nil {
			return
		}
	}
	located := problem.List{{Message: err.Error()}}
	errors.As(err, &located)
	m.problems = append(m.problems, located...)
}

// mergeRBAC lays files over a cluster.
func mergeRBAC(fromFiles, fromCluster rbac.Policy) *mergedRBAC {
	roles, hidingRoles := overlay(fromFiles.Roles, fromCluster.Roles)
	bindings, hidingBindings := overlay(fromFiles.Bindings, fromCluster.Bindings)
	engine, err := rbac.New(rbac.Policy{Roles: roles, Bindings: bindings})
	if err != nil {
		return &mergedRBAC{err: err}
	}
	var warnings problem.List
	for _, own := range slices.Concat(hidingRoles, hidingBindings) {
		warnings.Warnf(objects.PositionOf(own), "%s hides the cluster's: changes to that one have no effect here", own.Object)
	}
	objects.CheckReferences(engine, &warnings)
	return &mergedRBAC{RBAC: teams.NewRBAC(engine), warnings: warnings}
}

// overlay returns the upper objects, then the lower ones that they do not redefine. hiding are the upper ones that do.
func overlay[T interface{ Source() engines.Source }](upper, lower []T) (all []T, hiding []engines.Source) {
	if len(upper) == 0 || len(lower) == 0 {
		return slices.Concat(upper, lower), nil
	}
	defined := make(map[string]T, len(upper))
	for _, object := range upper {
		defined[object.Source().Object] = object
	}
	all = slices.Grow(slices.Clip(upper), len(lower))
	for _, object := range lower {
		if own, hidden := defined[object.Source().Object]; hidden {
			hiding = append(hiding, own.Source())
		} else {
			all = append(all, object)
		}
	}
	return all, hiding
}
