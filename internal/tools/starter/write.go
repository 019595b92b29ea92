package starter

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Write puts a starter in dir, and returns its files' paths there. It replaces
// nothing, and if it fails it leaves nothing behind.
func Write(dir string) ([]string, error) { return write(dir, exampleFiles()) }

func write(dir string, all []file) (paths []string, err error) {
	var taken []string
	for _, f := range all {
		// A directory too: what it holds would be loaded with the starter.
		if _, err := os.Lstat(filepath.Join(dir, f.path)); err == nil && !strings.Contains(f.path, "/") {
			taken = append(taken, f.path)
		}
	}
	if len(taken) > 0 {
		return nil, fmt.Errorf("%s already has %s: nothing was written; choose another directory", dir, strings.Join(taken, ", "))
	}

	var made creations
	err = made.directory(filepath.Clean(dir), true)
	for _, f := range all {
		if err == nil {
			err = made.create(filepath.Join(dir, f.path), f)
		}
		if !f.mode.IsDir() {
			paths = append(paths, f.path)
		}
	}
	if err != nil {
		return nil, errors.Join(err, made.undo())
	}
	slices.Sort(paths)
	return paths, nil
}

// creations are the paths that one Write has made, in order.
type creations []string

// directory makes dir if it is missing. Those above the project are left to the umask.
func (c *creations) directory(dir string, isProject bool) error {
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) || filepath.Dir(dir) == dir {
		return err
	}
	if err := c.directory(filepath.Dir(dir), false); err != nil {
		return err
	}
	if isProject {
		return c.create(dir, file{mode: os.ModeDir | 0o755})
	}
	return c.mkdir(dir, os.ModePerm)
}

func (c *creations) mkdir(path string, mode os.FileMode) error {
	err := os.Mkdir(path, mode)
	if err == nil {
		*c = append(*c, path)
	}
	return err
}

// create fails if the path exists, even as a link to nowhere. It sets the mode
// whatever the umask, since Envoy's container reads its files as another user.
func (c *creations) create(path string, f file) error {
	if f.mode.IsDir() {
		if err := c.mkdir(path, f.mode.Perm()); err != nil {
			return err
		}
		return os.Chmod(path, f.mode.Perm())
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode)
	if err != nil {
		return err
	}
	*c = append(*c, path)
	_, err = out.Write(f.content)
	return errors.Join(err, out.Chmod(f.mode), out.Close())
}

func (c *creations) undo() (err error) {
	for _, path := range slices.Backward(*c) {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}
