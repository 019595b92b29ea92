package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
)

// Load builds one snapshot from the files and, if the options name one, from a
// cluster as it is now. It fails only if the cluster cannot be read: faults in
// the files are the snapshot's Problems.
func (b *Builder) Load(ctx context.Context) (*Built, error) {
	reader := files.NewReader()
	reader.Pipes = b.options.Pipes
	fromFiles := b.Build(reader)
	if fromFiles.Err() != nil || !b.options.Cluster.Enabled() {
		return fromFiles, nil //nolint:nilerr // The snapshot carries its own.
	}
	state, err := cluster.Read(ctx, b.options.ClusterOptions(), fromFiles.NeedsGraph())
	if err != nil {
		return nil, err
	}
	var m Merger
	m.SetFiles(fromFiles)
	m.Apply(state)
	merged, err := m.Merged()
	if err != nil {
		return nil, err
	}
	merged.Problems = slices.Concat(merged.Problems, m.Warnings()).Sorted()
	return merged, nil
}

// NeedsGraph tells whether Node is among the engines.
func (s *Built) NeedsGraph() bool {
	return slices.Contains(s.Modes, authzconfig.TypeNode) || s.newer != nil && s.newer.NeedsGraph()
}

// Merger joins a snapshot of files with a cluster's objects, and rebuilds only
// the engine that a change bears on. It is not safe for concurrent use.
type Merger struct {
	files   *Built
	cluster rbac.Policy
	digest  [sha256.Size]byte

	graph node.Authorizer
	// rbac is nil when it has to be built again, and warnings with it.
	rbac     *rbac.Authorizer
	warnings problem.List
	// newer merges the files' newer engines, if they have any.
	newer *Merger
}

// SetFiles takes a snapshot that has no errors. It must precede Merged.
func (m *Merger) SetFiles(next *Built) {
	var old fileObjects
	if m.files != nil {
		old = m.files.objects
	}
	// The objects of unchanged files keep their identity from load to load.
	if !slices.Equal(old.graph, next.objects.graph) {
		m.graph = *m.graph.With(old.graph, next.objects.graph)
	}
	if !slices.Equal(old.rbac.Roles, next.objects.rbac.Roles) || !slices.Equal(old.rbac.Bindings, next.objects.rbac.Bindings) {
		m.rbac = nil
	}
	m.files, m.graph = next, *m.graph.Emulating(next.EmulatedVersion)
	if next.newer == nil {
		m.newer = nil
		return
	}
	if m.newer == nil {
		m.newer = new(*m)
	}
	m.newer.SetFiles(next.newer)
}

// fileObjects are the objects of files that a cluster has too.
type fileObjects struct {
	rbac  rbac.Policy
	graph []*node.Object
}

// Apply takes a cluster's next update.
func (m *Merger) Apply(update cluster.Update) {
	if update.RBAC != nil {
		m.cluster, m.rbac = *update.RBAC, nil
	}
	m.graph = *m.graph.With(update.Removed, update.Added)
	m.digest = update.Digest
	if m.newer != nil {
		m.newer.Apply(update)
	}
}

// Merged returns the files' snapshot with the merged engines in place of its
// own. With an error, its Authorizer is not fit for use.
func (m *Merger) Merged() (*Built, error) {
	s, graph := *m.files, m.graph
	revision := sha256.Sum256(append([]byte(s.Revision), m.digest[:]...))
	s.Revision = hex.EncodeToString(revision[:8])
	if m.rbac == nil {
		var err error
		if m.rbac, m.warnings, err = mergeRBAC(s.objects.rbac, m.cluster); err != nil {
			return &s, fmt.Errorf("merge the cluster's RBAC objects: %w", err)
		}
	}
	s.Engines = slices.Clone(s.Engines)
	for i, engine := range s.Engines {
		switch engine := engine.(type) {
		case *node.Authorizer:
			s.Engines[i] = &graph
		case *rbac.Authorizer:
			s.Engines[i] = m.rbac
		case *grant.Authorizer:
			s.Engines[i] = engine.WithRoles(m.rbac)
		}
	}
	var err error
	if m.newer != nil {
		var newer *Built
		newer, err = m.newer.Merged()
		s.setNewer(newer)
	}
	s.Authorizer = s.Engines
	return &s, err
}

// Warnings are what the last Merged found in merging. Strict does not make
// them errors, or one odd object in the cluster would hold up every revocation.
func (m *Merger) Warnings() problem.List {
	if !slices.Contains(m.files.Modes, authzconfig.TypeRBAC) {
		return nil
	}
	warnings := slices.Clone(m.warnings)
	checkGrantedRoles(m.files.Granter().WithRoles(m.rbac), &warnings)
	return warnings
}
