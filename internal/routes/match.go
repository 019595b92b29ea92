package routes

import (
	"errors"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/payload"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// Route implements decide.Router.
func (m *Map) Route(request *attributes.Request) (decide.Plan, error) {
	if m.joined != nil {
		return m.joined.route(request)
	}
	facts, err := m.Read(request)
	if err != nil {
		return decide.Plan{}, err
	}
	return m.Match(&facts)
}

// Match says what a request with these facts needs.
func (m *Map) Match(facts *Facts) (decide.Plan, error) {
	// Some backends read "delete" as DELETE, so it must not slip past that method's route.
	q := query{method: strings.ToUpper(facts.method), host: facts.host, segments: facts.target.Segments, preflight: facts.preflight}
	plan, route, err := m.plan(facts, q)
	if err != nil || route == nil {
		return plan, err
	}
	if q.segments = undecoded(facts.rawTarget, facts.target.Segments, route); q.segments == nil {
		return plan, nil
	}
	other, otherRoute, err := m.plan(facts, q)
	if err == nil && otherRoute != nil {
		plan, err = plan.And(other)
	}
	if err != nil {
		return route.bare(), err
	}
	return plan, nil
}

// plan also returns the route that takes the request, if one does.
func (m *Map) plan(facts *Facts, q query) (plan decide.Plan, _ *Route, err error) {
	matching := matcher{Facts: facts}
	c := choice{route: m.exact.plain.first(&q), dryRun: true}
	if claimants := m.exact.claimants.all(q); len(claimants) > 0 {
		if c, err = matching.choose(c.route, claimants); err != nil {
			return c.claimant.bare(), nil, err
		}
		matching.noteClaims()
		if recorded, ok := facts.keyed.(*recordedValues); ok {
			recorded.consider(&matching, claimants)
		}
	}
	for i, segment := range facts.target.Segments {
		if strings.Contains(segment, "/") && (c.route == nil || !c.route.takesSlashAt(i, len(facts.target.Segments))) {
			return plan, nil, target.ErrEncodedSlash
		}
	}

	switch {
	case c.refusal != "":
		plan = decide.Plan{Refusal: c.refusal, Source: c.claimant.Source, DryRun: c.dryRun, RemoveHeaders: m.setHeaders}
		plan.SignInFirst, plan.CallID = c.claimant.signsInFirst(), c.claimant.callID(facts)
	case c.route == nil:
		plan = decide.Plan{RemoveHeaders: m.setHeaders}
	default:
		matching.route, plan = c.route, c.route.bare()
		if err = m.checkPathCase(q, c.route); err == nil {
			err = c.route.fill(&matching, q.method, &plan)
		}
		if err != nil {
			return c.route.bare(), nil, err
		}
		if plan.DryRun = plan.DryRun && c.dryRun; c.route.Protocol == protocolMCP {
			plan.Lists = m.lists
		}
	}
	if facts.keyed.hidesBody() {
		plan.SetHeaders = append(plan.SetHeaders, attributes.Header{Name: payload.TypeHeader, Value: payload.OpaqueType})
	}
	plan.Values = matching.noted
	return plan, matching.route, nil
}

// bare is a plan that names the route, and refuses.
func (r *Route) bare() decide.Plan {
	return decide.Plan{
		Route: r.Name, Source: r.Source, Scopes: r.Scopes, Audience: r.Audience,
		IgnoreOtherCredentials: r.IgnoreOtherCredentials, KeepCredential: r.KeepCredential,
		Stream: r.Match.GRPC || r.Protocol == protocolMCP || r.Protocol == protocolOpenAI, StreamsOutlive: r.StreamsOutlive, SignInFirst: r.signsInFirst(),
		OpenAIErrors: r.Protocol == protocolOpenAI,
	}
}

// fill says in the plan what a request on this route needs.
func (r *Route) fill(matching *matcher, method string, plan *decide.Plan) (err error) {
	plan.Public, plan.DryRun, plan.RemoveHeaders = r.Public, r.DryRun, r.removeHeaders
	plan.IgnoreBody = r.Form == formIgnore
	if r.Form == formURLEncoded && matching.keyed.mayBeMultipart() {
		return errors.New("this route takes no multipart body: send the parameters in the query, or as application/x-www-form-urlencoded")
	}
	if r.Protocol == protocolMCP {
		var reply Place
		if reply, err = matching.keyed.checkMCP(); reply.Key != "" {
			matching.note(reply, nil)
		}
		plan.CallID = r.callID(matching.Facts)
	}
	if r.Protocol == protocolOpenAI {
		err = checkNoUpgrade(matching.Facts)
	}
	if err == nil && r.Kubernetes != nil {
		plan.Checks, err = r.Kubernetes.checks(matching.method, matching.rawTarget)
	}
	if err == nil && len(r.Requirements)+len(r.SetHeaders) > 0 {
		err = r.expand(matching, method, plan)
	}
	return err
}

// takesSlashAt takes the position of a segment among that many.
func (r *Route) takesSlashAt(i, count int) bool {
	rest := r.Match.Path.rest()
	if rest < 0 {
		return r.AllowEncodedSlash
	}
	start, end := r.Match.Path.span(rest, count)
	return r.AllowEncodedSlash && (i < start || i >= end)
}

func (k *Kubernetes) checks(method, rawTarget string) ([]attributes.Attributes, error) {
	path, rawQuery, _ := strings.Cut(rawTarget, "?")
	parts := strings.SplitN(path, "/", k.Strip+2)
	path = "/" + strings.Join(parts[min(k.Strip+1, len(parts)):], "")
	plan, err := decide.KubernetesPlan(method, path+"?"+rawQuery)
	if err != nil || k.Selectors {
		return plan.Checks, err
	}
	withoutQuery, err := attributes.Parse(method, path)
	if err != nil {
		return nil, err
	}
	a := &plan.Checks[0]
	a.Name, a.FieldSelector, a.LabelSelector = withoutQuery.Name, nil, nil
	return plan.Checks, nil
}
