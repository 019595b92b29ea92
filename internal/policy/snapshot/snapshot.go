// Package snapshot builds everything that decides a request, in two steps. Builder.Read turns the
// flags and the files that they name into Files. Files.Compile merges those with a cluster's objects,
// and gives a snapshot. Neither value changes afterwards.
package snapshot

import (
	"context"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/condition"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
)

// Builder reads the files, and keeps from load to load what did not change. It is
// not safe for concurrent use. If its snapshots ask other servers, it needs a Close.
type Builder struct {
	options   Options
	registry  []registration
	manifests manifest.Loader
	// builtinRoles take no part with a cluster. It has its own, and deleting one there must not bring ours back.
	builtinRoles []*rbac.Role
	conditions   condition.Compiler
	rules        *ruleCompiler
	pool         remote.Pool

	lastCompiled  compiledTerms
	lastMaps      parsedMaps
	folderReaders map[string]*folderReader
	lastFolders   folders
}

// NewBuilder checks the options. It reads no file.
func NewBuilder(options Options) (*Builder, error) { return newBuilder(options, registry()) }

func newBuilder(options Options, registry []registration) (*Builder, error) {
	if err := options.validate(modesOf(registry)); err != nil {
		return nil, err
	}
	version := options.Policy.EmulatedVersion
	b := &Builder{
		options:   options,
		registry:  registry,
		manifests: manifest.Loader{Paths: options.Policy.Paths, DefaultNamespace: options.Policy.Namespace, Advise: options.Advise, EmulatedVersion: version},
		rules:     new(ruleCompiler), folderReaders: map[string]*folderReader{},
	}
	if !options.Cluster.Enabled() {
		b.builtinRoles = manifest.BuiltinRoles(version)
	}
	return b, nil
}

// Warnings are about flags that are unsafe on purpose.
func (b *Builder) Warnings() []string { return b.options.Identity.Warnings() }

// Build makes a snapshot of the files, and reads no cluster.
func (b *Builder) Build(reader *files.Reader) *Built { return b.Read(reader).Compile(Cluster{}) }

// Load makes a snapshot of the files and, if the options name one, of a cluster as it is now.
// It fails only if the cluster cannot be used: faults in the files, the teams' among them, are the snapshot's Problems.
func (b *Builder) Load(ctx context.Context) (*Built, error) {
	reader := files.NewReader()
	reader.Pipes = b.options.Pipes
	read := b.Read(reader)
	if !b.options.Cluster.Enabled() || len(read.judge(read.problems).Errors()) > 0 {
		return read.Compile(Cluster{}).withAllProblems(), nil
	}
	state, err := cluster.Read(ctx, b.options.ClusterOptions(), read.NeedsGraph())
	if err != nil {
		return nil, err
	}
	s := read.Compile(Cluster{}.With(state))
	if s.Refusal != nil && s.Err() == nil {
		return nil, s.Refusal
	}
	return s.withAllProblems(), nil
}

// withAllProblems takes those of a cluster's objects for warnings, since the author of the files cannot mend them.
func (s *Built) withAllProblems() *Built {
	others := s.TeamProblems()
	for i := range others {
		others[i].Warning = others[i].Warning || others[i].File == ""
	}
	s.Problems = slices.Concat(s.Problems, s.ClusterWarnings, others).Sorted()
	return s
}

// CloseExcept closes the clients of other servers that none of these loads asks. Any of them may be nil.
// Requests that older snapshots are still deciding get their answers.
func (b *Builder) CloseExcept(inUse ...*Files) {
	var clients []remote.Retirer
	for _, f := range inUse {
		clients = append(clients, f.clients()...)
	}
	b.pool.RetireExcept(clients)
}

// Close closes the clients of all loads.
func (b *Builder) Close() { b.CloseExcept() }
