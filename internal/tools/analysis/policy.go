// Package analysis answers questions about a policy, for its authors.
//
// It has no evaluator of its own. It reads the policy only to find what is
// worth asking, and takes every answer from the engines that serve traffic.
package analysis

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	grantengine "github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
)

// Policy is a snapshot with its engines picked out. Any of them may be missing, but for granter.
type Policy struct {
	*snapshot.Built
	// Occasion is that of every question, unless a test or a recorded decision has its own.
	Occasion Occasion
	// The tools know these five in depth: bindings, exceptions, terms and the node graph are no plain lists of grants.
	privileged engines.PrivilegedGroups
	denyRules  []*deny.Rule
	rbac       *rbac.Authorizer
	granter    *grantengine.Authorizer
	node       *node.Authorizer
	// settled has the bounds that on has taken off deny rules.
	settled map[*deny.Rule]string
	// listed are the other engines that list their grants, and opaque the names of those that do not.
	listed []engines.Engine
	opaque []string
	// analysable is the chain without the opaque engines.
	analysable engines.Union
}

// New wraps a snapshot.
func New(s *snapshot.Built) *Policy {
	p := &Policy{Built: s, granter: s.Granter()}
	for _, engine := range s.Engines {
		switch engine := engine.(type) {
		case engines.PrivilegedGroups:
			p.privileged = engine
		case *deny.Authorizer:
			p.denyRules = engine.Rules()
		case *rbac.Authorizer:
			p.rbac = engine
		case *grantengine.Authorizer:
		case *node.Authorizer:
			p.node = engine
		default:
			if inspect.Of(engine).Grants == nil {
				p.opaque = append(p.opaque, inspect.Name(engine))
				continue
			}
			p.listed = append(p.listed, engine)
		}
		p.analysable = append(p.analysable, engine)
	}
	return p
}

// opaqueEngines names, once each, the engines of the policies that the tools cannot see into.
func opaqueEngines(policies ...*Policy) (names []string) {
	for _, p := range policies {
		names = append(names, p.opaque...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// inForce returns the policies that must all allow: two while a reload fails.
func (p *Policy) inForce() []*Policy {
	if newer := p.Newer(); newer != nil {
		return []*Policy{p, New(newer).on(p.Occasion)}
	}
	return []*Policy{p}
}

// hopeful reads all terms in the user's favour.
func (p *Policy) hopeful() (c chains) {
	for _, one := range p.inForce() {
		c = append(c, one.enumerable(noDenialHolds, everyGrantHolds))
	}
	return c
}

// caveats says why a list may not be exact. more is what an engine that we cannot see into may allow.
func (p *Policy) caveats(more string) (reasons []string) {
	if p.Newer() != nil {
		reasons = append(reasons, "a reload has failed, so this is the last good policy, of which the newer files may refuse a part")
	}
	for _, name := range opaqueEngines(p.inForce()...) {
		reasons = append(reasons, describeEngine(name)+" may allow "+more)
	}
	return reasons
}

// describeEngine names an engine in a sentence.
func describeEngine(name string) string {
	if name == authzconfig.TypeWebhook {
		return "a webhook"
	}
	return "the engine " + name
}

// IsPrivileged tells whether the user is in a privileged group.
func (p *Policy) IsPrivileged(user *attributes.User) bool {
	return slices.ContainsFunc(p.privileged, func(group string) bool { return slices.Contains(user.Groups, group) })
}

// allows is for an enumerable chain, which neither waits nor fails.
func allows(chain engines.Union, a attributes.Attributes, user attributes.User) bool {
	a.User = user
	decision, _ := chain.Authorize(context.Background(), &a)
	return decision.Verdict == engines.Allow
}

// Decider runs the server's pipeline for a given user. It is not safe for concurrent use.
type Decider struct {
	// Occasion starts as the policy's.
	Occasion Occasion
	service  extauthz.Service
	policy   *Policy
	user     attributes.User
	plan     *givenPlan
}

// givenPlan stands in for what the routes would say.
type givenPlan struct {
	plan      decide.Plan
	malformed error
}

// NewDecider returns a Decider for the policy.
func (p *Policy) NewDecider() *Decider { return p.newDecider(p.Authorizer) }

func (p *Policy) newDecider(authorizer engines.Authorizer) *Decider {
	d := &Decider{policy: p, Occasion: p.Occasion}
	d.service.Now = func() time.Time { return d.Occasion.orNow().At }
	s := p.Snapshot
	s.Authorizer = authorizer
	s.ClientAddressHeader, s.Proxies = "", nil // The occasion's address is the client's.
	s.Authenticator = extauthz.AuthenticatorFunc(func(context.Context, *attributes.Request) (attributes.User, error) { return d.user, nil })
	s.Router = deciderRouter{d, s.Router}
	if c := s.Candidate; c != nil {
		s.Candidate = &extauthz.Candidate{Authorizer: c.Authorizer, Router: deciderRouter{d, c.Router}}
	}
	utilruntime.Must(d.service.Publish(s))
	return d
}

// Request decides an HTTP request that an author describes, as the server would if a proxy
// asked about it. Without a Body, that is a proxy which sends none, and not a request that has none.
func (d *Decider) Request(ctx context.Context, user attributes.User, request attributes.Request) *extauthz.Result {
	request.Headers = slices.Clone(request.Headers)
	for i, header := range request.Headers {
		request.Headers[i] = attributes.Header{Name: strings.ToLower(header.Name), Value: strings.Trim(header.Value, " \t")}
	}
	if host, count := request.Headers.Get("host"); count > 0 {
		request.Host = host
	}
	length, lengths := request.Headers.Get("content-length")
	request.BodyKnown = lengths == 0 && request.Body != "" || lengths == 1 && length == strconv.Itoa(len(request.Body))
	return d.decide(ctx, user, nil, request)
}

// Checks decides questions as they stand, in groups of that many alternatives.
func (d *Decider) Checks(ctx context.Context, user attributes.User, checks []attributes.Attributes, alternatives int) *extauthz.Result {
	return d.decide(ctx, user, &givenPlan{plan: decide.Plan{Checks: checks, Alternatives: alternatives}}, attributes.Request{Target: "/"})
}

// decide routes the request if plan is nil.
func (d *Decider) decide(ctx context.Context, user attributes.User, plan *givenPlan, request attributes.Request) *extauthz.Result {
	if d.user, d.plan = user, plan; d.Occasion.ClientAddress.IsValid() {
		request.SourceAddress = d.Occasion.ClientAddress.String()
	}
	return d.service.Decide(ctx, request)
}

type deciderRouter struct {
	*Decider
	routes extauthz.Router
}

func (d deciderRouter) Route(request *attributes.Request) (decide.Plan, error) {
	switch {
	case d.plan != nil:
		return d.plan.plan, d.plan.malformed
	case d.routes != nil:
		return d.routes.Route(request)
	}
	return decide.KubernetesPlan(request.Method, request.Target)
}
