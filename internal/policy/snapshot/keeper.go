package snapshot

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
)

// Keeper tells a server what to serve after each load.
//
// Only a whole load, one without errors, can give access. While a file is broken, a candidate is
// built from each file's newest bytes that load, and a request must be allowed by both that and
// the last whole load. It is not safe for concurrent use.
type Keeper struct {
	builder *Builder
	state   keeperState
}

type keeperState struct {
	// served is whole, with a candidate if the last load failed.
	whole, served *Built
	// good is each file's newest bytes that have loaded, and held are the files that have newer ones.
	good files.Version
	held []string
}

// Reload is the outcome of one load.
type Reload struct {
	// Read is what the files hold, with all their problems.
	Read *Built
	// Served is Read, unless that has errors. It is nil if no load has been without them.
	Served *Built
	// Held are the files that count as broken, and none of whose changes apply.
	Held []string

	state keeperState
}

// NewKeeper returns a Keeper that has accepted nothing.
func NewKeeper(builder *Builder) *Keeper { return &Keeper{builder: builder} }

// Load reads the files. It changes nothing, so its outcome may be discarded.
func (k *Keeper) Load(reader *files.Reader) *Reload {
	read, state := k.builder.Build(reader), k.state
	if read.Err() == nil {
		state = keeperState{whole: read, served: read, good: reader.Version()}
	} else if state.whole != nil {
		if c := k.findCandidate(reader, read.Problems.Errors()); c != nil {
			state.served, state.good, state.held = c.beside(state.whole), c.load.reader.Version(), c.held
		}
	}
	return &Reload{Read: read, Served: state.served, Held: state.held, state: state}
}

// beside returns the last whole load with the candidate. It keeps its revision, and takes from
// the candidate only what admits nobody new: its users' new secrets, its issuers' new keys, and
// the credentials with which it asks its own servers.
func (c *candidate) beside(whole *Built) *Built {
	if c.Revision == whole.Revision {
		return c.Built
	}
	s := *whole
	s.Engines, s.Identity = c.load.reconnected(whole.Engines), whole.Identity.WithSecretsOf(c.Identity)
	s.Authorizer = s.Engines
	s.Identity.Fill(&s.Snapshot)
	s.setNewer(c.Built)
	return &s
}

// Accept makes a load the one that the next builds on. It returns the deny
// rules that this lifts.
func (k *Keeper) Accept(r *Reload) (lifted []*deny.Rule) {
	if last := k.state.whole; last != nil {
		remains := map[string]bool{}
		for _, rule := range r.state.whole.denyRules() {
			remains[rule.Name] = true
		}
		lifted = slices.DeleteFunc(slices.Clone(last.denyRules()), func(rule *deny.Rule) bool { return remains[rule.Name] })
	}
	k.state = r.state
	return lifted
}
