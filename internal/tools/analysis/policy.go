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

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/contract"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
)

// Policy is a snapshot with its engines picked out. Any of them may be missing.
type Policy struct {
	*snapshot.Built
	// The tools know these four in depth: bindings, exceptions and the node graph are no plain lists of grants.
	privileged engines.PrivilegedGroups
	denyRules  []*deny.Rule
	rbac       *rbac.Authorizer
	node       *node.Authorizer
	// listed are the other engines that list their grants, and opaque the names of those that do not.
	listed []engines.Engine
	opaque []string
	// analysable is the chain without the opaque engines.
	analysable engines.Union
}

// New wraps a snapshot.
func New(s *snapshot.Built) *Policy {
	p := &Policy{Built: s}
	for _, engine := range s.Engines {
		switch engine := engine.(type) {
		case engines.PrivilegedGroups:
			p.privileged = engine
		case *deny.Authorizer:
			p.denyRules = engine.Rules()
		case *rbac.Authorizer:
			p.rbac = engine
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

// enumerable returns the chain without what cannot be asked about everyone at
// once: it has no opaque engine, and each deny rule's condition is taken as given.
func (p *Policy) enumerable(conditionsHold bool) engines.Union {
	var rules []*deny.Rule
	for _, rule := range p.denyRules {
		if rule.Condition == nil || conditionsHold {
			unconditional := *rule
			unconditional.Condition = nil
			rules = append(rules, &unconditional)
		}
	}
	chain := slices.Clone(p.analysable)
	for i, engine := range chain {
		if _, ok := engine.(*deny.Authorizer); ok {
			chain[i] = deny.New(rules)
		}
	}
	return chain
}

// allows is for an enumerable chain, which neither waits nor fails.
func allows(chain engines.Union, a attributes.Attributes, user attributes.User) bool {
	a.User = user
	decision, _ := chain.Authorize(context.Background(), &a)
	return decision.Verdict == engines.Allow
}

// Decider runs the server's pipeline for a given user. It is not safe for concurrent use.
type Decider struct {
	service extauthz.Service
	policy  *Policy
	user    attributes.User
	plan    *contract.Plan
}

// NewDecider returns a Decider for the policy.
func (p *Policy) NewDecider() *Decider {
	d := &Decider{policy: p}
	s := p.Snapshot
	s.Authenticator = extauthz.AuthenticatorFunc(func(context.Context, *attributes.Request) (attributes.User, error) { return d.user, nil })
	s.Router = (*deciderRouter)(d)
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
	d.user, d.plan = user, nil
	return d.service.Decide(ctx, request)
}

// Checks decides questions as they stand, in groups of that many alternatives.
func (d *Decider) Checks(ctx context.Context, user attributes.User, checks []attributes.Attributes, alternatives int) *extauthz.Result {
	d.user, d.plan = user, &contract.Plan{Checks: checks, Alternatives: alternatives}
	return d.service.Decide(ctx, attributes.Request{Target: "/"})
}

type deciderRouter Decider

func (d *deciderRouter) Route(request *attributes.Request) (contract.Plan, error) {
	switch {
	case d.plan != nil:
		return *d.plan, nil
	case d.policy.Routes != nil:
		return d.policy.Routes.Route(request)
	}
	return contract.KubernetesPlan(request.Method, request.Target)
}
