// Package load reads policy as the server does. Start returns a whole service that
// reloads itself. Files and Watch give only the engines and the route map.
package load

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/reload"
)

// Options are the server's flags of the same meaning.
type Options struct {
	// Paths are manifest files, or directory trees of them.
	Paths []string
	// Namespace is for namespaced objects and ServiceAccount subjects that name none.
	Namespace string
	// Modes are the engines in order, from Node, RBAC, ABAC, AlwaysAllow and
	// AlwaysDeny. The default is Node and RBAC. For a webhook, append one to the chain.
	Modes []string
	// ABACFile goes with the mode ABAC.
	ABACFile string
	// PrivilegedGroups are allowed everything. Unlike the server's flag it has no default.
	PrivilegedGroups []string
	// Routes is a route map's file, or "preset:NAME".
	Routes string
	// Strict turns warnings into errors.
	Strict bool
	// EmulatedVersion is the release of Kubernetes to answer as. The default is 1.34.
	EmulatedVersion engines.KubernetesVersion
}

// Policy is what the files held at one moment.
type Policy struct {
	Chain engines.Union
	// Router is nil without Options.Routes.
	Router extauthz.Router
	// Revision is derived from the files' content.
	Revision string
	// Warnings each read "file:line:column: warning: message".
	Warnings []string
	// EmulatedVersion is that of the Options.
	EmulatedVersion engines.KubernetesVersion
}

// Snapshot is the policy as a Service takes it, with its Router and Revision.
func (p Policy) Snapshot(authenticator extauthz.Authenticator) extauthz.Snapshot {
	s := extauthz.Snapshot{Revision: p.Revision, Authenticator: authenticator, Authorizer: p.Chain, Router: p.Router, EmulatedVersion: p.EmulatedVersion}
	return withCandidate(s, p.Chain)
}

// Files loads the policy once. Its error has a line for each fault in the files.
func Files(options Options) (Policy, error) {
	builder, err := snapshot.NewBuilder(options.sources())
	if err != nil {
		return Policy{}, err
	}
	return policyOf(builder.Build(files.NewReader()))
}

// Watch calls apply with the policy now, and again when the files change, until ctx ends. If the
// first load fails, Watch returns the error. After a later failure apply is called twice: with the
// last good policy less what the files that load take away, and then with the error and no policy.
func Watch(ctx context.Context, options Options, apply func(Policy, error)) error {
	reloader, err := reload.New(reload.Options{
		Sources: options.sources(), Log: zerolog.Nop(),
		Publish: func(next *snapshot.Built) { apply(policyOf(next)) },
		Reloaded: func(_ reload.Files, errs problem.List) {
			if len(errs) > 0 {
				apply(Policy{}, errs)
			}
		},
	})
	if err != nil {
		return err
	}
	defer reloader.Close()
	if err := reloader.Start(ctx); err != nil {
		return err
	}
	reloader.Run(ctx, nil)
	return nil
}

func (o Options) sources() snapshot.Options {
	if len(o.Modes) == 0 {
		o.Modes = []string{"Node", "RBAC"}
	}
	var routes []string
	if o.Routes != "" {
		routes = []string{o.Routes}
	}
	return snapshot.Options{Strict: o.Strict, Routes: routes, Policy: snapshot.PolicyOptions{
		Paths: o.Paths, Namespace: o.Namespace, Modes: o.Modes, ABACFile: o.ABACFile, PrivilegedGroups: o.PrivilegedGroups,
		EmulatedVersion: o.EmulatedVersion,
	}}
}

func policyOf(s *snapshot.Built) (Policy, error) {
	if err := s.Err(); err != nil {
		return Policy{}, err
	}
	policy := Policy{Chain: s.Engines, Router: s.Router, Revision: s.Revision, EmulatedVersion: s.EmulatedVersion}
	if newer := s.Newer(); newer != nil {
		policy.Chain = engines.Union{&bothChains{s.Engines, newer.Engines}}
		if s.Router != nil {
			policy.Router = &bothRouters{s.Router, newer.Router}
		}
	}
	for _, warning := range s.Problems {
		policy.Warnings = append(policy.Warnings, warning.String())
	}
	return policy, nil
}
