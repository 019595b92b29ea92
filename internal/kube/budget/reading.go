package budget

import "sync/atomic"

// ReadingLimit bounds what a team's text may grow to as it is read. Its size alone does not:
// a few bytes bring in all the routes of a preset, or a regular expression of a thousand steps.
const ReadingLimit = 1_000_000

// What counts toward the ReadingLimit, beside one for each step of a regular expression.
const (
	RouteCost   = 150
	ProblemCost = 5
)

// Meter counts what one goroutine reads, toward a total that it shares. The zero value has no limit.
type Meter struct {
	Total *atomic.Int64
	Spent int64
	// Cut tells that a Take has failed, so something was left unread.
	Cut bool
}

// Take tells whether the total is still within the ReadingLimit. m may be nil.
func (m *Meter) Take(cost int64) bool {
	if m == nil || m.Total == nil {
		return true
	}
	m.Spent += cost
	m.Cut = m.Total.Add(cost) > ReadingLimit
	return !m.Cut
}
