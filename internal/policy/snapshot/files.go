package snapshot

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/source"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
)

// Files is what the files held at one moment, read and checked.
type Files struct {
	// Revision covers the platform's files and the flags, and no team's folder or cluster.
	Revision string

	options *Options
	objects *manifest.Objects
	// roles are those of the objects, and the built-in ones that these do not redefine.
	roles []*rbac.Role
	// grants and denyRules have their conditions.
	grants      []*grant.Grant
	denyRules   []*deny.Rule
	rules       *ruleCompiler
	modes       []string
	chain       []link
	webhookKeys []webhookKey
	identity    authn.Set
	// routes is the maps, joined.
	maps     []*routes.Map
	routes   *routes.Map
	folders  folders
	problems problem.List
	advice   Advice
	// candidate, if set, must allow each request too.
	candidate *Files
}

// Advice is about files that load, but may not mean what their author does. It
// is apart from Problems, which stop a server that runs with --strict.
type Advice struct {
	Spelling, Expiry problem.List
}

// load is one run of a Builder, which fills in the Files.
type load struct {
	Files
	source.Reading
	builder    *Builder
	parsedMaps parsedMaps
}

func (b *Builder) newLoad(reader *files.Reader) *load {
	l := &load{Files: Files{options: &b.options, rules: b.rules}, builder: b, parsedMaps: parsedMaps{}}
	l.Reading = source.Reading{Reader: reader, Problems: &l.problems, ServiceAccountDir: b.options.ServiceAccountDir}
	if b.options.Advise {
		l.Spelling = &l.advice.Spelling
	}
	return l
}

// Read goes on after an error, to report them all.
func (b *Builder) Read(reader *files.Reader) *Files {
	l := b.newLoad(reader)
	if dir := b.options.Teams.place(); dir != "" {
		reader.KeepOut(dir, b.options.Policy.Tree)
	}
	l.objects = b.manifests.Load(reader)
	l.problems = slices.Clone(l.objects.Problems)
	l.roles, _ = overlay(l.objects.RBAC.Roles, b.builtinRoles)
	l.readChain(l.authorizers())
	l.readOwnKinds()
	l.readIdentity()
	// A route map that does not load may be the one that has a deny rule's words.
	if l.readRoutes() {
		l.checkSlips()
	}
	// A second try holds back only the platform's files.
	if !reader.IsSecondTry() {
		b.lastMaps, b.lastFolders = l.parsedMaps, b.readFolders(reader)
	}
	l.folders = b.lastFolders

	reader.Include(sha256.Sum256(l.options.fingerprint()))
	l.Revision = reader.Revision()
	if l.options.Advise {
		l.advise()
	}
	return new(l.Files)
}

func (l *load) readIdentity() {
	loading := authn.Loading{
		Options: &l.options.Identity, Reading: &l.Reading, Pool: &l.builder.pool,
		Policy: l.objects, Manifests: &l.builder.manifests,
	}
	if l.options.Advise {
		loading.Expiry = &l.advice.Expiry
	}
	l.identity = authn.Load(loading)
}

// advise completes the advice that the load has gathered.
func (l *load) advise() {
	l.advice.Spelling = append(l.advice.Spelling, l.objects.Misspellings...)
	l.AdviseOfKubeconfig(l.options.Cluster.Kubeconfig)
	for _, root := range l.options.Policy.Paths {
		manifest.WarnOfMisnamed(l.Reader, root, l.Spelling)
	}
	l.advice.Spelling = l.advice.Spelling.Sorted()
}

// fingerprint covers the options that bear on a decision. It leaves out paths:
// the files' content stands for them.
func (o Options) fingerprint() []byte {
	p := o.Policy
	return fmt.Appendf([]byte(o.Cluster.RootNamespace), "%s %q %q %q %q %d %d %s %t %t %d", p.EmulatedVersion, p.Namespace, p.Modes, p.PrivilegedGroups,
		p.Webhook.Version, p.Webhook.AuthorizedTTL, p.Webhook.UnauthorizedTTL, o.Identity.Fingerprint(), o.DryRun, o.WholeBodies, o.MaxStreamDuration)
}

// WithCandidate returns the whole load, cut down to what the candidate allows too. reader is the candidate's.
// The whole load keeps its revision, and takes from the candidate only what admits nobody new: its users'
// new secrets, its issuers' new keys, and the credentials with which it asks its own servers.
func (b *Builder) WithCandidate(whole, candidate *Files, reader *files.Reader) *Files {
	f := *whole
	f.chain = b.newLoad(reader).reconnected(whole.chain)
	f.identity = whole.identity.WithSecretsOf(candidate.identity)
	f.candidate = candidate
	return &f
}

// NeedsGraph tells whether Node is among the engines.
func (f *Files) NeedsGraph() bool {
	return slices.Contains(f.modes, authzconfig.TypeNode) || f.candidate != nil && f.candidate.NeedsGraph()
}

// DenyRules are the platform's.
func (f *Files) DenyRules() []*deny.Rule { return f.denyRules }

func (f *Files) hasTeams() bool {
	return len(f.objects.Teams) > 0 || f.options.Teams.Enabled() || f.options.Cluster.CRDs
}

// clients are those that the load asks, or none for nil.
func (f *Files) clients() (used []remote.Retirer) {
	if f == nil {
		return nil
	}
	for _, link := range f.chain {
		if w, ok := link.engine.(locatedWebhook); ok {
			used = append(used, w.Authorizer)
		}
	}
	return slices.Concat(used, f.identity.Clients(), f.candidate.clients())
}

// judge turns warnings into errors, if the options are strict.
func (f *Files) judge(problems problem.List) problem.List {
	judged := slices.Clone(problems)
	for i := range judged {
		judged[i].Warning = judged[i].Warning && !f.options.Strict
	}
	return judged
}
