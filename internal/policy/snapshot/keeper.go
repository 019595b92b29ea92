package snapshot

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
)

// Keeper tells a server what to serve after each load.
//
// Only a load without errors can give access. One with errors can still take
// it away: the last whole snapshot goes on, narrowed by each part of the files
// that has loaded since, and with the keys and credentials that have rotated.
// It is not safe for concurrent use.
type Keeper struct {
	builder *Builder
	state   keeperState
}

type keeperState struct {
	// whole is the last snapshot without errors.
	whole *Built
	// newer is the last one since whose engines loaded, unless they are the same. It may be nil.
	newer *Built
	// served is whole, narrowed if the last load failed.
	served *Built
	good   lastGood
}

// Reload is the outcome of one load.
type Reload struct {
	// Read is what the files hold, with all their problems.
	Read *Built
	// Served is Read, unless that has errors. It is nil if no load has been without them.
	Served *Built

	state keeperState
}

// NewKeeper returns a Keeper that has accepted nothing.
func NewKeeper(builder *Builder) *Keeper { return &Keeper{builder: builder} }

// Load reads the files. It changes nothing, so its outcome may be discarded.
func (k *Keeper) Load(reader *files.Reader) *Reload {
	l := &load{Builder: k.builder, reader: reader, good: k.state.good}
	r := &Reload{Read: l.snapshot(), state: k.state}
	switch {
	case r.Read.Err() == nil:
		r.Served, r.state = r.Read, keeperState{whole: r.Read}
	case r.state.whole != nil:
		if digest := r.Read.enginesDigest; digest == r.state.whole.enginesDigest {
			r.state.newer = nil
		} else if digest != "" {
			r.state.newer = r.Read
		}
		r.Served = l.narrowed(r.state.whole, r.state.newer, r.Read.identity)
	}
	r.state.served, r.state.good = r.Served, l.good
	return r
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
