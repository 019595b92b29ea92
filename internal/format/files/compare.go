package files

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

func sameFile(a, b File) bool { return a.Path == b.Path && a.Stamp.same(b.Stamp) }

// stale tells whether the inputs should be read again: one was busy, one has
// changed, one that was too young for its stamp to be trusted has aged, or one
// that could not be read can be now.
func (r *Reader) stale() bool {
	if len(r.heldUp) > 0 {
		return true
	}
	resolved := links{}
	for in, then := range r.inputs {
		now := in.list(resolved)
		if !slices.Equal(then.strays(), now.strays()) || !slices.Equal(then.folders, now.folders) || !slices.EqualFunc(then.files, now.files, func(a, b File) bool {
			return sameFile(a, b) && (!a.Stamp.young || b.Stamp.young) && !r.recovered(b)
		}) {
			return true
		}
	}
	return false
}

// strays are the other files whose names hint that they bear on the policy, so that one which appears is looked into at once.
func (l listing) strays() []string {
	return slices.DeleteFunc(slices.Clone(l.others), func(path string) bool {
		name := strings.ToLower(filepath.Base(path))
		return !IsMisnamed(name) && !strings.Contains(name, "deny") && name != "kustomization"
	})
}

// recovered finds the end of a fault that leaves no mark on the file, such as a lack of descriptors.
func (r *Reader) recovered(file File) bool {
	if known := r.read[file.Real]; known == nil || known.fault == "" {
		return false
	}
	_, err := file.Text()
	return err == nil
}

// sameAs tells whether two loads found the same bytes, or faults, in the same places.
func (r *Reader) sameAs(other *Reader) bool {
	return maps.EqualFunc(r.read, other.read, (*reading).same) && maps.EqualFunc(r.inputs, other.inputs, func(a, b listing) bool {
		return slices.EqualFunc(a.files, b.files, func(a, b File) bool { return a.Path == b.Path && a.Real == b.Real })
	})
}

// touchedSince tells whether any file or directory was changed after t.
func (r *Reader) touchedSince(t time.Time) bool {
	for _, l := range r.inputs {
		for _, file := range slices.Concat(l.files, l.dirs) {
			if file.Stamp.info != nil && changeTime(file.Stamp.info).After(t) {
				return true
			}
		}
	}
	return false
}

// directories returns where a change to the inputs would raise an event.
// Watching a file itself would go deaf once the file is replaced.
func (r *Reader) directories() map[string]bool {
	dirs := map[string]bool{}
	for in, l := range r.inputs {
		if parent, err := filepath.Abs(filepath.Dir(in.path)); err == nil {
			dirs[parent] = true
		}
		for _, dir := range l.dirs {
			dirs[dir.Real] = true
		}
		for _, file := range l.files {
			if file.Stamp.info != nil {
				dirs[filepath.Dir(file.Real)] = true
			}
		}
	}
	return dirs
}
