// Package snapshot builds everything that decides a request, from flags and
// from the files that they name.
package snapshot

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/condition"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
)

// Built is the outcome of one load. It is fit for use only if Err is nil.
type Built struct {
	extauthz.Snapshot
	// Engines is the Authorizer, which lists rules too.
	Engines engines.Union
	// Identity is what the Authenticator is made of.
	Identity authn.Set
	// Routes is the Router, or nil.
	Routes *routes.Map
	// Modes are the types of the engines in order, by the flags or by --authorization-config.
	Modes []string
	// Loaded and Skipped count manifests of kinds that we read, and of other kinds.
	Loaded, Skipped int
	// Problems are all errors and warnings, in file order.
	Problems problem.List
	// Advice is empty unless the options ask for it.
	Advice Advice

	webhookKeys []webhookKey
	objects     fileObjects
	// newer is the snapshot's Candidate, if it has one.
	newer *Built
}

// Newer returns what the files of a failed reload hold, which must allow a request too, or nil.
func (s *Built) Newer() *Built { return s.newer }

func (s *Built) setNewer(newer *Built) {
	s.newer, s.Candidate = newer, &extauthz.Candidate{Authenticator: newer.Authenticator, Authorizer: newer.Authorizer, Router: newer.Router}
}

// Err returns the errors among the problems, or nil.
func (s *Built) Err() error {
	if errs := s.Problems.Errors(); len(errs) > 0 {
		return errs
	}
	return nil
}

// Builder builds snapshots, and keeps between them what did not change. It is
// not safe for concurrent use. If its snapshots ask other servers, it needs a Close.
type Builder struct {
	options       Options
	registry      []registration
	manifests     manifest.Loader
	builtinRoles  []*rbac.Role
	lastRBAC      *rbac.Authorizer
	conditions    condition.Compiler
	lastCompiled  map[string]*condition.Rule
	pool          remote.Pool
	stopFollowing func()
}

// NewBuilder checks the options. It reads no file.
func NewBuilder(options Options) (*Builder, error) { return newBuilder(options, registry()) }

func newBuilder(options Options, registry []registration) (*Builder, error) {
	if err := options.validate(modesOf(registry)); err != nil {
		return nil, err
	}
	version := options.Policy.EmulatedVersion
	return &Builder{
		options:       options,
		registry:      registry,
		stopFollowing: func() {},
		manifests:     manifest.Loader{Paths: options.Policy.Paths, DefaultNamespace: options.Policy.Namespace, Advise: options.Advise, EmulatedVersion: version},
		builtinRoles:  manifest.BuiltinRoles(version),
	}, nil
}

// Warnings are about flags that are unsafe on purpose.
func (b *Builder) Warnings() []string { return b.options.Identity.Warnings() }

// load is one run of a Builder.
type load struct {
	*Builder
	reader      *files.Reader
	objects     *manifest.Objects
	problems    problem.List
	webhookKeys []webhookKey
	advice      Advice
	compiled    map[string]*condition.Rule
}

// Build reads the files, and no cluster. It goes on after an error, to report them all.
func (b *Builder) Build(reader *files.Reader) *Built {
	s := (&load{Builder: b, reader: reader}).snapshot()
	for i := range s.Problems {
		s.Problems[i].Warning = s.Problems[i].Warning && !b.options.Strict
	}
	return s
}

func (l *load) snapshot() *Built {
	objects := l.manifests.Load(l.reader)
	l.objects, l.problems, l.compiled = objects, objects.Problems, map[string]*condition.Rule{}
	s := &Built{Loaded: objects.Loaded, Skipped: objects.Skipped, objects: fileObjects{objects.RBAC, objects.Graph}}
	authorizers := l.authorizers()
	for _, a := range authorizers {
		s.Modes = append(s.Modes, a.Type)
	}
	s.Engines = l.engines(authorizers)
	s.Authorizer, s.webhookKeys, l.lastCompiled = s.Engines, l.webhookKeys, l.compiled
	if len(objects.Grants) > 0 && len(s.Modes) > 0 && !slices.Contains(s.Modes, authzconfig.TypeRBAC) {
		first := objects.Grants[0]
		l.problems.Warnf(problem.Position{File: first.File, Line: first.Line}, "Grants are asked only where RBAC is: add it to the authorization modes")
	}
	s.EmulatedVersion, s.Identity = l.options.Policy.EmulatedVersion, l.identity()
	s.Identity.Fill(&s.Snapshot)
	if s.Routes = l.routes(objects); s.Routes != nil {
		s.Router = s.Routes
		l.refuseLoggedTokens(s.Routes)
	}
	l.refuseSlips(s.Routes)
	s.DryRun, s.WholeBodies = l.options.DryRun, l.options.WholeBodies
	s.MaxStreamDuration = cmp.Or(l.options.MaxStreamDuration, -1)

	l.reader.Include(sha256.Sum256(l.options.fingerprint()))
	s.Revision = l.reader.Revision()
	s.Problems = l.problems.Sorted()
	if l.options.Advise {
		s.Advice = l.advise(objects)
	}
	return s
}

func (l *load) identity() authn.Set {
	loading := authn.Loading{
		Options: &l.options.Identity, Reader: l.reader, Problems: &l.problems, Pool: &l.pool,
		Policy: l.objects, Manifests: &l.manifests, Connect: l.connection,
	}
	if l.options.Advise {
		loading.Spelling, loading.Expiry = &l.advice.Spelling, &l.advice.Expiry
	}
	return authn.Load(loading)
}

// fingerprint covers the options that bear on a decision. It leaves out paths:
// the files' content stands for them.
func (o Options) fingerprint() []byte {
	p := o.Policy
	return fmt.Appendf(nil, "%s %q %q %q %q %d %d %s %t %t %d", p.EmulatedVersion, p.Namespace, p.Modes, p.PrivilegedGroups,
		p.Webhook.Version, p.Webhook.AuthorizedTTL, p.Webhook.UnauthorizedTTL, o.Identity.Fingerprint(), o.DryRun, o.WholeBodies, o.MaxStreamDuration)
}

// text reads a file, and reports it if that fails.
func (l *load) text(path string) ([]byte, bool) {
	text, err := l.reader.Text(path)
	if err != nil {
		l.problems.Errorf(problem.Position{File: path}, "%v", err)
	}
	return text, err == nil
}
