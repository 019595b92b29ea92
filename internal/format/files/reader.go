// Package files reads input files as one consistent version, and notices when
// any of them changes.
package files

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize bounds one file. 100,000 bindings take 45 MB.
const MaxSize = 256 << 20

var errChanged = errors.New("the file changed while it was being read")

// Digest identifies the content of a file.
type Digest [sha256.Size]byte

// Reader reads the files of one load and remembers them: that is how a Watcher
// knows what to watch, even files that are named inside other files. It is not
// safe for concurrent use.
type Reader struct {
	*look
	content hash.Hash
	version Version
	// held are the paths that are read as they were in earlier.
	held    map[string]bool
	earlier Version
	within  Folder
	// folders, if set, is a real path whose files are read only from within. One tree may have it inside.
	folders, aroundFolders string
	// Distrust asks callers to read every file again, whatever its stamp.
	Distrust bool
	// Pipes, if set, lets a path be a pipe. Such a Reader cannot be watched.
	Pipes *Pipes
}

// look is what was found on disk. Each input is listed once, and each file read once.
type look struct {
	inputs map[input]listing
	// read is keyed by File.Real.
	read     map[string]*reading
	links    links
	listedAt time.Time
	// heldUp are the files that would not rest, and are reported as faults.
	heldUp unrest
}

// reading is what came of reading a file. It has text, or what a caller made of that, or both.
type reading struct {
	digest  Digest
	fault   string
	changed time.Time
	text    []byte
	parsed  any
}

func (a *reading) same(b *reading) bool {
	return a != nil && b != nil && a.digest == b.digest && a.fault == b.fault
}

// NewReader returns a Reader that has read nothing.
func NewReader() *Reader {
	return (&Reader{look: &look{inputs: map[input]listing{}, read: map[string]*reading{}, links: links{}}}).HoldingBack(nil, Version{})
}

// Tree lists the manifests under a directory, or else the one file.
func (r *Reader) Tree(path string) []File {
	r.version.trees[path] = r.withStandIns(path, r.outsideOfFolders(path, r.list(input{path, wholeTree, r.within}).files))
	return r.version.trees[path]
}

// Others lists the files that Tree leaves out for their endings. There are none for a file.
func (r *Reader) Others(path string) []string {
	return slices.DeleteFunc(slices.Clone(r.list(input{path, wholeTree, r.within}).others), func(other string) bool {
		return r.Holds(other) && r.earlier.files[other] == nil || r.folders != "" && IsUnder(r.links.locate(other).Real, r.folders)
	})
}

// Text reads a file as UTF-8, and makes it part of the revision.
func (r *Reader) Text(path string) ([]byte, error) {
	text, digest, err := r.Read(r.list(input{path, oneFile, r.within}).files[0])
	r.Include(digest)
	return text, err
}

// Unversioned is Text for a file that is watched, but is no part of the revision.
func (r *Reader) Unversioned(path string) ([]byte, error) {
	text, _, err := r.Read(r.list(input{path, oneFile, r.within}).files[0])
	return text, err
}

// Read is Unversioned for a file of a Tree.
func (r *Reader) Read(file File) ([]byte, Digest, error) {
	text, digest, err := r.ReadOnce(file)
	if err == nil {
		r.version.files[file.Path].text = text
	}
	return text, digest, err
}

// ReadOnce is Read for a caller that goes on to call Keep. The text, which may be large, is not kept.
func (r *Reader) ReadOnce(file File) ([]byte, Digest, error) {
	known := r.known(file)
	switch {
	case known != nil && known.fault != "":
		return nil, Digest{}, errors.New(known.fault)
	case known != nil && known.text != nil:
		return known.text, known.digest, nil
	case r.Holds(file.Path):
		return nil, Digest{}, errNoStandIn
	}
	text, err := file.Text()
	digest := Digest(sha256.Sum256(text))
	if err == nil && known != nil && known.digest != digest {
		err = errChanged
	}
	if err != nil {
		r.record(file, &reading{fault: err.Error()})
		return nil, Digest{}, err
	}
	if known == nil {
		r.record(file, &reading{digest: digest})
	}
	return text, digest, nil
}

// Keep notes what the caller made of a file with that digest, in this load or an earlier one.
// It lives for as long as a Version has those bytes.
func (r *Reader) Keep(file File, digest Digest, parsed any) {
	if r.known(file) == nil {
		r.record(file, &reading{digest: digest})
	}
	r.version.files[file.Path].parsed = parsed
}

// Kept returns what Keep was given for the bytes that this Reader has for a file, or nil.
func (r *Reader) Kept(file File) any {
	if known := r.known(file); known != nil {
		return known.parsed
	}
	return nil
}

// known returns nil for a file that has yet to be read.
func (r *Reader) known(file File) *reading {
	known := r.read[file.Real]
	if r.Holds(file.Path) {
		known = r.earlier.files[file.Path]
	}
	if known != nil {
		r.version.files[file.Path] = known
	}
	return known
}

func (r *Reader) record(file File, outcome *reading) {
	if file.Stamp.info != nil {
		outcome.changed = changeTime(file.Stamp.info)
	}
	r.read[file.Real], r.version.files[file.Path] = outcome, outcome
}

// Include makes a file that was read or cached elsewhere part of the revision.
func (r *Reader) Include(digest Digest) { r.content.Write(digest[:]) }

// Revision identifies all content so far. It does not depend on paths or
// times, so replicas with the same files agree on it.
func (r *Reader) Revision() string { return hex.EncodeToString(r.content.Sum(nil)[:8]) }

func (r *Reader) list(in input) listing {
	if _, listed := r.inputs[in]; !listed {
		if r.Pipes != nil && r.within == (Folder{}) && IsPipe(in.path) {
			r.inputs[in] = listing{files: []File{r.Pipes.file(in.path)}}
		} else {
			r.inputs[in] = in.list(r.links)
		}
		r.listedAt = time.Now()
	}
	return r.inputs[in]
}

// Text returns the file as UTF-8. A byte order mark selects UTF-16, and is dropped.
func (f File) Text() ([]byte, error) {
	info := f.Stamp.info
	switch {
	case f.piped != nil:
		return f.piped.text, f.piped.err
	case info == nil:
		return nil, errors.New(f.Stamp.fault)
	case !info.Mode().IsRegular():
		return nil, errors.New("not a regular file")
	case info.Size() > MaxSize:
		return nil, fmt.Errorf("larger than the limit of %d MiB: split it", MaxSize>>20)
	}
	file, err := os.Open(f.Real)
	if err != nil {
		return nil, cause(err)
	}
	defer file.Close() //nolint:errcheck // Nothing was written.

	text := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := text.ReadFrom(transform.NewReader(io.LimitReader(file, info.Size()), unicode.BOMOverride(transform.Nop))); err != nil {
		return nil, cause(err)
	}
	if !f.Stamp.same(stampOf(file.Stat())) {
		return nil, errChanged
	}
	return text.Bytes(), nil
}
