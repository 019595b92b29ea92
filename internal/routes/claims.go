package routes

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Selector is an entry of a match's query, headers or body: the key must be there, and its value must fit.
type Selector struct {
	Place
	Value Shape
	// examined is false if any value fits and none is checked. It may then be a credential, and is not logged.
	examined bool
}

// takesAll tells that the value is not taken apart, and so may hold anything.
func (s *Selector) takesAll() bool {
	return len(s.Value) == 1 && s.Value[0].Rest && s.Value[0].CustomMethod == ""
}

// claims tells whether the route selects on more than methods, hosts and the segments of a path.
func (m *Match) claims() bool { return len(m.Selectors) > 0 || m.Path.customMethod() != "" }

func (m *Match) selector(place Place) *Selector {
	if i := slices.IndexFunc(m.Selectors, func(s Selector) bool { return s.Place == place }); i >= 0 {
		return &m.Selectors[i]
	}
	return nil
}

// claim is a key that some route selects on, with what the request has there.
type claim struct {
	Place
	by *Route
	// inForms is false only if every route that selects on the key says "form: ignore".
	inForms, examined bool
	// inParts is true only if every such route takes a multipart form.
	inParts bool

	// values are nil if the key is absent, or is a parameter that only the body has.
	values         []string
	isList, inForm bool
	// parts are the values, once a template has taken them apart.
	parts []parts
}

// parts are a value's segments. empty has the positions of the empty ones.
type parts struct {
	text     string
	segments []string
	empty    []int
	fault    error
}

// choice is the route that decides a request, among those whose methods, hosts and path fit.
type choice struct {
	route *Route
	// refusal is set if the request carries a key that claimant selects on, and route does not.
	refusal  string
	claimant *Route
	// dryRun is false if the route's dry run would be a way around a route that is enforced.
	dryRun bool
}

// choose takes the first route that claims nothing, which may be nil, and in order all that do.
// With an error, the choice's claimant is the route that could not be sure of the request.
func (r *matcher) choose(plain *Route, claimants []*Route) (choice, error) {
	c := choice{route: plain}
	claims := r.gather(claimants)
	for _, claim := range claims {
		if err := r.readClaim(claim); err != nil {
			return choice{claimant: claim.by}, err
		}
	}
	var customMethodOf *Route
	if i := slices.IndexFunc(claimants, func(r *Route) bool { return r.Match.Path.customMethod() != "" }); i >= 0 {
		if carried, err := r.hasCustomMethod(); err != nil {
			return choice{claimant: claimants[i]}, err
		} else if carried {
			customMethodOf = claimants[i]
		}
	}

	for _, route := range claimants {
		if plain != nil && plain.position < route.position {
			break
		}
		if fits, err := r.fits(route); err != nil {
			return choice{claimant: route}, err
		} else if fits {
			c.route = route
			break
		}
	}

	c.dryRun = c.route != nil && c.route.DryRun && !slices.ContainsFunc(claimants, func(r *Route) bool { return !r.DryRun })
	const refusal = "no route matches the request: it has %s, but does not fit a route that selects on it"
	for _, claim := range claims {
		if (claim.values != nil || claim.inForm) && (c.route == nil || c.route.Match.selector(claim.Place) == nil) {
			c.refusal, c.claimant = fmt.Sprintf(refusal, claim.describe()), claim.by
			return c, nil
		}
	}
	if customMethodOf != nil && (c.route == nil || !c.route.Match.Path.namesItsEnd()) {
		c.refusal, c.claimant = fmt.Sprintf(refusal, "a custom method"), customMethodOf
		return c, nil
	}
	for _, route := range claimants {
		if c.route == nil || route.position >= c.route.position {
			break
		}
		if err := r.checkValueCase(route, c.route); err != nil {
			return choice{claimant: route}, err
		}
	}
	c.dryRun = c.route != nil && c.route.DryRun && !r.hidesEnforced(c.route, plain, claimants)
	return c, nil
}

// hidesEnforced tells whether an enforced route would decide, had the client not sent what the chosen one selects on.
func (r *matcher) hidesEnforced(chosen, plain *Route, claimants []*Route) bool {
	enforcedLater := func(route *Route) bool {
		return route != nil && route.position > chosen.position && !route.DryRun && !route.Public
	}
	return len(chosen.Match.Selectors) > 0 && (enforcedLater(plain) || slices.ContainsFunc(claimants, func(route *Route) bool {
		fits, err := r.fits(route)
		return enforcedLater(route) && (fits || err != nil)
	}))
}

// namesItsEnd tells that a custom method in a path that fits is the one that the route's author wrote.
func (s Shape) namesItsEnd() bool {
	return len(s) > 0 && (s[len(s)-1].Variable == "" || s.customMethod() != "")
}

// gather returns each claimed key once, in the order of the routes.
func (r *matcher) gather(claimants []*Route) (claims []*claim) {
	r.claims = map[Place]*claim{}
	for _, route := range claimants {
		for i := range route.Match.Selectors {
			s := &route.Match.Selectors[i]
			c := r.claims[s.Place]
			if c == nil {
				c = &claim{Place: s.Place, by: route, inParts: true}
				r.claims[s.Place], claims = c, append(claims, c)
			}
			c.inForms, c.examined = c.inForms || route.Form != formIgnore, c.examined || s.examined
			c.inParts = c.inParts && route.takesParts()
		}
	}
	return claims
}

