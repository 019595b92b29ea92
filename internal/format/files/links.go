package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxLinkDepth is Linux's limit.
const maxLinkDepth = 40

// links resolves paths, and reads each link only once. So all files that are
// reached through a directory link come from one directory, even if the link
// is swapped meanwhile. It holds "" for a path that is no link.
type links map[string]string

// locate finds a file as it is now.
func (l links) locate(path string) File {
	resolved, err := l.real(path)
	if err != nil {
		return unlisted(path, err)
	}
	return statted(path, resolved)
}

// real returns the absolute path without links.
func (l links) real(path string) (string, error) {
	absolute := path
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		// Join would drop "link/..", which need not lead back to where the link is.
		absolute = dir + string(filepath.Separator) + path
	}
	return l.resolve("", absolute, 0)
}

// resolve follows a path from a directory that has no links.
func (l links) resolve(from, path string, depth int) (string, error) {
	if depth > maxLinkDepth {
		return "", errors.New("too many links")
	}
	if volume := filepath.VolumeName(path); filepath.IsAbs(path) {
		from, path = volume+string(filepath.Separator), path[len(volume):]
	}
	for name := range strings.SplitSeq(filepath.ToSlash(path), "/") {
		next := filepath.Join(from, name)
		target, err := l.target(next)
		if target != "" {
			next, err = l.resolve(from, target, depth+1)
		}
		if err != nil {
			return "", err
		}
		from = next
	}
	return from, nil
}

func (l links) target(path string) (string, error) {
	target, known := l[path]
	if known {
		return target, nil
	}
	info, err := os.Lstat(path)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		target, err = os.Readlink(path)
	}
	if err == nil {
		l[path] = target
	}
	return target, err
}
