package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"path/filepath"
	"slices"
	"time"
)

// lookInterval spaces the looks at a file that is written over and over.
const lookInterval = 10 * time.Millisecond

// unrest holds inputs that do not stay as they are, each with the name of a file that changed.
type unrest map[input]string

// restless returns the inputs that no longer hold what was read from them.
// rested is the last Reader whose inputs all did, or nil.
func (r *Reader) restless(ctx context.Context, rested *Reader) unrest {
	found, look := unrest{}, links{}
	unproven := map[input][]File{}
	for in, then := range r.inputs {
		if r.busy[in] != "" {
			continue
		}
		now := in.list(look)
		if name := cameOrWent(in, then, now, rested); name != "" {
			found[in] = name
			continue
		}
		for i, file := range then.files {
			switch {
			case file.Stamp.same(now.files[i].Stamp):
			case !r.stillHolds(file, now.files[i]):
				found[in] = filepath.Base(file.Path)
			case rested == nil || rested.read[file.Real] != r.read[file.Real]:
				unproven[in] = append(unproven[in], file)
			}
		}
	}
	if len(found) == 0 {
		r.observe(ctx, unproven, found)
	}
	return found
}

// observe is for new content that was written twice. Both looks may have met
// the writer at the same point of its work, so it looks all through a quiet period.
func (r *Reader) observe(ctx context.Context, rewritten map[input][]File, found unrest) {
	for end := time.Now().Add(quietPeriod); len(rewritten) > 0 && len(found) == 0 && time.Now().Before(end) && ctx.Err() == nil; {
		sleep(ctx, lookInterval)
		look := links{}
		for in, list := range rewritten {
			for _, file := range list {
				if !r.stillHolds(file, look.locate(file.Path)) {
					found[in] = filepath.Base(file.Path)
				}
			}
		}
	}
}

// stillHolds tells whether a file has the bytes now that were read from it then.
func (r *Reader) stillHolds(then, now File) bool {
	text, err := now.Text()
	return err == nil && r.read[then.Real] == reading{digest: sha256.Sum256(text)}
}

// cameOrWent names a file that only one of two listings has, or returns "".
//
// A file that is missing both times may have been there in between, under an
// editor that saves by renaming. So if one of the rested load's files is
// missing, the directories must be untouched as well. They are not compared
// otherwise, or unrelated files beside the policy could hold up every reload.
func cameOrWent(in input, then, now listing, rested *Reader) string {
	name := cmp.Or(missing(then.files, now.files), missing(now.files, then.files))
	if name == "" && rested != nil && !slices.EqualFunc(then.dirs, now.dirs, sameFile) {
		return missing(rested.inputs[in].files, now.files)
	}
	return name
}

// missing names the first of some files that is not among the others, or returns "".
func missing(some, others []File) string {
	present := make(map[string]bool, len(others))
	for _, file := range others {
		present[file.Path] = true
	}
	if i := slices.IndexFunc(some, func(file File) bool { return !present[file.Path] }); i >= 0 {
		return filepath.Base(some[i].Path)
	}
	return ""
}
