package snapshot

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
)

// Cluster is a cluster's objects at one moment. The zero value has none.
type Cluster struct {
	// Refusal, if set, is why the objects must not be relied on.
	Refusal error

	rbac     rbac.Policy
	warnings problem.List
	graph    node.Authorizer
	digest   [sha256.Size]byte
}

// With returns the cluster after its next update.
func (c Cluster) With(update cluster.Update) Cluster {
	if update.RBAC != nil {
		c.rbac, c.warnings = *update.RBAC, update.Warnings
	}
	c.graph, c.digest = *c.graph.With(update.Removed, update.Added), update.Digest
	return c
}

// merged has the engines that take objects from both the files and a cluster. Each is nil unless it is in the chain.
type merged struct {
	cluster Cluster
	graph   *node.Authorizer
	rbac    *mergedRBAC
	grants  *grant.Authorizer
}

// mergedRBAC has either an engine or an error.
type mergedRBAC struct {
	engine   *rbac.Authorizer
	warnings problem.List
	err      error
}

// merge is one run of Compile. An object that has not changed keeps its identity, in a file and in
// a cluster. So if an earlier snapshot had equal lists of them, its engine still holds.
type merge struct {
	merged
	files   *Files
	earlier []*Built

	problems, clusterWarnings problem.List
	refusal                   error
}

func newMerge(f *Files, cluster Cluster, earlier []*Built) *merge {
	m := &merge{merged: merged{cluster: cluster}, files: f}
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

func (m *merge) rbacEngine() inspect.Engine {
	// Broken objects would only draw a second, vaguer complaint from the engine.
	if len(m.files.objects.Problems.Errors()) > 0 {
		return engines.AlwaysDeny{}
	}
	if m.rbac = m.earlierRBAC(); m.rbac == nil {
		m.rbac = mergeRBAC(m.files.rbac(), m.cluster.rbac)
	}
	if m.rbac.err != nil {
		m.blame(m.rbac.err)
		return engines.AlwaysDeny{}
	}
	m.warn(m.cluster.warnings)
	m.warn(m.rbac.warnings)
	return m.rbac.engine
}

func (m *merge) earlierRBAC() *mergedRBAC {
	same := func(a, b rbac.Policy) bool {
		return slices.Equal(a.Roles, b.Roles) && slices.Equal(a.Bindings, b.Bindings)
	}
	for _, s := range m.earlier {
		if s.merged.rbac != nil && same(s.Files.rbac(), m.files.rbac()) && same(s.merged.cluster.rbac, m.cluster.rbac) {
			return s.merged.rbac
		}
	}
	return nil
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
	return &mergedRBAC{engine: engine, warnings: warnings}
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

// grantEngine comes after rbacEngine, which has its ClusterRoles.
func (m *merge) grantEngine() inspect.Engine {
	if len(m.files.grants) == 0 || m.rbac == nil || m.rbac.err != nil {
		return nil
	}
	for _, s := range m.earlier {
		if s.merged.rbac == m.rbac && s.merged.grants != nil && slices.Equal(s.Files.grants, m.files.grants) {
			m.grants = s.merged.grants
		}
	}
	if m.grants == nil {
		var err error
		if m.grants, err = grant.New(m.files.grants, m.rbac.engine); err != nil {
			m.problems.Errorf(problem.Position{}, "%v", err)
			return nil
		}
	}
	m.warn(objects.CheckGrantedRoles(m.grants))
	return m.grants
}
