package files

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Limits of a Folder, whose writer must not be able to hold up the other inputs. 100,000 bindings take 45 MB.
const (
	maxFolderEntries = 20_000
	maxFolderBytes   = 64 << 20
)

// MaxSearchedBytes keeps a log or an archive beside the policy from being searched at each load.
const MaxSearchedBytes = 1 << 20

var errLeavesFolder = errors.New("the link leads out of the folder: put the file itself here")

// Folder is a directory whose writer may not have us read anything outside it.
type Folder struct {
	// Parent is empty for a folder that the user has named alone, and whose Name is then its path.
	Parent, Name string
}

// Path is as the user would write it.
func (f Folder) Path() string { return filepath.Join(f.Parent, f.Name) }

// real returns where the folder's files must be. The folder may itself be a link only
// as in a ConfigMap's mount, into a hidden directory of its parent.
func (f Folder) real(resolved links) string {
	own, err := resolved.real(f.Path())
	if f.Parent == "" || err != nil {
		return cmp.Or(own, f.Path())
	}
	parent, _ := resolved.real(f.Parent) // The folder's own path has led through it.
	if hidden := filepath.Dir(own); filepath.Dir(hidden) == parent && filepath.Base(hidden)[0] == '.' {
		return filepath.Join(hidden, f.Name)
	}
	return filepath.Join(parent, f.Name)
}

// Folders lists the names of a directory's folders, and of the links and manifests that may be meant for one.
func (r *Reader) Folders(dir string) ([]string, error) {
	l := r.list(input{path: dir, shape: onlyFolders})
	switch {
	case len(l.files) == 0:
		return l.folders, nil
	case l.files[0].Stamp.info != nil || l.files[0].piped != nil:
		return nil, errors.New("not a directory")
	}
	return nil, errors.New(l.files[0].Stamp.fault)
}

// Within returns a Reader with a revision of its own, which reads nothing outside the folder. All that it
// reads is watched with the rest of r. exists is false if nothing is at the folder's path.
func (r *Reader) Within(folder Folder) (inner *Reader, exists bool) {
	inner = r.HoldingBack(nil, Version{})
	inner.within, inner.folders = folder, ""
	listed := inner.Tree(folder.Path())
	if len(listed) != 1 || listed[0].Path != folder.Path() || !listed[0].Stamp.absent {
		return inner, true
	}
	_, err := os.Lstat(folder.Path()) // A broken link is a fault.
	return inner, err == nil
}

// KeepOut makes each file of a Tree a fault if it is in the directory, which has the Folders.
// The tree at around, if one is given, just lacks those files.
func (r *Reader) KeepOut(dir, around string) {
	r.folders, r.aroundFolders = r.links.locate(dir).Real, around
}

func (r *Reader) outsideOfFolders(root string, listed []File) []File {
	if r.folders == "" {
		return listed
	}
	var kept []File
	for _, file := range listed {
		switch path, _ := filepath.Abs(file.Path); { //nolint:errcheck // Without a working directory, the file is a fault already.
		case !IsUnder(file.Real, r.folders) && !IsUnder(path, r.folders):
			kept = append(kept, file)
		case root != r.aroundFolders:
			kept = append(kept, unlisted(file.Path, errors.New("the link leads into a team's folder, whose files would then count as the platform's")))
		}
	}
	return kept
}

func (l *listing) listFolders(dir File, resolved links) {
	l.dirs = []File{dir}
	entries, err := os.ReadDir(dir.Real)
	if err != nil {
		l.files = []File{unlisted(dir.Path, err)}
	}
	for _, entry := range entries {
		name := entry.Name()
		mayBeFolder := func() bool {
			file := resolved.locate(filepath.Join(dir.Path, name))
			return file.isDir() || file.Stamp.info == nil
		}
		if name[0] != '.' && name != "lost+found" && (entry.IsDir() || isManifest(name) || mayBeFolder()) {
			l.folders = append(l.folders, name)
		}
	}
}

// IsInside tells whether a path is a directory or below it, through any links.
func IsInside(path, dir string) bool { return IsUnder(Find(path).Real, Find(dir).Real) }

// IsUnder is IsInside for two paths that start alike, and looks at no file.
func IsUnder(path, dir string) bool {
	if dir == "." {
		return filepath.IsLocal(path)
	}
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, string(filepath.Separator))+string(filepath.Separator))
}

// fenced turns a file outside the fence into a fault.
func (l *listing) fenced(file File) File {
	if l.fence != "" && file.Stamp.info != nil && !IsUnder(file.Real, l.fence) {
		return unlisted(file.Path, errLeavesFolder)
	}
	return file
}

func (l *listing) refuseOversize(root File) {
	if l.fence == "" {
		return
	}
	var size int64
	for _, file := range l.files {
		size += file.Size()
	}
	// These are searched for deny rules at each load.
	for _, path := range l.others {
		size += min(Find(path).Size(), MaxSearchedBytes)
	}
	if size > maxFolderBytes || l.entries > maxFolderEntries {
		*l = listing{dirs: []File{root}, files: []File{unlisted(root.Path,
			fmt.Errorf("a folder may hold %d files, and %d MiB: remove some", maxFolderEntries, maxFolderBytes>>20))}}
	}
}
