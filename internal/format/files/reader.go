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
	inputs map[input]listing
	// read is keyed by File.Real.
	read  map[string]reading
	links links
	// busy inputs are not read: they are reported as faults.
	busy     unrest
	content  hash.Hash
	listedAt time.Time
	// Distrust asks callers to read every file again, whatever its stamp.
	Distrust bool
	// Pipes, if set, lets a path be a pipe. Such a Reader cannot be watched.
	Pipes *Pipes
}

// reading is what came of reading a file.
type reading struct {
	digest Digest
	fault  string
}

// NewReader returns a Reader that has read nothing.
func NewReader() *Reader {
	return &Reader{inputs: map[input]listing{}, read: map[string]reading{}, links: links{}, content: sha256.New()}
}

// Tree lists the manifests under a directory, or else the one file.
func (r *Reader) Tree(path string) []File { return r.list(input{path, true}) }

// Directories lists those that Tree searches. There are none for a file.
func (r *Reader) Directories(path string) []File {
	r.Tree(path)
	return r.inputs[input{path, true}].dirs
}

// Misnamed lists the files that Tree leaves out only for an ending that an editor added, as in "deny.yaml.txt".
func (r *Reader) Misnamed(path string) []string {
	r.Tree(path)
	return r.inputs[input{path, true}].misnamed
}

// Text reads a file as UTF-8, and makes it part of the revision.
func (r *Reader) Text(path string) ([]byte, error) {
	text, digest, err := r.Read(r.list(input{path, false})[0])
	r.Include(digest)
	return text, err
}

// Unversioned is Text for a file that is watched, but is no part of the revision.
func (r *Reader) Unversioned(path string) ([]byte, error) {
	text, _, err := r.Read(r.list(input{path, false})[0])
	return text, err
}

// Read is Unversioned for a file of a Tree.
func (r *Reader) Read(file File) ([]byte, Digest, error) {
	text, err := file.Text()
	if err != nil {
		r.record(file, reading{fault: err.Error()})
		return nil, Digest{}, err
	}
	digest := sha256.Sum256(text)
	r.Reuse(file, digest)
	return text, digest, nil
}

// Reuse stands in for Read, for a file whose content the caller has from an earlier load.
func (r *Reader) Reuse(file File, digest Digest) { r.record(file, reading{digest: digest}) }

func (r *Reader) record(file File, outcome reading) {
	if earlier, twice := r.read[file.Real]; twice && earlier != outcome {
		outcome = reading{fault: errChanged.Error()}
	}
	r.read[file.Real] = outcome
}

// Include makes a file that was read or cached elsewhere part of the revision.
func (r *Reader) Include(digest Digest) { r.content.Write(digest[:]) }

// Revision identifies all content so far. It does not depend on paths or
// times, so replicas with the same files agree on it.
func (r *Reader) Revision() string { return hex.EncodeToString(r.content.Sum(nil)[:8]) }

func (r *Reader) list(in input) []File {
	if l, ok := r.inputs[in]; ok {
		return l.files
	}
	if name := r.busy[in]; name != "" {
		err := fmt.Errorf("the reload is held up: %s keeps changing, and loads only once it has rested for %s", name, quietPeriod)
		r.inputs[in] = listing{files: []File{unlisted(in.path, err)}}
	} else if r.Pipes != nil && IsPipe(in.path) {
		r.inputs[in] = listing{files: []File{r.Pipes.file(in.path)}}
	} else {
		r.inputs[in] = in.list(r.links)
	}
	r.listedAt = time.Now()
	return r.inputs[in].files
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
