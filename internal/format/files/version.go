package files

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var errNoStandIn = errors.New("no earlier version of this file has loaded")

// Version is what each file held for one load. It stands in for a file that no longer loads.
type Version struct {
	files map[string]*reading
	trees map[string][]File
}

// Version returns what the Reader has read so far.
func (r *Reader) Version() Version { return r.version }

// HoldingBack returns a Reader for another load of what r has found, in which the files at or under
// the held paths are as they were in an earlier version. One that this version lacks is not there.
// Whatever else it reads is watched with the rest of r.
func (r *Reader) HoldingBack(held []string, earlier Version) *Reader {
	next := *r
	next.content, next.version = sha256.New(), Version{map[string]*reading{}, map[string][]File{}}
	next.held, next.earlier = map[string]bool{}, earlier
	for _, path := range held {
		next.held[filepath.Clean(path)] = true
	}
	return &next
}

// IsSecondTry tells whether the Reader came from HoldingBack. What it loads may only take access away.
func (r *Reader) IsSecondTry() bool { return r.earlier.files != nil }

// Holds tells whether a path is held back.
func (r *Reader) Holds(path string) bool {
	if len(r.held) == 0 {
		return false
	}
	for path = filepath.Clean(path); !r.held[path]; path = filepath.Dir(path) {
		if path == filepath.Dir(path) || filepath.Base(path) == ".." {
			return false
		}
	}
	return true
}

// withStandIns puts a tree's held files where a walk would find them, so that the same content has the same revision.
func (r *Reader) withStandIns(root string, listed []File) []File {
	if len(r.held) == 0 {
		return listed
	}
	all := slices.DeleteFunc(slices.Clone(listed), func(file File) bool { return r.Holds(file.Path) })
	for _, file := range r.earlier.trees[root] {
		if r.Holds(file.Path) {
			all = append(all, file)
		}
	}
	slices.SortStableFunc(all, func(a, b File) int {
		return slices.Compare(strings.Split(a.Path, string(filepath.Separator)), strings.Split(b.Path, string(filepath.Separator)))
	})
	return all
}

// Unchanged tells whether both versions have a file, with the same bytes.
func (v Version) Unchanged(path string, earlier Version) bool {
	return v.files[path].same(earlier.files[path])
}

// Changes lists the files that have changed, come or gone since an earlier version.
func (v Version) Changes(earlier Version) []string {
	all := maps.Clone(v.files)
	maps.Copy(all, earlier.files)
	return slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(path string) bool { return v.Unchanged(path, earlier) })
}

// LatestFirst compares two files by when they were last changed.
func (v Version) LatestFirst(a, b string) int {
	return cmp.Or(v.changed(b).Compare(v.changed(a)), strings.Compare(b, a))
}

func (v Version) changed(path string) time.Time {
	if known := v.files[path]; known != nil {
		return known.changed
	}
	return time.Time{}
}
