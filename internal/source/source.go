// Package source reads the single files that flags name. The packages below it read trees of manifests, and a cluster.
package source

import (
	"cmp"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/remote/kubeconfig"
)

// Reading is one load of some files. Each file that it reads is watched.
type Reading struct {
	Reader   *files.Reader
	Problems *problem.List
	// Spelling takes what only lint reports. It is nil unless that is wanted.
	Spelling *problem.List
	// ServiceAccountDir is where the pod's token is mounted. Empty means the usual place.
	ServiceAccountDir string
}

// Adviser looks in a file's text for what only lint reports.
type Adviser func(file string, text []byte, into *problem.List)

// Text makes a file part of the revision. It returns false after reporting an error. advise may be nil.
func (r *Reading) Text(path string, advise Adviser) ([]byte, bool) {
	text, err := r.Reader.Text(path)
	if err != nil {
		r.Problems.Errorf(problem.Position{File: path}, "%v", err)
	} else if advise != nil && r.Spelling != nil {
		advise(path, text, r.Spelling)
	}
	return text, err == nil
}

// Connect reads a kubeconfig or, without one, the pod's own credentials. It returns nil after reporting an error.
func (r *Reading) Connect(path string) *kubeconfig.Connection {
	if path == "" {
		return kubeconfig.InCluster(r.Reader, cmp.Or(r.ServiceAccountDir, kubeconfig.ServiceAccountDir), r.Problems)
	}
	r.AdviseOfKubeconfig(path)
	return kubeconfig.Load(r.Reader, path, r.Problems)
}

// AdviseOfKubeconfig leaves the file's errors to whoever connects with it. path may be empty.
func (r *Reading) AdviseOfKubeconfig(path string) {
	if path == "" || r.Spelling == nil {
		return
	}
	if text, err := r.Reader.Unversioned(path); err == nil {
		kubeconfig.Check(path, text, r.Spelling)
	}
}