func (r *matcher) readClaim(c *claim) (err error) {
	var inForm []string
	switch c.From {
	case fromQuery:
		c.values, inForm, err = r.parameter(c.Place, c.inForms)
	case fromHeader:
		c.values, err = r.keyed.header(c.Place)
	case fromBody:
		c.values, c.isList, err = r.bodyField(c.Place, c.inForms, c.inParts)
	}
	// Clients often repeat in a JSON body what the query says.
	if r.keyed.bodyIsJSON() && slices.Equal(inForm, c.values) {
		inForm = nil
	}
	c.inForm = len(inForm) > 0
	size := 0
	for _, value := range c.values {
		size += len(value)
	}
	switch {
	case err != nil:
		return err
	case size > maxCheckBytes:
		return errValuesTooLong
	case !c.isList && len(c.values)+len(inForm) > 1:
		return c.fault(errors.New("is repeated"))
	}
	return nil
}

// hasCustomMethod tells whether the path's last segment has a colon.
func (r *matcher) hasCustomMethod() (bool, error) {
	path, _, _ := strings.Cut(r.rawTarget, "?")
	path = strings.TrimSuffix(path, "/")
	end := strings.LastIndexAny(path, "/:")
	if strings.Contains(strings.ToLower(path[end+1:]), "%3a") {
		return false, errors.New("ambiguous path: an encoded colon may or may not start a custom method")
	}
	return end >= 0 && path[end] == ':', nil
}

// fits takes a route whose methods, hosts and path do. A value that cannot be trusted is
// an error only if the route would otherwise fit: then the backend may see that route's request.
func (r *matcher) fits(route *Route) (fits bool, err error) {
	if route.Match.Path.customMethod() != "" && !route.Match.Path.fits(r.target.Segments) {
		return false, nil
	}
	for i := range route.Match.Selectors {
		s := &route.Match.Selectors[i]
		c := r.claims[s.Place]
		if c.values == nil {
			return false, nil
		} else if fits, fault := c.fits(s); fault != nil {
			err = cmp.Or(err, c.fault(fault))
		} else if !fits {
			return false, nil
		}
	}
	return err == nil, err
}

func (c *claim) fits(s *Selector) (bool, error) {
	switch {
	case s.takesAll():
		return true, nil
	case c.isList && !s.Value.varies():
		return false, errors.New("is a list, where the route compares one value")
	}
	fitting := 0
	for _, value := range c.takeApart() {
		fits := s.Value.fits(value.segments)
		// A value that only seems to differ from a literal must not go on to a laxer route.
		if s.Value.varies() || !fits {
			if err := value.checkFor(s); err != nil {
				return false, fmt.Errorf("is ambiguous: it holds %w", err)
			}
		}
		if fits {
			fitting++
		}
	}
	if fitting > 0 && fitting < len(c.values) {
		return false, errors.New("is a list, of which only some values fit the route")
	}
	return fitting > 0, nil
}

func (c *claim) takeApart() []parts {
	for _, value := range c.values[len(c.parts):] {
		p := parts{text: value, segments: strings.Split(value, "/"), fault: checkSegments(value)}
		for i, segment := range p.segments {
			if segment == "" {
				p.empty = append(p.empty, i)
			}
		}
		c.parts = append(c.parts, p)
	}
	return c.parts
}

// checkFor refuses what a backend could resolve to other segments. A segment may be
// empty only where the template's is: before the first slash of "/a", or in "file:///a".
func (p *parts) checkFor(s *Selector) error {
	shape := s.Value
	switch {
	case len(shape) == 1 && !shape.varies() && !errors.Is(p.fault, errControl):
		return nil // One word is compared whole.
	case len(shape) > 1 && s.From == fromHeader && strings.ContainsAny(p.text, urlSyntax):
		return errURLSyntax
	}
	for _, i := range p.empty {
		if rest := shape.rest(); i >= len(shape) || shape[i] != (Segment{}) || rest >= 0 && i > rest {
			return errEmptySegment
		}
	}
	return p.fault
}

// variable returns what a selector's variable stands for in each value.
func (r *matcher) variable(in Input) (values []string) {
	c, s := r.claims[in.Place], r.route.Match.selector(in.Place)
	if s.takesAll() {
		return c.values
	}
	for _, value := range c.parts {
		values = append(values, s.Value.valueOf(in.Variable, value.segments))
	}
	return values
}

// noteClaims keeps for the log the claimed keys that the request has, and which it lacks.
func (r *matcher) noteClaims() {
	var absent []string
	for place, c := range r.claims {
		switch {
		case c.inForm:
			r.note(Place{fromForm, place.Key}, nil)
		case c.values == nil:
			absent = append(absent, place.String())
		case c.examined:
			r.note(place, c.values)
		default:
			r.note(place, nil)
		}
	}
	if slices.Sort(absent); absent != nil {
		r.note(Place{From: Absent}, absent)
	}
}
