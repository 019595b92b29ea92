package snapshot

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// candidate is a load in which the held files are as they last loaded.
type candidate struct {
	*Built
	load *load
	held []string
	// errors leave out what only --strict makes one. Such a warning may be about a file
	// that is held back, and must not keep the file that it stands in from revoking.
	errors problem.List
}

// findCandidate holds back the files that broke a load, and no others. It returns nil if not
// even the bytes that loaded before do so now.
func (k *Keeper) findCandidate(reader *files.Reader, read *Built) *candidate {
	c := k.tryHolding(reader, k.blamed(reader, read.Problems.Errors()))
	for len(c.errors) > 0 {
		if blamed := k.blamed(c.load.reader, c.errors); len(blamed) > 0 {
			c = k.tryHolding(reader, slices.Concat(c.held, blamed))
		} else if c = k.searchOnward(reader, c); c == nil {
			return nil
		}
	}
	return c
}

func (k *Keeper) tryHolding(reader *files.Reader, held []string) *candidate {
	l := &load{Builder: k.builder, reader: reader.HoldingBack(held, k.state.good)}
	built := l.snapshot()
	return &candidate{built, l, held, built.Problems.Errors()}
}

// blamed returns each file that is the only changed one among those that an error names.
func (k *Keeper) blamed(reader *files.Reader, errors problem.List) (paths []string) {
	for _, e := range errors {
		if suspects := k.changedAmong(reader, e.File, e.Other); len(suspects) == 1 {
			paths = append(paths, suspects[0])
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// searchOnward is for an error that two changed files, or none, stand in. It holds back the first
// file that makes the errors fewer. The one changed last goes first, unless another is known to
// be broken: an edit to the older file of a conflict must still apply.
func (k *Keeper) searchOnward(reader *files.Reader, c *candidate) *candidate {
	version := c.load.reader.Version()
	suspects := k.changedAmong(c.load.reader, c.errors[0].File, c.errors[0].Other)
	if len(suspects) == 0 {
		suspects = k.changedAmong(c.load.reader, version.Changes(k.state.good)...)
	}
	if len(suspects) == 0 {
		return nil
	}
	slices.SortFunc(suspects, version.LatestFirst)
	known := slices.DeleteFunc(slices.Clone(suspects), func(path string) bool { return !slices.Contains(k.state.held, path) })
	others := slices.DeleteFunc(slices.Clone(suspects), func(path string) bool { return slices.Contains(known, path) })
	for _, path := range slices.Concat(known, others) {
		if next := k.tryHolding(reader, append(slices.Clip(c.held), path)); len(next.errors) < len(c.errors) {
			return next
		}
	}
	return k.tryHolding(reader, slices.Concat(c.held, suspects))
}

// changedAmong returns, once each, the paths for which holding back would make a difference.
func (k *Keeper) changedAmong(reader *files.Reader, paths ...string) []string {
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		return path == "" || reader.Holds(path) || reader.Version().Unchanged(path, k.state.good)
	})
}
