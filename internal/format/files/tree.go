package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// File is a file as it was when it was listed.
type File struct {
	// Path is as the user would write it, through any links.
	Path string
	// Real is the absolute path without links, which is the same however the file is reached.
	Real  string
	Stamp Stamp
	piped *piped
}

// Find returns a file as it is now. No Reader learns of it, so it is not watched.
func Find(path string) File { return links{}.locate(path) }

// Size is 0 for a file that cannot be reached.
func (f File) Size() int64 {
	if f.Stamp.info == nil {
		return 0
	}
	return f.Stamp.info.Size()
}

// coarsestClock is the longest timestamp tick among file systems. A file this
// young can change again without its timestamps moving.
const coarsestClock = 2 * time.Second

// Stamp tells one version of a file from another without reading it.
type Stamp struct {
	info  fs.FileInfo
	fault string
	young bool
	// absent tells that the fault is that nothing is there.
	absent bool
}

func stampOf(info fs.FileInfo, err error) Stamp {
	if err != nil {
		return Stamp{fault: err.Error(), absent: errors.Is(err, fs.ErrNotExist)}
	}
	age := time.Since(info.ModTime())
	return Stamp{info: info, young: age.Abs() < coarsestClock}
}

// ProvesUnchanged tells whether what was read under s is surely still what the file
// holds under the later stamp.
func (s Stamp) ProvesUnchanged(later Stamp) bool { return !s.young && s.info != nil && s.same(later) }

func (s Stamp) same(other Stamp) bool {
	if s.info == nil || other.info == nil {
		return s.info == other.info && s.fault == other.fault
	}
	return os.SameFile(s.info, other.info) && s.info.Size() == other.info.Size() &&
		s.info.ModTime().Equal(other.info.ModTime()) && changeTime(s.info).Equal(changeTime(other.info))
}

// input is a path that a Reader was asked for.
type input struct {
	path  string
	shape shape
	// within, if set, is the folder that the input must not leave.
	within Folder
}

type shape int

const (
	oneFile shape = iota
	wholeTree
	onlyFolders
)

// listing is what an input consists of at one moment. What could not be listed
// is among the files, with the fault in its stamp.
type listing struct {
	files []File
	dirs  []File
	// others are the files that are no manifests by their names.
	others []string
	// folders are the names in a listing of onlyFolders.
	folders []string
	// fence, if set, is the real path that the listing must stay in, and entries counts what it has met there.
	fence   string
	entries int
}

func (in input) list(resolved links) listing {
	var l listing
	root := resolved.locate(in.path)
	if in.within != (Folder{}) {
		l.fence = in.within.real(resolved)
		root = l.fenced(root)
	}
	switch {
	case in.shape == oneFile || !root.isDir():
		l.files = []File{root}
	case in.shape == onlyFolders:
		l.listFolders(root, resolved)
	default:
		l.walk(root, resolved, map[string]bool{})
		l.refuseOversize(root)
	}
	return l
}

func (f File) isDir() bool { return f.Stamp.info != nil && f.Stamp.info.IsDir() }

// unlisted is a file that cannot be reached.
func unlisted(path string, err error) File {
	return File{Path: path, Real: path, Stamp: stampOf(nil, cause(err))}
}

func statted(path, resolved string) File {
	info, err := os.Stat(resolved)
	return File{Path: path, Real: resolved, Stamp: stampOf(info, cause(err))}
}

// cause drops the path from an error, since the message is put beside ours.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// walk follows links but skips hidden entries. So it finds each file of a
// ConfigMap mount once, by its plain name, and no editor's swap file.
func (l *listing) walk(dir File, resolved links, seen map[string]bool) {
	if seen[dir.Real] {
		return
	}
	seen[dir.Real] = true
	l.dirs = append(l.dirs, dir)
	entries, err := os.ReadDir(dir.Real)
	if err != nil {
		l.files = append(l.files, File{Path: dir.Path, Real: dir.Real, Stamp: stampOf(nil, cause(err))})
	}
	for _, entry := range entries {
		if l.entries++; l.fence != "" && l.entries > maxFolderEntries {
			return
		}
		name, isLink := entry.Name(), entry.Type()&fs.ModeSymlink != 0
		if !entry.IsDir() && !isManifest(name) && name[0] != '.' {
			l.others = append(l.others, filepath.Join(dir.Path, name))
		}
		// lost+found is at the root of many volumes, and only root may read it.
		if strings.HasPrefix(name, ".") || name == "lost+found" || !isLink && !entry.IsDir() && !isManifest(name) {
			continue
		}
		var file File
		if path := filepath.Join(dir.Path, name); isLink {
			file = l.fenced(resolved.locate(path))
		} else {
			file = statted(path, filepath.Join(dir.Real, name))
		}
		if entry.IsDir() || file.isDir() {
			l.walk(file, resolved, seen)
		} else if isManifest(name) || file.Stamp.info == nil {
			// A broken link may have led to a directory of deny rules, so it is an error under any name.
			l.files = append(l.files, file)
		}
	}
}

// IsMisnamed finds a manifest's name with an ending that an editor added, as in "deny.yaml.txt".
func IsMisnamed(name string) bool {
	switch ending := filepath.Ext(name); strings.ToLower(ending) {
	case ".txt", ".rtf", ".docx":
		return isManifest(strings.TrimSuffix(name, ending))
	}
	return false
}

func isManifest(name string) bool {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".yaml", ".yml", ".json":
		return true
	}
	return false
}
