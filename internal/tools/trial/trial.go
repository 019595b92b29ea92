// Package trial runs the server's own pipeline for a given user, in place of one that a credential names.
package trial

import (
	"context"
	"slices"
	"strconv"
	"strings"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
)

// Decider runs the server's pipeline for a given user. It is not safe for concurrent use.
type Decider struct {
	*access.Table
	// At starts as the table's occasion.
	At      access.Occasion
	decider *decide.Decider
	user    attributes.User
	plan    *Routed
}

// Routed stands in for what the routes would say.
type Routed struct {
	Plan      decide.Plan
	Malformed error
	// Newer, if set, is what the newer files' routes would say while a reload fails.
	Newer *Routed
}

// New returns a Decider for the table's policy.
func New(t *access.Table) *Decider { return Through(t, t.Authorizer) }

// Through is New with an Authorizer that stands before the policy's.
func Through(t *access.Table, authorizer engines.Authorizer) *Decider {
	d := &Decider{Table: t, At: t.Occasion}
	s := t.Snapshot
	s.Authorizer, s.Identities = authorizer, nil // No token is signed for a user who is only named.
	s.ClientAddressHeader, s.Proxies = "", nil   // The occasion's address is the client's.
	s.Authenticator = decide.AuthenticatorFunc(func(context.Context, *attributes.Request) (attributes.User, error) { return d.user, nil })
	s.Router = router{Decider: d, routes: s.Router}
	if c := s.Candidate; c != nil {
		s.Candidate = &decide.Candidate{Authorizer: c.Authorizer, Router: router{Decider: d, routes: c.Router, newer: true}, Teams: c.Teams}
	}
	var err error
	d.decider, err = decide.New(s)
	utilruntime.Must(err)
	return d
}

// Request decides an HTTP request that an author describes, as the server would if a proxy
// asked about it. Without a Body, that is a proxy which sends none, and not a request that has none.
func (d *Decider) Request(ctx context.Context, user attributes.User, request attributes.Request) *decide.Answer {
	request.Headers = slices.Clone(request.Headers)
	for i, header := range request.Headers {
		request.Headers[i] = attributes.Header{Name: strings.ToLower(header.Name), Value: strings.Trim(header.Value, " \t")}
	}
	if host, count := request.Headers.Get("host"); count > 0 {
		request.Host = host
	}
	length, lengths := request.Headers.Get("content-length")
	request.BodyKnown = lengths == 0 && request.Body != "" || lengths == 1 && length == strconv.Itoa(len(request.Body))
	return d.Decide(ctx, user, nil, request)
}

// Checks decides questions as they stand, in groups of that many alternatives.
func (d *Decider) Checks(ctx context.Context, user attributes.User, checks []attributes.Attributes, alternatives int) *decide.Answer {
	return d.Decide(ctx, user, &Routed{Plan: decide.Plan{Checks: checks, Alternatives: alternatives}}, attributes.Request{Target: "/"})
}

// Decide routes the request if routed is nil. A refusal may be Filtered, as in the module.
func (d *Decider) Decide(ctx context.Context, user attributes.User, routed *Routed, request attributes.Request) *decide.Answer {
	if d.user, d.plan = user, routed; d.At.ClientAddress.IsValid() {
		request.SourceAddress = d.At.ClientAddress.String()
	}
	return d.decider.Decide(ctx, &decide.Question{Request: request, Time: d.At.Time(), Filters: true})
}

type router struct {
	*Decider
	routes decide.Router
	newer  bool
}

func (d router) Route(request *attributes.Request) (decide.Plan, error) {
	switch {
	case d.plan != nil && d.newer && d.plan.Newer != nil:
		return d.plan.Newer.Plan, d.plan.Newer.Malformed
	case d.plan != nil:
		return d.plan.Plan, d.plan.Malformed
	case d.routes != nil:
		return d.routes.Route(request)
	}
	return decide.KubernetesPlan(request.Method, request.Target)
}
