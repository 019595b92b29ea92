package reload

import (
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
)

// keeper says which files to serve after each load.
//
// Only a whole load, one without errors, can give access. While a file is broken, a candidate is
// built from each file's newest bytes that load, and a request must be allowed by both that and
// the last whole load. It is not safe for concurrent use.
type keeper struct {
	builder *snapshot.Builder
	// compile finds the errors that show only in the engines.
	compile  func(*snapshot.Files) *snapshot.Built
	accepted kept
}

// kept is what one load leaves to the next.
type kept struct {
	// served is whole, with a candidate if the last load failed. Both are nil if no load has been whole.
	whole, served *snapshot.Files
	// good is each file's newest bytes that have loaded.
	good files.Version
	// held are the files that count as broken, and none of whose changes apply.
	held []string
}

// outcome is that of one load.
type outcome struct {
	kept
	// read is what the files hold, with all their problems.
	read *snapshot.Built
}

// load reads the files. It changes nothing that is served, so its outcome may be discarded.
func (k *keeper) load(reader *files.Reader) *outcome {
	o := &outcome{k.accepted, k.compile(k.builder.Read(reader))}
	if o.read.Err() == nil {
		o.kept = kept{whole: o.read.Files, served: o.read.Files, good: reader.Version()}
		return o
	}
	if o.whole == nil {
		return o
	}
	if c := k.findCandidate(reader, o.read.Problems.Errors()); c != nil {
		o.served = c.Files
		if c.Files.Revision != o.whole.Revision {
			o.served = k.builder.WithCandidate(o.whole, c.Files, c.reader)
		}
		o.good, o.held = c.reader.Version(), c.held
	}
	// An error of the platform's holds up no team.
	o.served = o.served.WithFoldersOf(o.read.Files)
	return o
}

// accept makes a load the one that the next builds on. It returns the deny rules that this lifts.
func (k *keeper) accept(o *outcome) (lifted []*deny.Rule) {
	if last := k.accepted.whole; last != nil {
		lifted = liftedBy(last.DenyRules(), o.whole.DenyRules())
	}
	k.accepted = o.kept
	return lifted
}

// closeUnused closes what the accepted load has replaced, and what any other load
// has made. Call it only once the accepted load is published.
func (k *keeper) closeUnused() { k.builder.CloseExcept(k.accepted.served, k.accepted.whole) }
