package files

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"time"
)

// lookInterval spaces the looks at a file that is written over and over.
const lookInterval = 10 * time.Millisecond

// unrest holds the paths of the files that do not stay as they are, by their input.
type unrest map[input][]string

func (u unrest) add(in input, paths ...string) {
	if len(paths) > 0 {
		u[in] = append(u[in], paths...)
	}
}

// within tells that no file is restless but those that were so before. One that was merely being saved gets another try.
func (u unrest) within(before unrest) bool {
	for in, paths := range u {
		if slices.ContainsFunc(paths, func(path string) bool { return !slices.Contains(before[in], path) }) {
			return false
		}
	}
	return true
}

// onlyInFolders tells that the rest can start without these files.
func (u unrest) onlyInFolders() bool {
	for in := range u {
		if in.within == (Folder{}) {
			return false
		}
	}
	return true
}

// restless returns the files that no longer hold what was read from them.
// rested is the last Reader whose files all did, or nil.
func (r *Reader) restless(ctx context.Context, rested *Reader) unrest {
	found, perhapsAway, resolved := unrest{}, unrest{}, links{}
	unproven := map[input][]File{}
	for in, then := range r.inputs {
		now := in.list(resolved)
		found.add(in, missing(now.files, then.files)...)
		// A file that is missing both times may have been there in between, under an editor that saves by
		// renaming. So if one of the rested load's files is missing, the directories must be untouched as
		// well. They are not compared otherwise, or unrelated files beside the policy could hold up every reload.
		if rested != nil && !slices.EqualFunc(then.dirs, now.dirs, sameFile) {
			perhapsAway.add(in, missing(rested.inputs[in].files, now.files)...)
		}
		current := byPath(now.files)
		for _, file := range then.files {
			isNew := rested == nil || !rested.read[file.Real].same(r.read[file.Real])
			switch later, present := current[file.Path]; {
			case !present, isNew && later.hasWriter():
				found.add(in, file.Path)
			case file.Stamp.same(later.Stamp):
			case !r.stillHolds(file, later):
				found.add(in, file.Path)
			case isNew:
				unproven[in] = append(unproven[in], file)
			}
		}
	}
	r.observe(ctx, unproven, found)
	// Beside a file that is restless for sure, the load can only take access away. A deletion must not wait for that file.
	// That holds for each Folder by itself, and for the rest.
	unsettled := map[Folder]bool{}
	for in := range found {
		unsettled[in.within] = true
	}
	for in, paths := range perhapsAway {
		if !unsettled[in.within] {
			found.add(in, paths...)
		}
	}
	return found
}

// observe is for new content that was written twice. Both looks may have met
// the writer at the same point of its work, so it looks all through a quiet period.
func (r *Reader) observe(ctx context.Context, rewritten map[input][]File, found unrest) {
	for end := time.Now().Add(quietPeriod); len(rewritten) > 0 && time.Now().Before(end) && ctx.Err() == nil; {
		sleep(ctx, lookInterval)
		resolved := links{}
		for in, list := range rewritten {
			for _, file := range list {
				if !slices.Contains(found[in], file.Path) && !r.stillHolds(file, resolved.locate(file.Path)) {
					found.add(in, file.Path)
				}
			}
		}
	}
}

// stillHolds tells whether a file has the bytes now that were read from it then.
func (r *Reader) stillHolds(then, now File) bool {
	text, err := now.Text()
	return err == nil && r.read[then.Real].same(&reading{digest: sha256.Sum256(text)})
}

// holdUp returns a Reader for another load of what r has found, with a fault in place of each restless file.
func (r *Reader) holdUp(restless unrest) *Reader {
	r.heldUp = restless
	for in, paths := range restless {
		l := r.inputs[in]
		listed := byPath(l.files)
		l.files = slices.DeleteFunc(l.files, func(file File) bool { return slices.Contains(paths, file.Path) })
		for _, path := range slices.Sorted(slices.Values(paths)) {
			delete(r.read, listed[path].Real)
			delete(r.read, path)
			l.files = append(l.files, unlisted(path, fmt.Errorf(
				"the reload is held up: %s keeps changing or is open for writing, and loads only once it has rested for %s", filepath.Base(path), quietPeriod)))
		}
		r.inputs[in] = l
	}
	return r.HoldingBack(nil, Version{})
}

func byPath(files []File) map[string]File {
	index := make(map[string]File, len(files))
	for _, file := range files {
		index[file.Path] = file
	}
	return index
}

// missing returns the paths of those files that are not among the others.
func missing(some, others []File) (paths []string) {
	present := byPath(others)
	for _, file := range some {
		if _, found := present[file.Path]; !found {
			paths = append(paths, file.Path)
		}
	}
	return paths
}
