package reload

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
)

// candidate is a load in which the held files are as they last loaded.
type candidate struct {
	*snapshot.Built
	reader *files.Reader
	held   []string
	// errors leave out what only --strict makes one. Such a warning may be about a file
	// that is held back, and must not keep the file that it stands in from revoking.
	errors problem.List
}

// search looks for the files that broke a load.
type search struct {
	*keeper
	reader *files.Reader
	// conflicts are the pairs of files that cannot load together as they are now.
	conflicts map[[2]string]bool
}

// findCandidate holds back the files that broke a load, and no others. It returns nil if not
// even the bytes that loaded before do so now.
func (k *keeper) findCandidate(reader *files.Reader, errors problem.List) *candidate {
	s := search{k, reader, map[[2]string]bool{}}
	for _, e := range errors {
		if e.Other != "" {
			s.conflicts[[2]string{e.File, e.Other}], s.conflicts[[2]string{e.Other, e.File}] = true, true
		}
	}
	// A file that a kustomization leaves out is not held: it grants nothing, and its deny rules count.
	// Nor is a directory that has been emptied.
	errors = slices.DeleteFunc(errors, func(e problem.Problem) bool { return e.LeftOut || e.Emptied })
	blamed := s.blamed(reader, errors)
	c := s.holdingAtLeast(blamed)
	if c == nil {
		return nil
	}
	// What --strict makes an error is not a file's own doing if its old bytes draw the same warning.
	if own := s.blamed(reader, slices.DeleteFunc(errors, c.warnsOf)); len(own) < len(blamed) {
		return s.holdingAtLeast(own)
	}
	return c
}

func (c *candidate) warnsOf(p problem.Problem) bool {
	return slices.ContainsFunc(c.Lenient, func(warning problem.Problem) bool {
		return warning.Other == "" && warning.File == p.File && warning.Message == p.Message
	})
}

func (s *search) holdingAtLeast(held []string) *candidate {
	c := s.tryHolding(held)
	for c != nil && len(c.errors) > 0 {
		if blamed := s.blamed(c.reader, c.errors); len(blamed) > 0 {
			c = s.tryHolding(slices.Concat(c.held, blamed))
		} else {
			c = s.trySuspects(c)
		}
	}
	return c
}

func (s *search) tryHolding(held []string) *candidate {
	reader := s.reader.HoldingBack(held, s.accepted.good)
	built := s.compile(s.builder.Read(reader))
	// An object has not moved out of a held file that still has it.
	errors := slices.DeleteFunc(slices.Clone(built.Lenient), func(p problem.Problem) bool { return p.Warning && !s.conflicts[[2]string{p.File, p.Other}] })
	return &candidate{built, reader, slices.Compact(slices.Sorted(slices.Values(held))), errors}
}

// blamed returns each file that is the only changed one among those that an error names.
func (s *search) blamed(reader *files.Reader, errors problem.List) (paths []string) {
	for _, e := range errors {
		if suspects := s.changedAmong(reader, e.File, e.Other); len(suspects) == 1 {
			paths = append(paths, suspects[0])
		}
	}
	return paths
}

// trySuspects is for an error that two changed files, or none, stand in. It holds back the first
// file that makes the errors fewer. The one changed last goes first, unless another is known to
// be broken: an edit to the older file of a conflict must still apply.
func (s *search) trySuspects(c *candidate) *candidate {
	version := c.reader.Version()
	suspects := s.changedAmong(c.reader, c.errors[0].File, c.errors[0].Other)
	if len(suspects) == 0 {
		suspects = s.changedAmong(c.reader, version.Changes(s.accepted.good)...)
	}
	if len(suspects) == 0 {
		return nil
	}
	slices.SortFunc(suspects, version.LatestFirst)
	known := slices.DeleteFunc(slices.Clone(suspects), func(path string) bool { return !slices.Contains(s.accepted.held, path) })
	others := slices.DeleteFunc(slices.Clone(suspects), func(path string) bool { return slices.Contains(known, path) })
	for _, path := range slices.Concat(known, others) {
		if next := s.tryHolding(append(slices.Clip(c.held), path)); len(next.errors) < len(c.errors) {
			return next
		}
	}
	return s.tryHolding(slices.Concat(c.held, suspects))
}

// changedAmong returns, once each, the paths for which holding back would make a difference.
func (s *search) changedAmong(reader *files.Reader, paths ...string) []string {
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		return path == "" || reader.Holds(path) || reader.Version().Unchanged(path, s.accepted.good)
	})
}
