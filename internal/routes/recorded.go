package routes

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
)

// withheld stands in for a value of which the log says only that it was there.
const withheld = "\ue000"

// ErrNotRecorded is Reroute's error if the outcome depends on what the log did not keep.
var ErrNotRecorded = errors.New("the log does not hold all that the routes read")

// Recorded is what the log keeps of a request. Values are those of its plan.
type Recorded struct {
	Method, Host, Path string
	Preflight          bool
	Values             map[string][]string
}

// Reroute matches the facts that the log holds. A nil map reads the URL as Kubernetes does.
func (m *Map) Reroute(line Recorded) (decide.Plan, error) {
	if m == nil {
		return line.planBy(func(method string) (decide.Plan, error) { return decide.KubernetesPlan(method, line.Path) })
	}
	if m.joined != nil {
		return m.joined.reroute(line)
	}
	from := &recordedValues{values: line.Values}
	match := func(method string) (decide.Plan, error) {
		facts, err := m.readLine(method, line.Host, line.Path)
		if err != nil {
			return decide.Plan{}, err
		}
		from.method, facts.keyed, facts.preflight = method, from, line.Preflight && method == http.MethodOptions
		return m.Match(&facts)
	}
	plan, err := line.planBy(match)
	unknown := from.incomplete
	for name, list := range line.Values {
		unknown = unknown || len(list) == 0 && (err != nil || len(plan.Values[name]) > 0)
	}
	// An older log may have cut the path short without saying so.
	if unknown || err != nil && (plan.Route == "" || errors.Is(err, ErrMissing)) {
		return decide.Plan{}, ErrNotRecorded
	}
	return plan, err
}

// RouteByValues is Reroute for an open stream whose body is gone.
func (m *Map) RouteByValues(request *attributes.Request, values map[string][]string) (decide.Plan, error) {
	plan, err := m.Reroute(Recorded{Method: request.Method, Host: request.Host, Path: request.Target, Values: values})
	if errors.Is(err, ErrNotRecorded) {
		err = errors.New("the routes now read more of the request than was kept")
	}
	return plan, err
}

// planBy also asks about the method with which the request overrode its own.
func (line *Recorded) planBy(match func(method string) (decide.Plan, error)) (decide.Plan, error) {
	plan, err := match(line.Method)
	if other := line.Values[decide.Overridden]; len(other) > 0 && err == nil {
		return plan.AlsoAs(other[0], match)
	}
	return plan, err
}

// recordedValues are the keyed facts of a line. How they were spelt was checked when it was written.
type recordedValues struct {
	method string
	values map[string][]string
	// incomplete is set once the outcome depends on a key about which the line says nothing.
	incomplete bool
}

func (from *recordedValues) at(place Place) []string {
	if list, ok := from.values[place.String()]; !ok || len(list) > 0 {
		return list
	}
	return []string{withheld}
}

func (from *recordedValues) header(place Place) ([]string, error) { return from.at(place), nil }
func (from *recordedValues) extension(key string) []string        { return from.at(Place{fromContext, key}) }
func (*recordedValues) mayBeMultipart() bool                      { return false }
func (*recordedValues) bodyIsJSON() bool                          { return true }
func (*recordedValues) hidesBody() bool                           { return false }

func (from *recordedValues) parameter(place Place, bodies bodyReading) (inQuery, inBody []string, err error) {
	if bodies != noBodies {
		inBody = from.at(Place{fromForm, place.Key})
	}
	if bodies == formsAndJSON {
		for _, path := range fieldsFor(place.Key) {
			inBody = slices.Concat(inBody, from.at(Place{fromBody, path}))
		}
	}
	return from.at(place), inBody, nil
}

func (from *recordedValues) bodyField(place Place, mayMerge bool) (values []string, isList bool, err error) {
	values = from.at(place)
	if mayMerge && slices.ContainsFunc(from.at(Place{fromQuery, place.Key}), func(value string) bool { return !slices.Contains(values, value) }) {
		err = place.fault(errReplacedByQuery)
	}
	return values, len(values) > 1, err
}

func (from *recordedValues) partField(place Place, mayMerge bool) ([]string, error) {
	values, _, err := from.bodyField(place, mayMerge)
	return values, err
}

func (from *recordedValues) checkMCP() (reply Place, err error) {
	method := Place{fromBody, "method"}
	if !strings.EqualFold(from.method, http.MethodPost) || len(from.at(method)) == 1 {
		return Place{}, nil
	}
	for _, key := range mcpReplyKeys {
		if reply = (Place{fromBody, key}); from.at(reply) != nil {
			return reply, nil
		}
	}
	return Place{}, method.fault(ErrMissing)
}

func (from *recordedValues) consider(r *matcher, claimants []*Route) {
	for _, route := range claimants {
		from.incomplete = from.incomplete || r.mayHaveFitted(route, from.values[Absent])
	}
}

// mayHaveFitted tells whether the route could take the request, if that had keys which no route looked for then.
func (r *matcher) mayHaveFitted(route *Route, knownAbsent []string) bool {
	unrecorded := false
	for i := range route.Match.Selectors {
		s := &route.Match.Selectors[i]
		c := r.claims[s.Place]
		if c.values == nil && !c.inForm && !slices.Contains(knownAbsent, s.String()) {
			unrecorded = true
		} else if fits, err := c.fits(s); c.values == nil || !fits && err == nil {
			return false
		}
	}
	return unrecorded
}
