package starter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/bootstrap"
)

// What a Folder holds.
const (
	UpFile     = "up.yaml"
	RoutesFile = "routes.yaml"
	TestsFile  = "tests.yaml"
	PolicyDir  = "policy"
	KeysDir    = "keys"
)

// Folder is the path of a directory that protects one service.
type Folder string

// Path is that of something in the folder.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Exists goes by the two files together, since a tree of manifests may have an up.yaml of its own.
func (f Folder) Exists() bool {
	_, noUp := os.Stat(f.Path(UpFile))
	_, noRoutes := os.Stat(f.Path(RoutesFile))
	return noUp == nil && noRoutes == nil
}

// KeyHolders returns the users of the folder's keys. It leaves a file's faults to lint.
func (f Folder) KeyHolders() (users []string) {
	loader := manifest.Loader{Paths: []string{f.Path(KeysDir)}}
	for _, key := range loader.Load(files.NewReader()).APIKeys {
		users = append(users, key.User.Name)
	}
	return users
}

// Upstream is what the UpFile says about the service.
type Upstream struct {
	Address             bootstrap.Address
	HTTP2, MethodInBody bool
}

// Upstream reads the UpFile.
func (f Folder) Upstream() (Upstream, error) {
	path := f.Path(UpFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Upstream{}, fmt.Errorf("there is no %s: make a folder with \"kube-extauthz init DIR --upstream HOST:PORT\"", path)
	} else if err != nil {
		return Upstream{}, err
	}
	return parseUpstream(path, text)
}

func parseUpstream(path string, text []byte) (Upstream, error) {
	var problems problem.List
	documents := document.ParseFile(path, text, &problems)
	if len(documents) != 1 && len(problems.Errors()) == 0 {
		problems.Errorf(problem.Position{File: path, Line: 1}, `expected one document, such as "upstream: 127.0.0.1:3000"`)
	}
	if errs := problems.Errors(); len(errs) > 0 {
		return Upstream{}, errs
	}
	fields := documents[0].Own("upstream", "http2", "methodInBody")
	u := Upstream{HTTP2: fields.Get("http2").Bool(false), MethodInBody: fields.Get("methodInBody").Bool(false)}
	address := fields.Get("upstream").RequiredText()
	if errs := problems.Errors(); len(errs) > 0 {
		return Upstream{}, errs
	}
	var err error
	if u.Address, err = bootstrap.ParseUpstream(address); err != nil {
		fields.Get("upstream").Errorf("%v", err)
		return Upstream{}, problems.Errors()
	}
	return u, nil
}
