package telemetry

import (
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

const (
	// maxRouteLabels is how many of the platform's routes, from the top, have series of their own.
	maxRouteLabels = 1000
	// maxTeamRouteLabels is the same for each team, so that none can use up another's.
	maxTeamRouteLabels = 100
	// otherRoutes stands for the rest, and for one that a reload removed during a check.
	otherRoutes = "(other)"
	// maxEngineLabels includes the one for no engine, and otherEngines for those beyond it.
	maxEngineLabels = 16
	otherEngines    = "(other)"
)

// outcome is the labels "result" and "status".
type outcome struct {
	result result
	status int
}

type result uint8

const (
	denied result = iota
	allowed
	wouldDeny
	filtered
)

func (r result) String() string { return [...]string{"denied", "allowed", "would_deny", "filtered"}[r] }

func outcomeOf(r *decide.Answer) outcome {
	switch {
	case r.Allowed():
		return outcome{allowed, r.Status}
	case r.DryRun:
		return outcome{wouldDeny, r.Status}
	case r.Filtered:
		return outcome{filtered, r.Status}
	}
	return outcome{denied, r.Status}
}

const outcomeCount = 10

// outcomes ends with the one for any other refusal, such as a review's 413.
func outcomes() [outcomeCount]outcome {
	return [...]outcome{
		{allowed, http.StatusOK}, {denied, http.StatusForbidden}, {denied, http.StatusUnauthorized}, {denied, http.StatusServiceUnavailable},
		{wouldDeny, http.StatusForbidden}, {wouldDeny, http.StatusUnauthorized}, {wouldDeny, http.StatusServiceUnavailable},
		{filtered, http.StatusForbidden}, {denied, http.StatusBadGateway}, {denied, http.StatusBadRequest},
	}
}

// tally counts the decisions of one route, by outcome and engine.
type tally [outcomeCount][maxEngineLabels]atomic.Uint64

type decisionCounts struct {
	unrouted, other tally
	routed          atomic.Pointer[routeTallies]
	// engines only grows, so that a position in a tally keeps its meaning.
	engines        atomic.Pointer[[]string]
	internalErrors atomic.Uint64
}

var firstEngineLabels = [...]string{otherEngines, ""}

func (d *decisionCounts) engineLabels() []string {
	if labels := d.engines.Load(); labels != nil {
		return *labels
	}
	return firstEngineLabels[:]
}

// addEngines gives each engine a label, while there is room.
func (d *decisionCounts) addEngines(chain engines.Union) {
	labels := slices.Clone(d.engineLabels())
	for _, engine := range chain {
		if name := inspect.Name(engine); len(labels) < maxEngineLabels && !slices.Contains(labels, name) {
			labels = append(labels, name)
		}
	}
	d.engines.Store(&labels)
}

// routeTallies are sorted by name.
type routeTallies struct {
	names   []string
	tallies []*tally
}

func (t *routeTallies) find(name string) *tally {
	if t != nil {
		if i, found := slices.BinarySearch(t.names, name); found {
			return t.tallies[i]
		}
	}
	return nil
}

// setRoutes keeps the counts of the routes that stay.
func (d *decisionCounts) setRoutes(m *routes.Map) {
	last, next := d.routed.Load(), &routeTallies{names: routeLabels(m)}
	for _, name := range next.names {
		counts := last.find(name)
		if counts == nil {
			counts = new(tally)
		}
		next.tallies = append(next.tallies, counts)
	}
	d.routed.Store(next)
}

// routeLabels has a name once, though a held team's route may have one that the platform has since taken.
func routeLabels(m *routes.Map) (names []string) {
	if m == nil {
		return nil
	}
	taken := map[string]int{}
	for _, route := range m.Routes {
		team, room := route.Source.Team, maxTeamRouteLabels
		if team == "" {
			room = maxRouteLabels
		}
		taken[team]++
		if taken[team] <= room && route.Name != otherRoutes {
			names = append(names, route.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (d *decisionCounts) record(r *decide.Answer) {
	counts := &d.unrouted
	if r.Plan.Route != "" {
		if counts = d.routed.Load().find(r.Plan.Route); counts == nil {
			counts = &d.other
		}
	}
	outcomes := outcomes()
	counts[indexOrLast(outcomes[:], outcomeOf(r))][max(0, slices.Index(d.engineLabels(), r.Decision.Engine))].Add(1)
	if r.Cause == cause.Internal {
		d.internalErrors.Add(1)
	}
}

func indexOrLast[T comparable](list []T, item T) int {
	if i := slices.Index(list, item); i >= 0 {
		return i
	}
	return len(list) - 1
}

func (d *decisionCounts) collect(s scrape) {
	decisions := s.counter("decisions_total", "Checks and reviews answered.", "result", "status", "engine", "route")
	emit := func(route string, counts *tally) {
		for o, outcome := range outcomes() {
			for e, engine := range d.engineLabels() {
				// Each outcome has one series from the start, so that a ratio of them has a value.
				if count := counts[o][e].Load(); count > 0 || route == "" && engine == "" {
					decisions.add(count, outcome.result.String(), strconv.Itoa(outcome.status), engine, route)
				}
			}
		}
	}
	emit("", &d.unrouted)
	emit(otherRoutes, &d.other)
	if routed := d.routed.Load(); routed != nil {
		for i, name := range routed.names {
			emit(name, routed.tallies[i])
		}
	}
	s.counter("internal_errors_total", "Requests refused because of a fault in the server.").add(d.internalErrors.Load())
}
